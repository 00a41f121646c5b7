"""The folders that the user has named, and the label that each gives to its files' paths."""

import errno
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Split
from repotune.core.corpus.editor_names import EditorName
from repotune.core.corpus.text import printable
from repotune.errors import CorpusError

_SHOWN_CHARACTERS = 200
_MAX_COMPARED_PARTS = 128  # no path in a corpus has as many


def resolve_roots(paths: Sequence[Path], settings: CorpusSettings) -> tuple[dict[str, Path], dict[Path, Split]]:
    """Return the folders to walk, by the label that their files' paths start with, and the held-out folders."""
    if not paths:
        raise CorpusError("No folder was named. Give at least one repository or folder.")
    for path in paths:
        if not is_folder(path):
            raise CorpusError(f"{_shown(path)} {_problem(path)}. Name a repository or a folder of source code.")
    folders = [path.resolve() for path in paths]
    held_out: dict[Path, Split] = {}
    names_by_side: dict[Split, tuple[str, ...]] = {"validation": settings.validation, "test": settings.test}
    for side, names in names_by_side.items():
        for name in names:
            matches = _folders_called(name, folders)
            if not matches:
                raise CorpusError(f"The {side} folder {_shown(name)} does not exist, in the repository or from here.")
            held_out |= dict.fromkeys(matches, side)
    return _labelled([*folders, *held_out]), held_out


def with_held_out(sources: Sequence[str], settings: CorpusSettings) -> list[str]:
    """Return a run's folders, and those that it held out which still exist and lie outside them."""
    folders = [Path(source) for source in sources]
    outside = []
    for name in (*settings.validation, *settings.test):
        for match in _folders_called(name, folders):
            if not any(match.is_relative_to(folder) for folder in folders):
                outside.append(str(match))
    return [*sources, *outside]


def path_in_corpus(file: str | Path, sources: Sequence[str], known: Collection[str]) -> str:
    """Return the corpus's name for an editor's file, so that retrieval can leave that file out."""
    name = EditorName.parse(str(file))
    roots = _labelled([Path(source) for source in sources])
    # Outside Windows, a backslash or a colon may be part of a file's name.
    spellings = [Path(spelling) for spelling in dict.fromkeys([*name.spellings, str(file)])]
    guesses = [_guess_path(path, roots, known) for path in spellings]
    found = [guess for guess in guesses if guess in known]
    if not found and name.from_windows:
        by_lower_case = {path.lower(): path for path in known}
        lowered = (_guess_path(Path(spelling.lower()), roots, by_lower_case) for spelling in name.spellings)
        found = [by_lower_case[guess] for guess in lowered if guess in by_lower_case]
    return max(found, key=len, default=guesses[0])


def _guess_path(path: Path, roots: dict[str, Path], known: Collection[str]) -> str:
    for label, root in roots.items():
        if path.is_absolute() and path.is_relative_to(root):
            relative = printable(path.relative_to(root).as_posix())
            # A held-out folder that has gone since may have given every path a label.
            names = (label + relative, f"{root.name}/{relative}")
            return next((name for name in names if name in known), names[0])
    # The file is in a checkout elsewhere, so its name is the longest end of its path that the corpus knows.
    labels = ["", *roots, *(f"{root.name}/" for root in roots.values())]
    for start in range(max(0, len(path.parts) - _MAX_COMPARED_PARTS), len(path.parts)):
        ending = "/".join(path.parts[start:])
        for label in labels:
            if label + ending in known:
                return label + ending
    return path.name


def file_in_sources(path: str, sources: Sequence[str]) -> Path | None:
    """Return where the file that the corpus calls `path` lies on the disk."""
    roots = _labelled([Path(source) for source in sources])
    for label, root in roots.items():
        if path.startswith(label):
            return root / path.removeprefix(label)
    return None


def is_folder(path: Path) -> bool:
    """Return False even for a name that the system refuses, on which `Path.is_dir` raises."""
    return os.path.isdir(path)  # noqa: PTH112


def _folders_called(name: str, roots: Sequence[Path]) -> list[Path]:
    """Return the folders of this name in each root, or failing that in the working folder."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111, which fails on a name such as ~old
    matches = [root / folder for root in roots if is_folder(root / folder)] or [folder]
    return [match.resolve() for match in matches if is_folder(match)]


def _labelled(folders: Sequence[Path]) -> dict[str, Path]:
    outermost = sorted({folder for folder in folders if not any(other in folder.parents for other in folders)})
    if len(outermost) == 1:
        return {"": outermost[0]}
    roots: dict[str, Path] = {}
    for folder in outermost:
        name = printable(folder.name)
        label = f"{name}/"
        if label in roots:
            label = f"{name}-{len(roots) + 1}/"
        roots[label] = folder
    return roots


def _problem(path: Path) -> str:
    try:
        path.stat()
    except OSError as error:
        return "does not exist" if error.errno == errno.ENOENT else f"cannot be opened: {error.strerror}"
    except ValueError:
        return "is not a valid path"
    return "is a file"


def _shown(path: Path | str) -> str:
    name = printable(str(path))
    return name if len(name) <= _SHOWN_CHARACTERS else name[:_SHOWN_CHARACTERS] + "…"
