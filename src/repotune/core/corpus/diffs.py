"""Two versions of a text, line by line: the hunks between them, and the lines that tell a text from others."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz.distance import Indel

_MIN_LINE_SIMILARITY = 0.5
_TELLING_LINE_CHARACTERS = 30
_MAX_FILES_PER_TELLING_LINE = 50  # a line that more files have, as in a licence, tells none of them from the others
_MAX_DIFFLIB_LINES = 1000
_MAX_LINE_CHARACTERS = 2000  # comparing two lines takes time that grows with the square of this
_WINDOW_LINES = 2000  # so many are aligned at once


class Hunk(NamedTuple):
    """Lines `start` to `end` of the old text become `new`."""

    start: int
    end: int
    new: tuple[str, ...]


def lines_of(text: str) -> list[str]:
    """Return the lines, each ending in a line feed, the last too. Unlike in `str.splitlines`, nothing else ends one."""
    return [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []


def line_starts(text: str) -> list[int]:
    """Return the offset of each of `lines_of(text)`, followed by the text's length."""
    return [0, *accumulate(map(len, lines_of(text)))]


def outer_hunk(old: Sequence[str], new: Sequence[str]) -> Hunk | None:
    """Return the hunk from the first line that differs to the last."""
    shorter = min(len(old), len(new))
    head = 0
    while head < shorter and old[head] == new[head]:
        head += 1
    if head == len(old) == len(new):
        return None
    tail = 0
    while tail < shorter - head and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    return Hunk(head, len(old) - tail, tuple(new[head : len(new) - tail]))


def hunks_between(
    old: Sequence[str], new: Sequence[str], max_difflib_lines: int = _MAX_DIFFLIB_LINES
) -> Iterator[Hunk]:
    """Yield the hunks that turn `old` into `new`, in time that grows no faster than the texts.

    difflib gives the hunks that read best, but its time can grow with the cube of the lines. So more lines than
    `max_difflib_lines` are first cut at those that both texts have.
    """
    outer = outer_hunk(old, new)
    if outer is None:
        return
    changed = old[outer.start : outer.end]
    if max(len(changed), len(outer.new)) <= max_difflib_lines:
        gaps = [Hunk(0, len(changed), outer.new)]
    else:
        gaps = _gaps(changed, outer.new)
    for gap in gaps:
        start = outer.start + gap.start
        removed = changed[gap.start : gap.end]
        if _is_worth_splitting(removed, gap.new):
            for hunk in _difflib_hunks(removed, gap.new):
                yield Hunk(start + hunk.start, start + hunk.end, hunk.new)
        else:
            yield Hunk(start, start + len(removed), gap.new)


def _is_worth_splitting(removed: Sequence[str], added: Sequence[str]) -> bool:
    if not 1 < max(len(removed), len(added)) <= _MAX_DIFFLIB_LINES:
        return False
    return all(len(line) <= _MAX_LINE_CHARACTERS for line in (*removed, *added))


def _gaps(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    """Return the stretches between the lines that both texts have."""
    gaps = []
    old_done = 0
    new_done = 0
    for old_start, new_start, size in [*_common_runs(old, new), (len(old), len(new), 0)]:
        if old_start != old_done or new_start != new_done:
            gaps.append(Hunk(old_done, old_start, tuple(new[new_done:new_start])))
        old_done = old_start + size
        new_done = new_start + size
    return gaps


def _common_runs(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Yield where each run of common lines starts in the two texts, and its length."""
    old_start = 0
    new_start = 0
    while old_start < len(old) and new_start < len(new):
        old_window = old[old_start : old_start + _WINDOW_LINES]
        new_window = new[new_start : new_start + _WINDOW_LINES]
        old_reached = 0
        new_reached = 0
        for block in Indel.opcodes(old_window, new_window).as_matching_blocks()[:-1]:  # the last block is empty
            yield old_start + block.a, new_start + block.b, block.size
            old_reached = block.a + block.size
            new_reached = block.b + block.size
        # The next window starts after the last match, if that gets through half of this one.
        if max(old_reached, new_reached) >= _WINDOW_LINES // 2:
            old_start += old_reached
            new_start += new_reached
        else:
            old_start += _WINDOW_LINES
            new_start += _WINDOW_LINES


def _difflib_hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """Yield the hunks that turn `old` into `new`. Neighbouring lines that each changed a little get one each."""
    outer = outer_hunk(old, new)
    if outer is None:
        return
    old_part = old[outer.start : outer.end]
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_part, outer.new).get_opcodes():
        if kind == "equal":
            continue
        start = outer.start + old_start
        removed = old_part[old_start:old_end]
        added = outer.new[new_start:new_end]
        if len(removed) != len(added) or not all(map(_are_similar, removed, added)):
            yield Hunk(start, start + len(removed), added)
            continue
        for number, (before, after) in enumerate(zip(removed, added, strict=True), start):
            if before != after:
                yield Hunk(number, number + 1, (after,))


def applied(lines: Sequence[str], hunks: Sequence[Hunk]) -> list[str]:
    result = list(lines)
    for hunk in sorted(hunks, reverse=True):
        result[hunk.start : hunk.end] = hunk.new
    return result


def _are_similar(one: str, other: str) -> bool:
    return Indel.normalized_similarity(one.strip(), other.strip()) >= _MIN_LINE_SIMILARITY


def telling_lines(content: str) -> set[str]:
    """Return the stripped lines that are long enough to tell a text from others."""
    stripped = map(str.strip, content.split("\n"))
    return {line for line in stripped if len(line) >= _TELLING_LINE_CHARACTERS}


def earlier_paths(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """Return the path that each file of `after` had in `before`. Both hold texts by path.

    A new path is taken for the vanished file that has most of its telling lines.
    """
    vanished_lines = {path: telling_lines(text) for path, text in before.items() if path not in after}
    vanished_by_text = {before[path]: path for path in vanished_lines}
    vanished_with_line = defaultdict(list)
    for path, lines in vanished_lines.items():
        for line in lines:
            vanished_with_line[line].append(path)
    earlier = {}
    for path, text in after.items():
        if path in before:
            earlier[path] = path
        elif text in vanished_by_text:
            earlier[path] = vanished_by_text[text]
        elif vanished_lines:
            lines = telling_lines(text)
            closest = _with_most_of(lines, vanished_with_line)
            if closest is not None and len(lines & vanished_lines[closest]) > len(lines) / 2:
                earlier[path] = closest
    return earlier


def _with_most_of(lines: set[str], paths_with_line: Mapping[str, Sequence[str]]) -> str | None:
    num_shared: Counter[str] = Counter()
    for line in lines:
        paths = paths_with_line.get(line, ())
        if len(paths) <= _MAX_FILES_PER_TELLING_LINE:
            num_shared.update(paths)
    return max(sorted(num_shared), key=num_shared.__getitem__, default=None)
