"""Which file an editor's name stands for. Where several may be meant, all of them are given."""

import os
import posixpath
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from repotune.core.corpus.editor_names import EditorName
from repotune.core.corpus.ignoring import starts_repository
from repotune.core.corpus.rules import installed_reason

_MAX_SEARCHED_FOLDERS = 2000  # in each root, the shallowest first


class Placement(NamedTuple):
    root: Path
    """The folder whose rules judge the file."""
    file: Path
    """An absolute path under `root`, which need not exist."""


class Placer:
    """A placer lists the roots' folders at most once, so it serves for one batch of names."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots

    def placements(self, name: EditorName) -> set[Placement]:
        placements = set()
        for spelling in name.spellings:
            placements |= self._place(posixpath.normpath(spelling), name.from_windows)
        return placements

    def _place(self, path: str, ignore_case: bool) -> set[Placement]:
        # Merely looking at a network share would have Windows sign in there.
        if path.startswith("//") and not any(Path(path).is_relative_to(root) for root in self._roots):
            return self._in_another_checkout(path, ignore_case)
        if Path(path).is_absolute():
            return self._place_absolute(Path(path), ignore_case)
        if path.startswith(("/", "~/")) or PureWindowsPath(path).drive:
            return self._in_another_checkout(path, ignore_case)
        at_roots = [root / path for root in self._roots if os.path.lexists(root / path)]
        if at_roots:
            return self._on_this_machine(at_roots)
        # A relative path starts from the editor's working folder, which may lie inside a root or around it.
        elsewhere = [folder / path for folder in self._working_folders if os.path.lexists(f"{folder}/{path}")]
        return self._on_this_machine(elsewhere) | self._in_another_checkout(path, ignore_case)

    def _place_absolute(self, file: Path, ignore_case: bool) -> set[Placement]:
        is_in_a_root = any(file.is_relative_to(root) for root in self._roots)
        if not is_in_a_root and not os.path.lexists(file.parent):
            return self._in_another_checkout(file.as_posix(), ignore_case)
        placements = self._on_this_machine([file])
        if any(root in self._roots or starts_repository(root) for root, _ in placements):
            return placements
        return placements | self._in_another_checkout(file.as_posix(), ignore_case)

    def _on_this_machine(self, files: Sequence[Path]) -> set[Placement]:
        """Return each file under its own name and under its real one, since a link shows the text of its target."""
        placements = set()
        for file in files:
            as_named = Path(os.path.normpath(file))
            in_real_folder = Path(os.path.realpath(as_named.parent), as_named.name)
            for alias in (in_real_folder, Path(os.path.realpath(file))):
                placements.add(Placement(self._root_of(alias), alias))
            placements |= {Placement(root, as_named) for root in self._roots if root in as_named.parents}
        return placements

    def _root_of(self, file: Path) -> Path:
        """Return the root that holds a file, or else its own repository, or else the top of its drive."""
        for root in self._roots:
            if root in file.parents:
                return root
        return next(filter(starts_repository, file.parents), Path(file.anchor))

    def _in_another_checkout(self, path: str, ignore_case: bool) -> set[Placement]:
        """Return each end of a path as a file in the roots, since nothing says where the client's checkout starts."""
        parts = [part for part in path.split("/") if part not in ("", ".", "..") and not part.endswith(":")]
        placements = set()
        for root in self._roots:
            placements |= {Placement(root, file) for file in _endings(parts, root, ignore_case)}
        return placements

    @cached_property
    def _working_folders(self) -> list[Path]:
        folders = []
        with suppress(OSError):  # the folder that this process started in may be gone
            folders.append(Path.cwd())
        for root in self._roots:
            folders += root.parents
            folders += islice(_folders_in(root), _MAX_SEARCHED_FOLDERS)
        return folders


def _endings(parts: list[str], root: Path, ignore_case: bool) -> Iterator[Path]:
    """Yield the ends of a path as files in a root, the longest first, down to one that the root has."""
    for start in range(len(parts)):
        as_named = root.joinpath(*parts[start:])
        file = _as_on_disk(root, parts[start:]) if ignore_case else as_named
        yield file
        if os.path.lexists(file):
            return
        yield as_named


def _as_on_disk(root: Path, parts: list[str]) -> Path:
    """Return a path in the case that the disk has for it, and in lower case from where the disk lacks it."""
    path = root
    for part in map(str.lower, parts):
        names = []
        with suppress(OSError):
            names = os.listdir(path)  # noqa: PTH208
        path /= next((name for name in names if name.lower() == part), part)
    return path


def _folders_in(root: Path) -> Iterator[Path]:
    pending = deque([root])
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                    folder = Path(entry.path)
                    yield folder
                    if not installed_reason(folder):
                        pending.append(folder)
