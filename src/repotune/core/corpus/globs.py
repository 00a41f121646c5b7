"""Globs in the form of a .gitignore line, for where git cannot be asked: flags, .repotuneignore and plain folders.

pathspec translates each line to a regular expression. The functions at the end cover where it departs from git.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from repotune.errors import ConfigError

# A token is a bracket expression, an escaped character, a run of stars, or one character.
_TOKEN = re.compile(r"\[[!^]?+\]?+(?:\[:[^\]]*:\]|\\.|[^\]\\])*+\]|\\.|\*+|.", re.DOTALL)
_BRACKET_MEMBER = re.compile(r"\[:(?P<kind>[^\]]*):\]|(?P<first>\\?.)(?:-(?P<last>\\?.))?", re.DOTALL)
_PLACEHOLDER = "\0"
_POSIX_CLASSES = {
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
    """The line without its leading `!`."""
    negated: bool
    regex: re.Pattern[str]

    @classmethod
    def parse(cls, line: str, folder: str = "", strict: bool = False) -> "Glob":
        """Return the glob for paths that start with `folder`. `strict` refuses a backward range, which git accepts."""
        tokens = _TOKEN.findall(line.removeprefix("!"))
        while tokens[-1:] == [" "]:
            tokens.pop()
        text = "".join(tokens)
        if "//" in text or not text.strip("/"):
            raise ValueError("a name in it is empty")
        regex = re.escape(folder) + _translate(tokens, strict)
        return cls(text, line.startswith("!"), re.compile(regex, re.DOTALL))

    def matches(self, path: str) -> bool:
        """Return whether the glob matches the path itself, not a folder above it. A folder's path ends in a slash."""
        return self.regex.fullmatch(path) is not None

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    def spells(self, name: str) -> bool:
        """Return whether one of the glob's segments is `name`, apart from stars around it."""
        return any(segment.strip("*") == name for segment in self.text.split("/"))


def from_setting(lines: Iterable[str], setting: str, folder: str = "") -> tuple[Glob, ...]:
    globs = []
    for line in filter(_holds_glob, lines):
        without_dot_slash = re.sub(r"^(!?)\./", r"\1", line)
        try:
            globs.append(Glob.parse(without_dot_slash, folder, strict=True))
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
    """Return whether the globs select a file, or else the nearest folder above it that any of them matches."""
    for level in levels(path):
        if glob := last_match(globs, level):
            return not glob.negated
    return False


def levels(path: str) -> list[str]:
    """Return the path, and then each folder above it."""
    folders = [path[: slash.end()] for slash in re.finditer("/", path[:-1])]
    return [path, *reversed(folders)]


def _holds_glob(line: str) -> bool:
    return bool(line.strip(" ")) and not line.startswith("#")


def _translate(tokens: list[str], strict: bool) -> str:
    """Return pathspec's regex for a glob. A token that pathspec would get wrong passes through as a placeholder."""
    glob = ""
    overrides = []
    for _, run in groupby(tokens, lambda token: token == "/"):
        segment = list(run)
        stars = _atomic_stars(segment)
        for index, token in enumerate(segment):
            override = stars.get(index) or _character_override(token, strict)
            if override:
                overrides.append(override)
                glob += _PLACEHOLDER
            else:
                glob += token[:2]  # a longer run of stars means what two mean
    if "/" in "".join(tokens).removesuffix("/"):
        glob = "/" + glob.removeprefix("/")  # git anchors a glob even for a slash that is escaped or in brackets
    # For a last segment of only stars, pathspec's regex covers just the start of a path, and `matches` needs it whole.
    glob = re.sub(r"(?<![^/])\*\*(?=/?$)", "**/*", glob)
    glob = re.sub(r"(?<![^/])\*(?=/?$)", "?*", glob)
    regex, _ = GitIgnoreSpecPattern.pattern_to_regex("!" + glob)  # after a `!`, a leading `#` or `!` is literal
    assert regex is not None
    return re.sub(_PLACEHOLDER, lambda _: overrides.pop(0), regex.removeprefix("^"))


def _atomic_stars(segment: list[str]) -> dict[int, str]:
    """Return regexes for the stars of a segment that has several, by index. pathspec's take exponential time."""
    stars = [index for index, token in enumerate(segment) if token.startswith("*")]
    if len(stars) < 2:
        return {}
    # The first place where the text between two stars fits is as good as any, so no other place is tried.
    regexes = dict.fromkeys(stars, ")(?>[^/]*?")
    regexes[stars[0]] = "(?>[^/]*?"
    regexes[stars[-1]] = ")[^/]*"
    return regexes


def _character_override(token: str, strict: bool) -> str | None:
    if token == "[":
        raise ValueError(r"a [ is not closed (the character itself is \[)")
    if token == "\\":
        raise ValueError("it ends in a backslash")
    if token.startswith("["):
        return _bracket_regex(token, strict)
    # pathspec splits a glob at an escaped slash, and strips a tab from its end.
    if token == "\\/" or token[-1].isspace() or token[-1] == _PLACEHOLDER:
        return re.escape(token[-1])
    return None


def _bracket_regex(token: str, strict: bool) -> str:
    """Translate a bracket expression. pathspec knows no `[:digit:]` or escape in one, and fails on `[a-Z]`."""
    negation = "^" if token[1] in "!^" else ""
    members = _BRACKET_MEMBER.finditer(token[1 + len(negation) : -1])
    ranges = "".join(_member_regex(member, strict) for member in members)
    return f"(?!/)[{negation}{ranges}]"


def _member_regex(member: re.Match[str], strict: bool) -> str:
    if member["kind"] is not None:
        if member["kind"] not in _POSIX_CLASSES:
            raise ValueError(f"{member[0]} is no character class")
        return _POSIX_CLASSES[member["kind"]]
    first = member["first"][-1]
    last = member["last"][-1] if member["last"] else first
    if strict and last < first:
        raise ValueError(f"the range {first}-{last} runs backwards")
    return f"{re.escape(first)}-{re.escape(max(first, last))}"
