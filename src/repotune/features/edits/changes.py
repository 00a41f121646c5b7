"""Edits as values: the hunks between two texts, a change as the model reads it, and the context it is asked about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from rapidfuzz.distance import Indel

from repotune.core.corpus.document import line_start

WORDS = re.compile(r"\w+|\s+|[^\w\s]")

_REGION_LINES = (5, 8)  # above and below the cursor's own
_ALIKE = 0.5


class Hunk(NamedTuple):
    """Lines `start` to `end` of the old text become `new`."""

    start: int
    end: int
    new: tuple[str, ...]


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


def lines_of(text: str) -> list[str]:
    """Each ends in a line feed, the last too. Unlike `str.splitlines`, this knows no other line break."""
    return [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []


def outer_hunk(old: Sequence[str], new: Sequence[str]) -> Hunk | None:
    """From the first line that differs to the last."""
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    return None if head == len(old) == len(new) else Hunk(head, len(old) - tail, tuple(new[head : len(new) - tail]))


def hunks_between(old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """Neighbouring lines that each changed a little are hunks of their own."""
    if not (outer := outer_hunk(old, new)):
        return
    for kind, *places in SequenceMatcher(None, old[outer.start : outer.end], outer.new).get_opcodes():
        start, end, low, high = (outer.start + place for place in places)
        pairs = list(zip(old[start:end], new[low:high], strict=False))
        if kind == "replace" and end - start == high - low and all(_alike(*pair) for pair in pairs):
            yield from (Hunk(n, n + 1, (after,)) for n, (before, after) in enumerate(pairs, start) if before != after)
        elif kind != "equal":
            yield Hunk(start, end, tuple(new[low:high]))


def changes_between(old: str, new: str, near: int | None = None) -> list[Change]:
    """From the top down, or ending with those closest to line `near` of the new text."""
    lines, placed, shift = lines_of(old), [], 0
    for hunk in hunks_between(lines, lines_of(new)):
        placed.append((0 if near is None else -abs(hunk.start + shift - near), Change.of(lines, hunk)))
        shift += len(hunk.new) - (hunk.end - hunk.start)
    return [change for _, change in sorted(placed, key=lambda pair: pair[0])]


def applied(lines: Sequence[str], hunks: Sequence[Hunk]) -> list[str]:
    result = list(lines)
    for hunk in sorted(hunks, reverse=True):
        result[hunk.start : hunk.end] = hunk.new
    return result


def _alike(one: str, other: str) -> bool:
    return Indel.normalized_similarity(one.strip(), other.strip()) >= _ALIKE
