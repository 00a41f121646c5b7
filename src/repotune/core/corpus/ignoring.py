"""What ignore files and .gitattributes say of a path. In a repository git is asked, and elsewhere they are read here.

Paths are absolute, with forward slashes, and a folder's ends in one.
"""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from repotune.core.corpus import globs, text
from repotune.core.corpus.git import Git
from repotune.core.corpus.globs import Glob
from repotune.core.progress import log
from repotune.errors import CorpusError

Marks = dict[str, bool]
"""Marks say whether `generated` and `vendored` are set or unset, where .gitattributes speaks of them."""

TRACKED_BUT_IGNORED = "ignored by git: it is tracked, but an ignore rule matches it"

_ATTRIBUTES = {"generated": "linguist-generated", "vendored": "linguist-vendored"}
_MAX_FILE_BYTES = 1_000_000
_MAX_FILE_LINES = 10_000  # each path is compared with each line
_CHECK_IGNORE_FIELDS = 4  # the ignore file, the line's number, the line and the path
_CHECK_ATTR_FIELDS = 3 * len(_ATTRIBUTES)  # for each attribute: the path, its name and its value


def folder_path(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


@dataclass(frozen=True)
class PlainFolder:
    """The rules of a folder that git cannot be asked about, read from its files."""

    committed: bool = False
    """The folder is a copy of a commit, from which what git ignores today has been left out already."""
    ignores: tuple[Glob, ...] = ()
    attributes: tuple[tuple[Glob, str], ...] = ()

    def entered(self, folder: Path) -> "PlainFolder":
        prefix = folder_path(folder)
        added = globs.from_file(_lines(folder / ".git/info/exclude") + _lines(folder / ".gitignore"), prefix)
        attributes = _read_attributes(folder / ".gitattributes", prefix)
        return replace(self, ignores=self.ignores + added, attributes=self.attributes + attributes)

    def ignore_rule(self, path: str) -> Glob | None:
        rule = globs.last_match(self.ignores, path)
        return None if self.committed and ignores(rule) else rule

    def tracks(self, path: str) -> bool:
        return False

    def marks(self, path: str) -> Marks:
        values = {}
        for glob, attribute in self.attributes:
            if glob.matches(path) and not glob.negated:
                name, value = _parse_attribute(attribute)
                values[name] = value
        return _marks(values)


class Repository:
    """The rules of a repository, asked of git processes that stay open for as long as `held` lasts."""

    def __init__(self, top: Path, held: ExitStack) -> None:
        self._git = Git(top)
        self._prefix = folder_path(top)
        check_ignore = self._git.asking(_CHECK_IGNORE_FIELDS, "check-ignore", "--no-index", "-v", "-n")
        check_attr = self._git.asking(_CHECK_ATTR_FIELDS, "check-attr", *_ATTRIBUTES.values())
        self._ask_ignore = held.enter_context(check_ignore)
        self._ask_attributes = held.enter_context(check_attr)

    def entered(self, folder: Path) -> "Repository":
        return self

    def ignore_rule(self, path: str) -> Glob | None:
        # With a slash at its end, git would take a folder for a file in itself.
        _, _, line, _ = self._ask_ignore("./" + path.removeprefix(self._prefix).removesuffix("/"))
        return _rule_from_git(line) if line else None

    def tracks(self, path: str) -> bool:
        """Return whether the path still exists and is a tracked file, a submodule, or a folder that holds either."""
        if not os.path.lexists(path):
            return False
        name = os.fsencode(path.removeprefix(self._prefix).removesuffix("/"))
        return self._first_from(name) == name or self._first_from(name + b"/").startswith(name + b"/")

    def marks(self, path: str) -> Marks:
        answer = self._ask_attributes("./" + path.removeprefix(self._prefix))
        names = answer[1::3]
        values = answer[2::3]
        return _marks(dict(zip(names, values, strict=True)))

    @cached_property
    def _tracked(self) -> list[bytes]:
        return self._git.tracked()

    def _first_from(self, name: bytes) -> bytes:
        """Return the first tracked path that does not sort before `name`."""
        index = bisect_left(self._tracked, name)
        return self._tracked[index] if index < len(self._tracked) else b""


@dataclass(frozen=True)
class IgnoreRules:
    """The rules that are in force in one folder."""

    git: PlainFolder | Repository
    own: tuple[Glob, ...] = ()
    """The globs from .repotuneignore files."""
    waived_marks: frozenset[str] = frozenset()
    """The marks that cover the folder that the user named, and so count for nothing."""

    def entered(self, folder: Path, held: ExitStack) -> "IgnoreRules":
        """Return the rules within a subfolder. If a repository starts there, git stays open while `held` lasts."""
        git = _open_repository(folder, held) or self.git
        own = globs.from_file(_lines(folder / ".repotuneignore"), folder_path(folder))
        return replace(self, git=git.entered(folder), own=self.own + own)

    def reason(self, path: str, git_rule: Glob | None) -> str | None:
        """Return why a path is ignored, given the line of git's ignore files that decides on it."""
        if ignores(globs.last_match(self.own, path)):
            return "ignored by .repotuneignore"
        if not ignores(git_rule):
            return None
        if not self.git.tracks(path):
            return "ignored by git"
        # A file is often committed by mistake and ignored afterwards, and its owner then takes it to be private.
        return None if path.endswith("/") or self._asks_for(path) else TRACKED_BUT_IGNORED

    def _asks_for(self, path: str) -> bool:
        """Return whether a `!` rule in a .repotuneignore names the file, or a folder above it."""
        negations = [glob for glob in self.own if glob.negated]
        levels = globs.levels(path)
        names = [PurePosixPath(level).name for level in levels]
        return any(any(map(glob.matches, levels)) and any(map(glob.spells, names)) for glob in negations)

    def marks(self, path: str) -> Marks:
        marks = self.git.marks(path)
        return {mark: is_set for mark, is_set in marks.items() if not (is_set and mark in self.waived_marks)}


@contextmanager
def rules_in(root: Path, committed: bool = False) -> Iterator[IgnoreRules]:
    """Yield the rules in `root`.

    Those of a repository around `root` count too, unless they ignore it whole: the user named it, after all.
    """
    with ExitStack() as held:
        around = None
        if not committed and not starts_repository(root):
            around = _rules_around(root, held)
        if around is None:
            around = IgnoreRules(PlainFolder(committed))
        yield around.entered(root, held)


def starts_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _rules_around(root: Path, held: ExitStack) -> IgnoreRules | None:
    top = next(filter(starts_repository, root.parents), None)
    if top is None:
        return None
    rules = IgnoreRules(PlainFolder())
    folder = top
    for name in root.relative_to(top).parts:
        rules = rules.entered(folder, held)
        folder /= name
        path = folder_path(folder)
        if ignores(rules.git.ignore_rule(path)) or ignores(globs.last_match(rules.own, path)):
            return None
    on_any_file = rules.marks(folder_path(root) + "any")
    return replace(rules, waived_marks=frozenset(mark for mark, is_set in on_any_file.items() if is_set))


def _open_repository(folder: Path, held: ExitStack) -> Repository | PlainFolder | None:
    if not starts_repository(folder):
        return None
    try:
        top = Git(folder).top
    except CorpusError as error:
        _warn_once(f"{error} The .gitignore files in {text.printable(str(folder))} are read without git.")
        return PlainFolder()
    return Repository(folder, held) if top == folder.resolve() else None


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


@cache
def _rule_from_git(line: str) -> Glob:
    """Return a glob with the text of a line that git has matched already, so that its regex is of no use."""
    return replace(Glob.parse("*"), text=line.removeprefix("!"), negated=line.startswith("!"))


def ignores(rule: Glob | None) -> bool:
    return rule is not None and not rule.negated


def _read_attributes(file: Path, prefix: str) -> tuple[tuple[Glob, str], ...]:
    """Return each attribute on the lines that concern Linguist, with the glob of its line."""
    pairs = []
    for line in _lines(file):
        if "linguist-" not in line:
            continue
        pattern, *attributes = line.split()
        for glob in globs.from_file([pattern], prefix):
            pairs += [(glob, attribute) for attribute in attributes]
    return tuple(pairs)


def _parse_attribute(attribute: str) -> tuple[str, str]:
    """Return an attribute's name, and its value as `git check-attr` words it."""
    name, _, value = attribute.lstrip("-!").partition("=")
    if attribute.startswith("-"):
        return name, "unset"
    if attribute.startswith("!"):
        return name, "unspecified"
    return name, value or "set"


def _marks(values: dict[str, str]) -> Marks:
    marks = {}
    for mark, attribute in _ATTRIBUTES.items():
        value = values.get(attribute, "unspecified")
        if value != "unspecified":
            marks[mark] = value not in ("unset", "false")
    return marks


def _lines(file: Path) -> list[str]:
    """Return a rule file's lines. One that is too large is refused, since a part of it would let files through."""
    with suppress(OSError, text.Unreadable):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as stream:
                data = stream.read(_MAX_FILE_BYTES + 1)
            if len(data) > _MAX_FILE_BYTES or len(data.splitlines()) > _MAX_FILE_LINES:
                raise CorpusError(
                    f"{text.printable(str(file))} has over {_MAX_FILE_BYTES:,} bytes or {_MAX_FILE_LINES:,} lines. "
                    "Shorten it: one glob can name a whole folder."
                )
            content = text.decode(data) if text.codec_of_bom(data) else os.fsdecode(data)
            return re.split(r"\r\n?|\n", content)
    return []
