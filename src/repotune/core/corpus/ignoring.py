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
from pathlib import Path

from repotune.core.corpus import globs, text
from repotune.core.corpus.git import Git
from repotune.core.corpus.globs import Glob
from repotune.core.progress import log
from repotune.errors import CorpusError

Marks = dict[str, bool]
"""Whether `generated` and `vendored` are set or unset, where .gitattributes speaks of them."""

_ATTRIBUTES = {"generated": "linguist-generated", "vendored": "linguist-vendored"}
_MOST_BYTES = 1_000_000


def folder_path(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


@dataclass(frozen=True)
class PlainFolder:
    committed: bool = False
    """It is a copy of a commit, so every file in it is tracked."""
    ignores: tuple[Glob, ...] = ()
    attributes: tuple[tuple[Glob, str], ...] = ()

    def entered(self, folder: Path) -> "PlainFolder":
        prefix = folder_path(folder)
        ignores = globs.from_file(_lines(folder / ".git/info/exclude") + _lines(folder / ".gitignore"), prefix)
        lines = (line.split() for line in _lines(folder / ".gitattributes") if "linguist-" in line)
        attributes = [(glob, word) for line in lines for glob in globs.from_file(line[:1], prefix) for word in line[1:]]
        return replace(self, ignores=self.ignores + ignores, attributes=(*self.attributes, *attributes))

    def ignore_rule(self, path: str) -> Glob | None:
        return globs.last_match(self.ignores, path)

    def tracks(self, path: str) -> bool:
        return self.committed

    def marks(self, path: str) -> Marks:
        values = {}
        for glob, word in self.attributes:
            if glob.matches(path) and not glob.negated:
                name, _, value = word.lstrip("-!").partition("=")
                values[name] = {"-": "unset", "!": "unspecified"}.get(word[0], value or "set")
        return _marks(values)


class Repository:
    def __init__(self, top: Path, held: ExitStack) -> None:
        self._git, self._prefix = Git(top), folder_path(top)
        self._ask_ignore = held.enter_context(self._git.asking(4, "check-ignore", "--no-index", "-v", "-n"))
        self._ask_attributes = held.enter_context(self._git.asking(6, "check-attr", *_ATTRIBUTES.values()))

    def entered(self, folder: Path) -> "Repository":
        return self

    def ignore_rule(self, path: str) -> Glob | None:
        # With a slash at its end, git would take a folder for a file in itself.
        line = self._ask_ignore("./" + path.removeprefix(self._prefix).removesuffix("/"))[2]
        return _rule_from_git(line) if line else None

    def tracks(self, path: str) -> bool:
        """A file, a submodule, or anything in a folder. It must still be there."""
        if not os.path.lexists(path):
            return False
        name = os.fsencode(path.removeprefix(self._prefix).removesuffix("/"))
        return self._first_from(name) == name or self._first_from(name + b"/").startswith(name + b"/")

    def marks(self, path: str) -> Marks:
        answer = self._ask_attributes("./" + path.removeprefix(self._prefix))
        return _marks(dict(zip(answer[1::3], answer[2::3], strict=True)))

    @cached_property
    def _tracked(self) -> list[bytes]:
        return self._git.tracked()

    def _first_from(self, name: bytes) -> bytes:
        place = bisect_left(self._tracked, name)
        return self._tracked[place] if place < len(self._tracked) else b""


@dataclass(frozen=True)
class IgnoreRules:
    """Those in force in one folder."""

    git: PlainFolder | Repository
    own: tuple[Glob, ...] = ()
    """From .repotuneignore."""
    moot: frozenset[str] = frozenset()
    """Marks that cover the folder that the user named."""

    def entered(self, folder: Path, held: ExitStack) -> "IgnoreRules":
        """If a repository starts here, git stays open for as long as `held` lasts."""
        git = _open_repository(folder, held) or self.git
        own = globs.from_file(_lines(folder / ".repotuneignore"), folder_path(folder))
        return replace(self, git=git.entered(folder), own=self.own + own)

    def reason(self, path: str, git_rule: Glob | None) -> str | None:
        """Why a path is ignored, given the line of git's that decides on it."""
        if _ignores(globs.last_match(self.own, path)):
            return "ignored by .repotuneignore"
        return "ignored by git" if _ignores(git_rule) and not self.git.tracks(path) else None

    def marks(self, path: str) -> Marks:
        return {mark: value for mark, value in self.git.marks(path).items() if not (value and mark in self.moot)}


@contextmanager
def rules_in(root: Path, committed: bool = False) -> Iterator[IgnoreRules]:
    """With those of the repository around `root`, unless they ignore it whole: the user named it, after all."""
    with ExitStack() as held:
        around = None if committed or starts_repository(root) else _rules_around(root, held)
        yield (around or IgnoreRules(PlainFolder(committed))).entered(root, held)


def starts_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _rules_around(root: Path, held: ExitStack) -> IgnoreRules | None:
    top = next(filter(starts_repository, root.parents), None)
    if top is None:
        return None
    rules, folder = IgnoreRules(PlainFolder()), top
    for name in root.relative_to(top).parts:
        rules = rules.entered(folder, held)
        folder /= name
        path = folder_path(folder)
        if _ignores(rules.git.ignore_rule(path)) or _ignores(globs.last_match(rules.own, path)):
            return None
    on_any_file = rules.marks(folder_path(root) + "any")
    return replace(rules, moot=frozenset(mark for mark, value in on_any_file.items() if value))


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
    """Git has matched it already, so only its words are of use."""
    return replace(Glob.parse("*"), text=line.removeprefix("!"), negated=line.startswith("!"))


def _ignores(rule: Glob | None) -> bool:
    return rule is not None and not rule.negated


def _marks(values: dict[str, str]) -> Marks:
    given = {mark: values.get(attribute, "unspecified") for mark, attribute in _ATTRIBUTES.items()}
    return {mark: value not in ("unset", "false") for mark, value in given.items() if value != "unspecified"}


def _lines(file: Path) -> list[str]:
    with suppress(OSError, text.Unreadable):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as stream:
                data = stream.read(_MOST_BYTES)
            content = text.decode(data) if text.codec_of_bom(data) else os.fsdecode(data)
            return re.split(r"\r\n?|\n", content)
    return []
