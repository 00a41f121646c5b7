"""Edits as values: a change as the model reads it, and the context in which it is asked for the next one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from repotune.core.corpus.diffs import Hunk, lines_of
from repotune.core.corpus.document import line_start
from repotune.features.edits.hunks import bounded_hunks

WORDS = re.compile(r"\w+|\s+|[^\w\s]")

_REGION_LINES = (5, 8)  # above and below the cursor's own


@dataclass(frozen=True)
class Change:
    """Whole lines before and after an edit. An insertion or a deletion comes with the line above it."""

    old: str
    new: str

    @classmethod
    def of(cls, lines: Sequence[str], hunk: Hunk) -> "Change":
        above = lines[hunk.start - 1] if hunk.start and (hunk.start == hunk.end or not hunk.new) else ""
        return cls(above + "".join(lines[hunk.start : hunk.end]), above + "".join(hunk.new))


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
        return cls(text, 0, len(text), len(prefix), path, tuple(history)).narrowed(*_REGION_LINES)

    @property
    def region(self) -> str:
        return self.text[self.start : self.end]

    def rewritten(self, region: str) -> str:
        return self.text[: self.start] + region + self.text[self.end :]

    def narrowed(self, above: int, below: int) -> "EditContext":
        own = max(self.start, line_start(self.text, self.cursor))
        start = own - sum(map(len, lines_of(self.text[self.start : own])[::-1][:above]))
        end = own + sum(map(len, lines_of(self.text[own : self.end])[: below + 1]))
        return EditContext(self.text, start, min(end, self.end), self.cursor, self.path, self.history)


def changes_between(old: str, new: str, near: int | None = None) -> list[Change]:
    """From the top down, or ending with those closest to line `near` of the new text."""
    lines, placed, shift = lines_of(old), [], 0
    for hunk in bounded_hunks(lines, lines_of(new)):
        placed.append((0 if near is None else -abs(hunk.start + shift - near), Change.of(lines, hunk)))
        shift += len(hunk.new) - (hunk.end - hunk.start)
    return [change for _, change in sorted(placed, key=lambda pair: pair[0])]
