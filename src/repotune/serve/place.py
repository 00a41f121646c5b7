"""A place in a file is known again in a later request by the file's name and by the text on both sides of it.

Some editors send no name, and many send only a window of text that moves with the cursor. So a place is neither an
offset nor a digest of the file.
"""

from dataclasses import dataclass

from repotune.core.corpus.text import normalize
from repotune.serve.formatted import Cursor

_CONTEXT_CHARACTERS = 1000  # on each side of a place
_MIN_WINDOW_CHARACTERS = 80  # where an editor sends less than this on one side, the file ends there
_MAX_DISTANCE_CHARACTERS = 4000  # from a place to a later cursor


@dataclass(frozen=True)
class CursorPlace:
    path: str
    before: str
    after: str

    @classmethod
    def of(cls, cursor: Cursor) -> "CursorPlace":
        before = normalize(cursor.prefix)[-_CONTEXT_CHARACTERS:]
        after = normalize(cursor.suffix)[:_CONTEXT_CHARACTERS]
        return cls(cursor.path, before, after)

    def inserted_before(self, cursor: Cursor) -> str | None:
        """Return the text from this place up to a later cursor, if it starts with something that is new there.

        The result is empty if the cursor is still at this place. It is None if the cursor is in another file or another
        part of this one, and if it has only moved over text that was there already.
        """
        if cursor.path != self.path:
            return None
        prefix = normalize(cursor.prefix)
        offset = self._offset_in(prefix)
        if offset is None:
            return None
        inserted = prefix[offset:]
        suffix = normalize(cursor.suffix)[:_CONTEXT_CHARACTERS]
        if inserted and _start_the_same(inserted + suffix, self.after):
            return None
        if not self._lines_below_follow(inserted, suffix):
            return None
        return inserted

    def _offset_in(self, prefix: str) -> int | None:
        """Return the offset of this place in the text before a later cursor."""
        if len(self.before) < _MIN_WINDOW_CHARACTERS:
            is_near = len(prefix) <= _MAX_DISTANCE_CHARACTERS
            return len(self.before) if is_near and prefix.startswith(self.before) else None
        anchor = self.before[-_MIN_WINDOW_CHARACTERS:]
        search_start = max(0, len(prefix) - _MAX_DISTANCE_CHARACTERS)
        search_end = len(prefix)
        while (anchor_start := prefix.rfind(anchor, search_start, search_end)) >= 0:
            offset = anchor_start + len(anchor)
            # The window may have moved down, so it can hold less of the text above than it did.
            if self.before.endswith(prefix[max(0, offset - len(self.before)) : offset]):
                return offset
            search_end = offset - 1
        return None

    def _lines_below_follow(self, inserted: str, suffix: str) -> bool:
        """Return whether the lines that stood below this place start on the line after a later cursor, or above it.

        The rest of the place's own line is not compared, since editors add and replace closing brackets there.
        """
        old_lines_below = self.after.partition("\n")[2]
        following = inserted + suffix
        for _ in range(inserted.count("\n") + 1):
            following = following.partition("\n")[2]
            if _start_the_same(following, old_lines_below):
                return True
        return False


def _start_the_same(first: str, second: str) -> bool:
    """Return whether two texts are the same, apart from where an editor's window has cut one of them off."""
    shorter, longer = sorted([first.rstrip(), second.rstrip()], key=len)
    if len(shorter) < _MIN_WINDOW_CHARACTERS:
        return shorter == longer
    return longer.startswith(shorter)
