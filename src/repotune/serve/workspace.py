"""This module decides which of an editor's documents get no suggestions. What is context is up to the gate."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath

from repotune.core.corpus.editor_names import NOTEBOOK_CELL, EditorName

_GIT_MESSAGES = {"COMMIT_EDITMSG", "MERGE_MSG", "SQUASH_MSG", "TAG_EDITMSG", "NOTES_EDITMSG", "git-rebase-todo"}
_MESSAGE_BOX = "vscode-scm"  # the scheme of the box in which VS Code takes a commit message
_REMEMBERED_DOCUMENTS = 1024


def why_left_alone(file: str | Path, folders: Sequence[Path]) -> str | None:
    """Return why a file, given by its path or its URI, gets no suggestions, or None if it gets them.

    With no `folders`, as when an editor has opened a single file, no file is outside the workspace.
    """
    return _why_left_alone(str(file), tuple(folders))


@lru_cache(_REMEMBERED_DOCUMENTS)
def _why_left_alone(file: str, folders: tuple[Path, ...]) -> str | None:
    name = EditorName.parse(file)
    path = PurePosixPath(name.path)
    if name.holds_credentials:
        return "This file holds credentials, so it is left alone."
    if path.name in _GIT_MESSAGES or ".git" in path.parts or name.scheme == _MESSAGE_BOX:
        return "Commit messages and git's own files are left alone."
    is_on_this_machine = name.scheme in ("", "file", NOTEBOOK_CELL) and Path(path).is_absolute()
    if folders and is_on_this_machine and not _is_inside(Path(path), folders):
        return "This file is outside the workspace, so it is left alone."
    return None


def _is_inside(file: Path, folders: tuple[Path, ...]) -> bool:
    if "\0" in str(file):
        return False
    files = {file, Path(os.path.realpath(file))}
    folders += tuple(folder.resolve() for folder in folders)
    return any(path.is_relative_to(folder) for path in files for folder in folders)
