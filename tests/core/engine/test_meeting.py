"""Holes are cut from code in eight languages, and a model that knows the truth is asked to fill them."""

import re
from pathlib import Path
from random import Random

import pytest

from repotune.core.engine.postprocess import Surroundings, postprocess

TEXT = Path(__file__).with_name("lines.txt").read_text()
HOLES_PER_LINE = 30


def holes():
    """Yield the start and end of each hole, and the end of its line."""
    random = Random(0)
    for line in re.finditer(r"\S.*", TEXT):
        cuts = [line.start() + piece.start() for piece in re.finditer(r"\w+|\s+|.|$", line[0])]
        for start, end in sorted({tuple(sorted(random.sample(cuts, 2))) for _ in range(HOLES_PER_LINE)}):
            if TEXT[start:end].strip():
                yield start, end, line.end()


@pytest.mark.parametrize(
    ("write", "min_share_exact"),
    [
        pytest.param(lambda middle, after: middle + after, 1, id="the rest of the line"),
        pytest.param(lambda middle, after: middle + after + "\n", 1, id="the rest and a break"),
        pytest.param(lambda middle, after: middle + after + " // more\n" if after else middle, 0.98, id="more"),
        pytest.param(lambda middle, after: middle, 0.98, id="only the middle"),
    ],
)
def test_the_true_middle_comes_back_or_else_a_start_of_it(write, min_share_exact):
    is_exact = []
    for start, end, line_end in holes():
        middle = TEXT[start:end]
        written = write(middle, TEXT[end:line_end])
        kept, _ = postprocess(written, Surroundings.of(TEXT, start, end), "line", finished=True)
        assert middle.startswith(kept), (middle, TEXT[end:line_end])
        is_exact.append(kept == middle)
    assert len(is_exact) > 900 and sum(is_exact) >= min_share_exact * len(is_exact)
