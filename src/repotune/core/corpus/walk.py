"""The files under a folder that ignore rules, globs and names let through. Links are never followed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import globs, rules
from repotune.core.corpus.document import Skip
from repotune.core.corpus.ignoring import IgnoreRules, folder_path, rules_in, starts_repository
from repotune.core.corpus.overruling import Standing
from repotune.core.corpus.text import printable

_Entry = os.DirEntry[str] | Path


@dataclass(frozen=True)
class Found:
    path: str
    """As shown to people: relative, with forward slashes, and valid Unicode."""
    file: Path
    named: bool = False
    """The user has asked for it, whatever its header says."""


@dataclass(frozen=True)
class _Folder:
    path: Path
    rules: IgnoreRules
    standing: Standing


def walk(
    root: Path, label: str, settings: CorpusSettings, data: bool = False, committed: bool = False
) -> Iterator[Found | Skip]:
    """Everything under `root`, in a fixed order, with `label` before each path. A skipped folder is one entry.

    With `data`, files are not judged by their names, and links to files are followed, as the hub's cache needs.
    With `committed`, the folder is a copy of a commit, so git ignores nothing in it.
    """
    return _Walk(root, label, settings, data).run(committed)


def find_files(root: Path, label: str, settings: CorpusSettings, files: Iterable[Path]) -> list[Found]:
    """Those of these absolute paths that `walk` would yield. No folder is listed."""
    wanted = {file for file in files if ".." not in file.parts and file.is_relative_to(root) and _leads_to_file(file)}
    children: dict[Path, set[Path]] = {}
    for file in wanted:
        for path in (file, *file.parents[:-1]):
            children.setdefault(path.parent, set()).add(path)
    if not wanted:
        return []
    return [entry for entry in _Walk(root, label, settings, children=children).run() if isinstance(entry, Found)]


class _Walk:
    def __init__(
        self,
        root: Path,
        label: str,
        settings: CorpusSettings,
        data: bool = False,
        children: dict[Path, set[Path]] | None = None,
    ) -> None:
        """`children` stands in for the listing of each folder."""
        self._root, self._label, self._data, self._children = root.absolute(), label, data, children
        self._prefix = folder_path(self._root)
        self._include = globs.from_setting(settings.include, "corpus.include", self._prefix)
        self._exclude = globs.from_setting(settings.exclude, "corpus.exclude", self._prefix)

    def run(self, committed: bool = False) -> Iterator[Found | Skip]:
        with rules_in(self._root, committed) as in_force:
            yield from self._under(_Folder(self._root, in_force, Standing()))

    def _under(self, top: _Folder) -> Iterator[Found | Skip]:
        """Calls itself only for a repository or a doubtful folder, so a tree may be of any depth."""
        pending: list[_Folder] = []
        yield from self._within(top, pending)
        while pending:
            folder = pending.pop()
            doubt = None if top.standing.folder_reason() else folder.standing.folder_reason()
            with ExitStack() as held:
                folder = replace(folder, rules=folder.rules.entered(folder.path, held))
                if doubt:
                    yield from self._if_any_found(folder, doubt)
                elif starts_repository(folder.path):
                    yield from self._under(folder)
                else:
                    yield from self._within(folder, pending)

    def _if_any_found(self, folder: _Folder, doubt: str) -> list[Found | Skip]:
        entries = list(self._under(folder))
        if any(isinstance(entry, Found) for entry in entries):
            return entries
        return [Skip(self._shown(folder_path(folder.path)), doubt)]

    def _within(self, folder: _Folder, pending: list[_Folder]) -> Iterator[Found | Skip]:
        """Its own files. The folders in it go to `pending`."""
        prefix = folder_path(folder.path)
        try:
            listed = os.scandir(folder.path) if self._children is None else self._children.get(folder.path, ())
            entries: list[_Entry] = sorted(listed, key=lambda entry: entry.name)
        except OSError as error:
            yield Skip(self._shown(prefix), f"unreadable: {error.strerror}")
            return
        for entry in entries:
            if entry.name == ".git":
                continue
            if entry.is_symlink() and not (self._data and _leads_to_file(entry)):
                yield Skip(self._shown(prefix + entry.name), "symbolic link")
            elif entry.is_file():
                yield self._judge_file(folder, entry.name, prefix + entry.name)
            elif not entry.is_dir():
                yield Skip(self._shown(prefix + entry.name), "not a regular file")
            elif isinstance(judged := self._judge_folder(folder, entry.name, f"{prefix}{entry.name}/"), Skip):
                yield judged
            else:
                pending.append(judged)

    def _judge_file(self, parent: _Folder, name: str, path: str) -> Found | Skip:
        standing, ruled_out = self._consult(parent.rules, parent.standing, path)
        reason = standing.folder_reason() if self._data else standing.file_reason(name)
        if reason != rules.CREDENTIAL_FILE:
            reason = ruled_out or reason
        if not reason and self._include and not globs.covers(self._include, path):
            reason = "matches no include glob"
        if reason:
            return Skip(self._shown(path), reason)
        return Found(self._shown(path), parent.path / name, standing.vouches_for(name))

    def _judge_folder(self, parent: _Folder, name: str, path: str) -> _Folder | Skip:
        if name in rules.CREDENTIAL_FOLDERS:
            return Skip(self._shown(path), "credential folder")
        standing = parent.standing
        if installed := rules.installed_reason(parent.path / name):
            negations = [glob for glob in (*parent.rules.own, *self._exclude) if glob.negated]
            if not any(glob.spells(name) for glob in (*self._include, *negations)):
                return Skip(self._shown(path), installed)
            standing = replace(standing, installed=(*standing.installed, (name, installed)))
        elif rules.is_vendored(name):
            standing = replace(standing, vendored=(*standing.vendored, name))
        standing, ruled_out = self._consult(parent.rules, standing, path)
        return Skip(self._shown(path), ruled_out) if ruled_out else _Folder(parent.path / name, parent.rules, standing)

    def _consult(self, in_force: IgnoreRules, above: Standing, path: str) -> tuple[Standing, str | None]:
        """What the user's rules say for a path, and why they rule it out if they do."""
        git_rule = in_force.git.ignore_rule(path)
        if reason := in_force.reason(path, git_rule):
            return above, reason
        if self._excluded(path):
            return above, "excluded by a glob"
        ignores = in_force.own + self._exclude
        return above.with_words(path, self._include, ignores, git_rule, in_force.marks(path)), None

    def _excluded(self, path: str) -> bool:
        if glob := globs.last_match(self._exclude, path):
            return not glob.negated
        if not path.endswith("/") or any(glob.negated for glob in self._exclude):
            return False
        return any(glob.name == "**" and glob.matches(path + "any") for glob in self._exclude)  # all that it holds

    def _shown(self, path: str) -> str:
        return self._label + printable(path.removeprefix(self._prefix))


def _leads_to_file(entry: _Entry) -> bool:
    try:
        return entry.is_file()
    except OSError:  # a loop of links, or a name that is too long
        return False
