"""The files under a folder that ignore rules, globs and names let through. Links are never followed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import globs, rules
from repotune.core.corpus.document import Skip
from repotune.core.corpus.globs import Glob
from repotune.core.corpus.ignoring import IgnoreRules, folder_path, ignores, rules_in, starts_repository
from repotune.core.corpus.overruling import Standing
from repotune.core.corpus.text import printable
from repotune.errors import CorpusError

NOT_INCLUDED = "matches no include glob"

_MAX_FOLDER_DEPTH = 100
_MAX_FILES = 250_000
_MAX_SKIPPED = 2_000_000

_Entry = os.DirEntry[str] | Path


@dataclass(frozen=True)
class Found:
    path: str
    """The path as shown to people: relative, with forward slashes, and valid Unicode."""
    file: Path
    named: bool = False
    """The user has asked for the file, whatever its header says."""
    is_ignored_by_git: bool = False
    """Git ignores the file, and it is read only because it is tracked and a `!` rule names it."""


@dataclass(frozen=True)
class _Folder:
    path: Path
    rules: IgnoreRules
    standing: Standing


def walk(
    root: Path, label: str, settings: CorpusSettings, data: bool = False, committed: bool = False
) -> Iterator[Found | Skip]:
    """Yield everything under `root` in a fixed order, with `label` before each path. A skipped folder is one entry.

    With `data`, files are not judged by their names, and links to files are followed, as the hub's cache needs.
    With `committed`, the folder is a copy of a commit, so git ignores nothing in it.
    """
    return _Walk(root, label, settings, data).run(committed)


def within_limits(entries: Iterable[Found | Skip]) -> list[Found | Skip]:
    """Return a walk's entries, or stop it as soon as there are more than a corpus can have."""
    listed = []
    num_files = 0
    for entry in entries:
        listed.append(entry)
        if isinstance(entry, Found):
            num_files += 1
        if num_files > _MAX_FILES or len(listed) - num_files > _MAX_SKIPPED:
            raise CorpusError(
                f"There are over {_MAX_FILES:,} files to read, or {_MAX_SKIPPED:,} to skip, by {entry.path}. Name "
                "smaller folders, or leave some out with --exclude or a .repotuneignore."
            )
    return listed


def find_files(root: Path, label: str, settings: CorpusSettings, files: Iterable[Path]) -> list[Found]:
    """Return those of the absolute paths in `files` that `walk` would yield. No folder is listed."""
    wanted = {file for file in files if ".." not in file.parts and file.is_relative_to(root) and _leads_to_file(file)}
    children: dict[Path, set[Path]] = {}
    for file in wanted:
        for path in (file, *file.parents[:-1]):
            children.setdefault(path.parent, set()).add(path)
    if not wanted:
        return []
    return [entry for entry in _Walk(root, label, settings, children=children).run() if isinstance(entry, Found)]


def judge_files(root: Path, settings: CorpusSettings, files: Iterable[Path]) -> dict[Path, Found | Skip]:
    """Return what `walk` would make of each of these absolute paths under `root`, if a regular file stood there."""
    return _Walk(root, "", settings).judge(files)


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
        self._root = root.absolute()
        self._label = label
        self._data = data
        self._children = children
        self._prefix = folder_path(self._root)
        self._include = globs.from_setting(settings.include, "corpus.include", self._prefix)
        self._exclude = globs.from_setting(settings.exclude, "corpus.exclude", self._prefix)

    def run(self, committed: bool = False) -> Iterator[Found | Skip]:
        with rules_in(self._root, committed) as in_force:
            yield from self._under(_Folder(self._root, in_force, Standing()))

    def judge(self, files: Iterable[Path]) -> dict[Path, Found | Skip]:
        with rules_in(self._root) as at_root, ExitStack() as held:

            @cache
            def enter(path: Path) -> _Folder | Skip:
                if path == self._root:
                    return _Folder(path, at_root, Standing())
                parent = enter(path.parent)
                if isinstance(parent, Skip):
                    return parent
                if os.path.islink(path):  # noqa: PTH114, which fails on a name that is too long
                    return Skip(self._shown(folder_path(path)), "symbolic link")
                folder = self._judge_folder(parent, path.name, folder_path(path))
                return folder if isinstance(folder, Skip) else replace(folder, rules=folder.rules.entered(path, held))

            def judge_file(file: Path) -> Found | Skip:
                if file == self._root:
                    return Skip(file.name, "not a regular file")
                folder = enter(file.parent)
                return folder if isinstance(folder, Skip) else self._judge_file(folder, file.name, file.as_posix())

            return {file: judge_file(file) for file in files}

    def _under(self, top: _Folder) -> Iterator[Found | Skip]:
        """Yield everything under `top`. Only a repository or a doubtful folder takes recursion."""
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
        """Return the entries under a doubtful folder, or one `Skip` for it all if no file in it is read."""
        entries = list(self._under(folder))
        if any(isinstance(entry, Found) for entry in entries):
            return entries
        return [Skip(self._shown(folder_path(folder.path)), doubt)]

    def _within(self, folder: _Folder, pending: list[_Folder]) -> Iterator[Found | Skip]:
        """Yield a folder's own files, and add its subfolders to `pending`."""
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
            else:
                subfolder = self._judge_folder(folder, entry.name, f"{prefix}{entry.name}/")
                if isinstance(subfolder, Skip):
                    yield subfolder
                else:
                    pending.append(subfolder)

    def _judge_file(self, parent: _Folder, name: str, path: str) -> Found | Skip:
        git_rule = parent.rules.git.ignore_rule(path)
        standing, ruled_out = self._consult(parent.rules, parent.standing, path, git_rule)
        reason = standing.folder_reason() if self._data else standing.file_reason(name)
        if reason != rules.CREDENTIAL_FILE:
            reason = ruled_out or reason
        if not reason and self._include and not globs.covers(self._include, path):
            reason = NOT_INCLUDED
        if reason:
            return Skip(self._shown(path), reason)
        return Found(self._shown(path), parent.path / name, standing.vouches_for(name), ignores(git_rule))

    def _judge_folder(self, parent: _Folder, name: str, path: str) -> _Folder | Skip:
        if name.lower() in rules.CREDENTIAL_FOLDERS:
            return Skip(self._shown(path), "credential folder")
        if path.removeprefix(self._prefix).count("/") > _MAX_FOLDER_DEPTH:
            return Skip(self._shown(path), f"too deep: over the limit of {_MAX_FOLDER_DEPTH} folders")
        standing = parent.standing
        installed = rules.installed_reason(parent.path / name)
        if installed:
            negations = [glob for glob in (*parent.rules.own, *self._exclude) if glob.negated]
            if not any(glob.spells(name) for glob in (*self._include, *negations)):
                return Skip(self._shown(path), installed)
            standing = replace(standing, installed=(*standing.installed, (name, installed)))
        elif rules.is_vendored(name):
            standing = replace(standing, vendored=(*standing.vendored, name))
        standing, ruled_out = self._consult(parent.rules, standing, path, parent.rules.git.ignore_rule(path))
        if ruled_out:
            return Skip(self._shown(path), ruled_out)
        return _Folder(parent.path / name, parent.rules, standing)

    def _consult(
        self, in_force: IgnoreRules, above: Standing, path: str, git_rule: Glob | None
    ) -> tuple[Standing, str | None]:
        """Return the standing that the user's rules give a path, and why they rule it out if they do."""
        reason = in_force.reason(path, git_rule)
        if reason:
            return above, reason
        if self._excluded(path):
            return above, "excluded by a glob"
        own_rules = in_force.own + self._exclude
        return above.descend(path, self._include, own_rules, git_rule, in_force.marks(path)), None

    def _excluded(self, path: str) -> bool:
        if glob := globs.last_match(self._exclude, path):
            return not glob.negated
        if not path.endswith("/") or any(glob.negated for glob in self._exclude):
            return False
        # `docs/**` does not match the folder itself, but excludes all that the folder holds.
        return any(glob.name == "**" and glob.matches(path + "any") for glob in self._exclude)

    def _shown(self, path: str) -> str:
        return self._label + printable(path.removeprefix(self._prefix))


def _leads_to_file(entry: _Entry) -> bool:
    try:
        return entry.is_file()
    except OSError:  # a loop of links, or a name that is too long
        return False
