"""Edits as values: a change as the model reads it, and the context in which it is asked for the next one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from repotune.core.corpus.diffs import Hunk, lines_of
from repotune.core.corpus.document import line_start
from repotune.core.corpus.secrets import find_secrets, find_withheld
from repotune.features.edits.hunks import bounded_hunks

WORDS = re.compile(r"\w+|\s+|[^\w\s]")
NAME = r"[^\W\d]\w*"

# A region has this many lines above and below the cursor's own.
_LINES_ABOVE = 5
_LINES_BELOW = 8

_PRECEDING_LINES = 6


@dataclass(frozen=True)
class Change:
    """Whole lines before and after an edit. An insertion or a deletion comes with the line above it."""

    old: str
    new: str
    preceding: str = field(default="", compare=False, repr=False)
    """A few lines above both. They have not been checked for secrets, so none of their text may be written."""

    @classmethod
    def of(cls, lines: Sequence[str], hunk: Hunk) -> "Change":
        inserts_or_deletes = hunk.start == hunk.end or not hunk.new
        above = lines[hunk.start - 1] if inserts_or_deletes and hunk.start > 0 else ""
        first = hunk.start - bool(above)
        preceding = "".join(lines[max(0, first - _PRECEDING_LINES) : first])
        return cls(above + "".join(lines[hunk.start : hunk.end]), above + "".join(hunk.new), preceding)


@dataclass(frozen=True)
class EditContext:
    """A cursor within a region of whole lines, and the edits that led to it, the oldest first."""

    text: str = field(repr=False)
    start: int
    end: int
    cursor: int
    path: str = ""
    history: tuple[Change, ...] = ()

    @classmethod
    def at_cursor(cls, prefix: str, suffix: str, path: str, history: Sequence[Change]) -> "EditContext":
        text = "".join(lines_of(prefix + suffix)) or "\n"
        history = tuple(change for change in history if is_usable_in(text, change))
        return cls(text, 0, len(text), 0, path, history).moved_to(len(prefix))

    @property
    def region(self) -> str:
        return self.text[self.start : self.end]

    def rewritten(self, region: str) -> str:
        return self.text[: self.start] + region + self.text[self.end :]

    def with_part(self, part: "EditContext", text: str) -> str:
        """Return the region, with `text` in the place of a narrower region of the same file."""
        return self.text[self.start : part.start] + text + self.text[part.end : self.end]

    def moved_to(self, cursor: int) -> "EditContext":
        """Return the context of another cursor in the same text, with a region of the usual size."""
        return replace(self, start=0, end=len(self.text), cursor=cursor).narrowed(_LINES_ABOVE, _LINES_BELOW)

    def narrowed(self, above: int, below: int) -> "EditContext":
        """Return this context with its region cut to so many lines above and below the cursor's own."""
        cursor_line = max(self.start, line_start(self.text, self.cursor))
        lines_above = lines_of(self.text[self.start : cursor_line])[::-1]
        lines_on = lines_of(self.text[cursor_line : self.end])
        start = cursor_line - sum(map(len, lines_above[:above]))
        end = cursor_line + sum(map(len, lines_on[: below + 1]))
        return replace(self, start=start, end=min(end, self.end))


def is_usable_in(text: str, change: Change) -> bool:
    """Return whether a change, which may be another file's, would bring no secret or withheld literal into a text."""
    lines = change.old + change.new
    secret_spans = [(start, end) for start, end, _ in find_secrets(lines, "text")]
    return all(lines[start:end] in text for start, end in [*secret_spans, *find_withheld(lines)])


def changes_between(old: str, new: str, near: int | None = None) -> list[Change]:
    """Return the changes from the top down, or else so that those closest to line `near` of the new text are last."""
    old_lines = lines_of(old)
    by_distance = []
    num_added_lines = 0
    for hunk in bounded_hunks(old_lines, lines_of(new)):
        distance = 0 if near is None else abs(hunk.start + num_added_lines - near)
        by_distance.append((distance, Change.of(old_lines, hunk)))
        num_added_lines += len(hunk.new) - (hunk.end - hunk.start)
    by_distance.sort(key=lambda pair: -pair[0])
    return [change for _, change in by_distance]
