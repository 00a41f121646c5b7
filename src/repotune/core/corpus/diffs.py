"""Two versions of a text, line by line: the hunks between them, and the lines that tell a text from others."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from rapidfuzz.distance import Indel

_ALIKE = 0.5
_TELLING_LINE = 30  # characters


class Hunk(NamedTuple):
    """Lines `start` to `end` of the old text become `new`."""

    start: int
    end: int
    new: tuple[str, ...]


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


def applied(lines: Sequence[str], hunks: Sequence[Hunk]) -> list[str]:
    result = list(lines)
    for hunk in sorted(hunks, reverse=True):
        result[hunk.start : hunk.end] = hunk.new
    return result


def _alike(one: str, other: str) -> bool:
    return Indel.normalized_similarity(one.strip(), other.strip()) >= _ALIKE


def telling_lines(content: str) -> set[str]:
    return {bare for line in content.split("\n") if len(bare := line.strip()) >= _TELLING_LINE}


def earlier_paths(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """For texts by path: where each of `after` was. A new path takes the vanished file with most of its long lines."""
    vanished = {path: telling_lines(text) for path, text in before.items() if path not in after}
    unchanged = {before[path]: path for path in vanished}

    def earlier(path: str, text: str) -> str | None:
        if path in before or text in unchanged:
            return path if path in before else unchanged[text]
        own = telling_lines(text)
        shared = {old: len(own & lines) for old, lines in vanished.items()}
        return max((old for old, count in shared.items() if 2 * count > len(own)), key=shared.__getitem__, default=None)

    return {path: old for path, text in after.items() if (old := earlier(path, text)) is not None}
