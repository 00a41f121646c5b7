"""The edits that someone has just made: from an editor's buffers, or from what git has not been given yet."""

import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from repotune.core.corpus import secrets, text
from repotune.core.corpus.diffs import Hunk, lines_of, outer_hunk
from repotune.core.corpus.editor_names import EditorName
from repotune.core.corpus.gate import ContextGate
from repotune.core.corpus.git import Git
from repotune.core.corpus.languages import Languages
from repotune.core.progress import log
from repotune.errors import CorpusError
from repotune.features.edits.changes import Change, changes_between

_REMEMBERED_CHANGES = 16
_MAX_FILES = 8
_MAX_USED_CHANGES = 256
_MAX_FILE_BYTES = 1_000_000

NamedChange = tuple[str, Change]
"""A named change comes with the editor's name for the file that it was made in."""


def usable_history(changes: Sequence[NamedChange], own_file: str, gate: ContextGate) -> list[Change]:
    """Return the changes that an edit in `own_file` may go by. Another file's must pass the gate and hold no secret."""
    admitted = gate.admitted_names(file for file, _ in changes if file != own_file)
    usable = []
    for file, change in changes[-_MAX_USED_CHANGES:]:
        if file == own_file or (file in admitted and not _holds_secret(file, change)):
            usable.append(change)
    return usable


def _holds_secret(file: str, change: Change) -> bool:
    # A mask would not do, since a rewrite copies from the history.
    language = Languages().of(EditorName.parse(file).path, change.new)
    return any(secrets.find_secrets(side, language) for side in (change.old, change.new))


class RecentEdits:
    """Key presses in one place are one edit, which ends when the typing moves to another line or file."""

    def __init__(self) -> None:
        self._finished: deque[NamedChange] = deque(maxlen=_REMEMBERED_CHANGES)
        # These describe the edit that is under way.
        self._file = ""
        self._first_text = ""
        self._latest_text = ""
        self._lines = range(0)
        self._last_line = 0

    def note(self, file: str, before: str, after: str) -> None:
        old_lines = lines_of(before)
        new_lines = lines_of(after)
        hunk = outer_hunk(old_lines, new_lines)
        if hunk is None:
            return
        if file != self._file or before != self._latest_text or not self._touches_edit(hunk):
            self._finished += self._under_way()
            self._file = file
            self._first_text = before
            self._lines = range(hunk.start, hunk.end)
        self._latest_text = after
        self._last_line = hunk.start + max(0, len(hunk.new) - 1)
        num_added_lines = len(new_lines) - len(old_lines)
        self._lines = range(min(hunk.start, self._lines.start), max(hunk.end, self._lines.stop) + num_added_lines)

    def history(self, own_file: str | None = None, gate: ContextGate | None = None) -> list[Change]:
        """Return the changes that an edit in `own_file` may go by, which is the file of the last edit unless given."""
        changes = [*self._finished, *self._under_way()]
        return usable_history(changes, own_file or self._file, gate or ContextGate())

    def _under_way(self) -> list[NamedChange]:
        changes = changes_between(self._first_text, self._latest_text)
        return [(self._file, change) for change in changes[-_REMEMBERED_CHANGES:]]

    def _touches_edit(self, hunk: Hunk) -> bool:
        if hunk.start == hunk.end:  # an insertion at either edge counts
            return self._lines.start <= hunk.start <= self._lines.stop
        goes_back = hunk.end <= self._last_line  # as to rename something in the lines that were just written
        return hunk.start < self._lines.stop and hunk.end > self._lines.start and not goes_back


def uncommitted_changes(file: Path, line: int, gate: ContextGate | None = None) -> list[Change]:
    """Return the changes that are not committed yet, in the order in which they were probably made.

    Git knows no order. Other files come first, by age, and then this file's changes, those near `line` last.
    """
    file = file.resolve()
    try:
        git = Git(Git(file.parent).top)
        blobs = {git.folder / os.fsdecode(path): blob for path, blob in git.uncommitted().items()}
    except CorpusError as error:
        log.info("%s There are no recent edits to go by.", error)
        return []
    gate = gate or ContextGate([git.folder])
    changed = [path for path in blobs if _is_small_file(path)]
    changed.sort(key=lambda path: (path == file, path.stat().st_mtime))
    admitted = gate.admitted_names(map(str, changed))
    newest = [path for path in changed if path == file or str(path) in admitted][-_MAX_FILES:]
    committed = dict(git.read([blobs[path] for path in newest], _MAX_FILE_BYTES))
    changes = []
    for path in newest:
        with suppress(OSError, KeyError, text.Unreadable):
            old = text.decode(committed[blobs[path]])
            new = text.decode(path.read_bytes())
            in_file = changes_between(old, new, near=line if path == file else None)
            changes += [(str(path), change) for change in in_file]
    if not changes:
        log.info("Nothing is uncommitted, so there are no recent edits to go by.")
    return usable_history(changes, str(file), gate)


def _is_small_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_size <= _MAX_FILE_BYTES
