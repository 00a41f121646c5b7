"""The folders that the user has named, and the label that each gives to its files' paths."""

import errno
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Split
from repotune.core.corpus.text import printable
from repotune.errors import CorpusError

_SHOWN_CHARACTERS = 200


def resolve_roots(paths: Sequence[Path], settings: CorpusSettings) -> tuple[dict[str, Path], dict[Path, Split]]:
    """The folders to walk, by the label that their files' paths start with, and the folders named as held out."""
    if not paths:
        raise CorpusError("No folder was named. Give at least one repository or folder.")
    for path in paths:
        if not is_folder(path):
            raise CorpusError(f"{_shown(path)} {_problem(path)}. Name a repository or a folder of source code.")
    folders = [path.resolve() for path in paths]
    held_out: dict[Path, Split] = {}
    named: list[tuple[Split, tuple[str, ...]]] = [("validation", settings.validation), ("test", settings.test)]
    for side, names in named:
        for name in names:
            if not (matches := _folders_called(name, folders)):
                raise CorpusError(f"The {side} folder {_shown(name)} does not exist, in the repository or from here.")
            held_out |= dict.fromkeys(matches, side)
    return _labelled([*folders, *held_out]), held_out


def with_held_out(sources: Sequence[str], settings: CorpusSettings) -> list[str]:
    """A run's folders, and those that it held out which are still there and are not inside them."""
    folders = list(map(Path, sources))
    held_out = (match for name in (*settings.validation, *settings.test) for match in _folders_called(name, folders))
    return [*sources, *(str(match) for match in held_out if not any(map(match.is_relative_to, folders)))]


def path_in_corpus(file: str | Path, sources: Sequence[str], known: Collection[str]) -> str:
    """The corpus's name for an editor's file, so that retrieval can leave that file out."""
    path, roots = Path(file), _labelled(list(map(Path, sources)))
    for label, root in roots.items():
        if path.is_absolute() and path.is_relative_to(root):
            relative = printable(path.relative_to(root).as_posix())
            # A held-out folder that has gone since may have given every path a label.
            names = (label + relative, f"{root.name}/{relative}")
            return next((name for name in names if name in known), names[0])
    # A checkout elsewhere: the longest end of the path that the corpus knows.
    labels = ("", *roots, *(f"{root.name}/" for root in roots.values()))
    ends = (label + "/".join(path.parts[start:]) for start in range(len(path.parts)) for label in labels)
    return next((end for end in ends if end in known), path.name)


def file_in_sources(path: str, sources: Sequence[str]) -> Path | None:
    """Where the file of this name in the corpus lies."""
    roots = _labelled(list(map(Path, sources))).items()
    return next((root / path.removeprefix(label) for label, root in roots if path.startswith(label)), None)


def is_folder(path: Path) -> bool:
    """False too for a name that the system refuses, where `Path.is_dir` fails."""
    return os.path.isdir(path)  # noqa: PTH112


def _folders_called(name: str, roots: Sequence[Path]) -> list[Path]:
    """Looked for in each root, and failing that from here."""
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
        roots[f"{name}-{len(roots) + 1}/" if f"{name}/" in roots else f"{name}/"] = folder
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
