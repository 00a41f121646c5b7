"""The edits that someone has just made: from an editor's buffers, or from what git has not been given yet."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from repotune.core.corpus import rules, text
from repotune.core.corpus.diffs import lines_of, outer_hunk
from repotune.core.corpus.git import Git
from repotune.core.progress import log
from repotune.errors import CorpusError
from repotune.features.edits.changes import Change, changes_between

_REMEMBERED, _MOST_FILES, _MOST_BYTES = 16, 8, 1_000_000


class RecentEdits:
    """Key presses in one place are one edit, which ends when the typing moves to another line or file."""

    def __init__(self) -> None:
        self._finished: deque[Change] = deque(maxlen=_REMEMBERED)
        self._file, self._first, self._latest, self._lines = "", "", "", range(0)

    def note(self, file: str, before: str, after: str) -> None:
        if not (hunk := outer_hunk(old := lines_of(before), new := lines_of(after))):
            return
        low, high = hunk.start, hunk.end
        near = low < self._lines.stop + (low == high) and high >= self._lines.start + (low < high)
        if file != self._file or before != self._latest or not near:
            self._finished += changes_between(self._first, self._latest)
            self._file, self._first, self._lines = file, before, range(low, high)
        self._latest = after
        self._lines = range(min(low, self._lines.start), max(high, self._lines.stop) + len(new) - len(old))

    def history(self) -> list[Change]:
        return [*self._finished, *changes_between(self._first, self._latest)]


def uncommitted_changes(file: Path, line: int) -> list[Change]:
    """Git knows no order. Other files come first, by age, and then this one's changes, those near `line` last."""
    file = file.resolve()
    try:
        git = Git(Git(file.parent).top)
        listed = {git.folder / os.fsdecode(path): blob for path, blob in git.uncommitted().items()}
    except CorpusError as error:
        log.info("%s There are no recent edits to go by.", error)
        return []
    usable = (path for path in listed if path.is_file() and not path.is_symlink() and not rules.name_reason(path.name))
    newest = sorted(usable, key=lambda path: (path == file, path.stat().st_mtime))[-_MOST_FILES:]
    committed, changes = dict(git.read([listed[path] for path in newest], _MOST_BYTES)), []
    for path in newest:
        with suppress(OSError, KeyError, text.Unreadable):
            old, new = text.decode(committed[listed[path]]), text.decode(path.read_bytes())
            changes += changes_between(old, new, line if path == file else None)
    if not changes:
        log.info("Nothing is uncommitted, so there are no recent edits to go by.")
    return changes
