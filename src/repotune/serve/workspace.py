"""Which of an editor's files the language server has any business with."""

from collections.abc import Sequence
from pathlib import Path

from repotune.core.corpus.rules import CREDENTIAL_FILE, CREDENTIAL_FOLDERS, name_reason

_GIT_MESSAGES = {"COMMIT_EDITMSG", "MERGE_MSG", "SQUASH_MSG", "TAG_EDITMSG", "NOTES_EDITMSG", "git-rebase-todo"}


def why_left_alone(file: Path, folders: Sequence[Path]) -> str | None:
    """With no `folders`, as when an editor has opened a single file, no place is outside."""
    if name_reason(file.name) == CREDENTIAL_FILE or CREDENTIAL_FOLDERS.intersection(file.parts):
        return "This file holds credentials, so it is left alone."
    if file.name in _GIT_MESSAGES or ".git" in file.parts:
        return "Commit messages and git's own files are left alone."
    places = {file, file.resolve()}
    if folders and not any(place.is_relative_to(folder) for place in places for folder in folders):
        return "This file is outside the workspace, so it is left alone."
    return None
