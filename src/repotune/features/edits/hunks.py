"""The hunks between two texts of any size, in time that grows no faster than the texts."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Indel

from repotune.core.corpus.diffs import Hunk, hunks_between, outer_hunk

_FEW_LINES = 100  # difflib's time can grow with the cube of this
_LONG_LINE = 2000  # characters; likening two lines takes time that grows with the square
_WINDOW = 2000  # lines that are aligned at once


def bounded_hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """Where few lines differ, these are `hunks_between`'s own, which training has shown the model."""
    if not (outer := outer_hunk(old, new)):
        return
    changed = old[outer.start : outer.end]
    few = max(len(changed), len(outer.new)) <= _FEW_LINES
    for gap in [Hunk(0, len(changed), outer.new)] if few else _gaps(changed, outer.new):
        start, removed = outer.start + gap.start, changed[gap.start : gap.end]
        lines = max(len(removed), len(gap.new))
        if lines == 1 or lines > _WINDOW // 2 or max(map(len, [*removed, *gap.new])) > _LONG_LINE:
            yield Hunk(start, start + len(removed), gap.new)
        else:
            for hunk in hunks_between(removed, gap.new):
                yield Hunk(start + hunk.start, start + hunk.end, hunk.new)


def _gaps(old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """The stretches between the lines that both have."""
    done_old = done_new = 0
    for in_old, in_new, size in [*_matches(old, new), (len(old), len(new), 0)]:
        if (in_old, in_new) != (done_old, done_new):
            yield Hunk(done_old, in_old, tuple(new[done_new:in_new]))
        done_old, done_new = in_old + size, in_new + size


def _matches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Where each run of common lines starts in the two, and its length. They are aligned a window at a time."""
    start = low = 0
    while start < len(old) and low < len(new):
        *blocks, _ = Indel.opcodes(old[start : start + _WINDOW], new[low : low + _WINDOW]).as_matching_blocks()
        yield from ((start + block.a, low + block.b, block.size) for block in blocks)
        # The next window starts after the last match, if that gets through half of this one.
        reached = (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) if blocks else (0, 0)
        past_old, past_new = reached if max(reached) >= _WINDOW // 2 else (_WINDOW, _WINDOW)
        start, low = start + past_old, low + past_new
