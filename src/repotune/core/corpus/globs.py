"""Globs in the form of a .gitignore line, for where git cannot be asked: flags, .repotuneignore and plain folders."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from repotune.errors import ConfigError

_TOKEN = re.compile(r"\[[!^]?+\]?+(?:\[:[^\]]*:\]|\\.|[^\]\\])*+\]|\\.|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:(?P<kind>[^\]]*):\]|(?P<first>\\?.)(?:-(?P<last>\\?.))?", re.DOTALL)
_ANY_FOLDERS = "(?:.*/)?"
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


@dataclass(frozen=True)
class Glob:
    text: str
    """Without the `!`."""
    negated: bool
    regex: re.Pattern[str]

    @classmethod
    def parse(cls, line: str, folder: str = "", strict: bool = False) -> "Glob":
        """For paths that start with `folder`. `strict` refuses a backward range, which git puts up with."""
        tokens = _TOKEN.findall(line.removeprefix("!"))
        while tokens[-1:] == [" "]:
            tokens.pop()
        text, ending = "".join(tokens), "/?"
        if tokens[-1:] == ["/"]:
            tokens, ending = tokens[:-1], "/"
        if "//" in text or not text.strip("/"):
            raise ValueError("a name in it is empty")
        segments = [list(run) for is_slash, run in groupby(tokens, lambda token: token == "/") if not is_slash]
        regex = re.escape(folder) if "/" in text.removesuffix("/") else re.escape(folder) + _ANY_FOLDERS
        for segment in segments[:-1]:
            if not _spans_folders(segment):
                regex += _name_regex(segment, strict) + "/"
            elif not regex.endswith(_ANY_FOLDERS):
                regex += _ANY_FOLDERS
        regex += ".*[^/]" if _spans_folders(segments[-1]) else _name_regex(segments[-1], strict)
        return cls(text, line.startswith("!"), re.compile(regex + ending, re.DOTALL))

    def matches(self, path: str) -> bool:
        """A folder's path ends in a slash. To match a folder is not to match what it holds."""
        return self.regex.fullmatch(path) is not None

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    def spells(self, name: str) -> bool:
        return any(segment.strip("*") == name for segment in self.text.split("/"))


def from_setting(lines: Iterable[str], setting: str, folder: str = "") -> tuple[Glob, ...]:
    globs = []
    for line in filter(_holds_glob, lines):
        try:
            globs.append(Glob.parse(re.sub(r"^(!?)\./", r"\1", line), folder, strict=True))
        except ValueError as error:
            raise ConfigError(f"`{setting}`: {line!r} is no glob: {error}. Write globs as in a .gitignore.") from None
    return tuple(globs)


def from_file(lines: Iterable[str], folder: str) -> tuple[Glob, ...]:
    globs = []
    for line in filter(_holds_glob, lines):
        with suppress(ValueError):  # in git, a line that cannot be read matches nothing
            globs.append(Glob.parse(line, folder))
    return tuple(globs)


def last_match(globs: Sequence[Glob], path: str) -> Glob | None:
    return next((glob for glob in reversed(globs) if glob.matches(path)), None)


def covers(globs: Sequence[Glob], path: str) -> bool:
    """Whether the globs select a file, or else the nearest folder above it that they speak of."""
    for level in levels(path):
        if glob := last_match(globs, level):
            return not glob.negated
    return False


def levels(path: str) -> list[str]:
    """The path, and then each folder above it."""
    return [path, *(path[: slash.end()] for slash in reversed(list(re.finditer("/", path[:-1]))))]


def _holds_glob(line: str) -> bool:
    return bool(line.strip(" ")) and not line.startswith("#")


def _spans_folders(segment: list[str]) -> bool:
    return len(segment) == 1 and segment[0].startswith("**")


def _name_regex(segment: list[str], strict: bool) -> str:
    pieces = [""]
    for token in segment:
        if token.startswith("*"):
            pieces.append("")
        else:
            pieces[-1] += _character_regex(token, strict)
    if len(pieces) == 1:
        return pieces[0]
    # The first place where a middle piece fits is as good as any, so many stars cost no backtracking.
    middle = "".join(f"(?>[^/]*?{piece})" for piece in pieces[1:-1])
    return f"(?=[^/]){pieces[0]}{middle}[^/]*{pieces[-1]}"


def _character_regex(token: str, strict: bool) -> str:
    if token == "?":
        return "[^/]"
    if token == "[":
        raise ValueError(r"a [ is not closed (the character itself is \[)")
    if token == "\\":
        raise ValueError("it ends in a backslash")
    if not token.startswith("["):
        return re.escape(token[-1])
    sign = "^" if token[1] in "!^" else ""
    members = "".join(_member_regex(member, strict) for member in _MEMBER.finditer(token[1 + len(sign) : -1]))
    return f"(?!/)[{sign}{members}]"


def _member_regex(member: re.Match[str], strict: bool) -> str:
    if member["kind"] is not None:
        if member["kind"] not in _CLASSES:
            raise ValueError(f"{member[0]} is no character class")
        return _CLASSES[member["kind"]]
    first, last = member["first"][-1], (member["last"] or member["first"])[-1]
    if strict and last < first:
        raise ValueError(f"the range {first}-{last} runs backwards")
    return f"{re.escape(first)}-{re.escape(max(first, last))}"
