"""How often each token has followed the last few tokens, in the code within reach of a cursor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repotune.core.prompt.context.part import Part, thinned
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.segment import GAP, Segment
from repotune.core.prompt.context.similar import SimilarPlace
from repotune.core.prompt.tokenizer import Tokenizer

ORDERS = (1, 2, 3, 4, 6, 10, 16)
SOURCES = ("above", "below", "other files", "similar places")
ROWS = len(SOURCES) * (len(ORDERS) + 1)
"""Each source is counted at each order, and once more at the length of the name that is being written."""

_SAMPLE = 48  # places of one n-gram in one segment


@dataclass(frozen=True)
class Followers:
    """A sample of what followed. Each entry stands for `weights` places."""

    rows: np.ndarray
    tokens: np.ndarray
    weights: np.ndarray


class NgramCounter:
    def __init__(self, tokenizer: Tokenizer, reach: Reach, places: Sequence[SimilarPlace]) -> None:
        lines = [np.append(GAP, place.segment.line_tokens(place.line, place.line + 1)) for place in places]
        similar = Segment.build(tokenizer, [""] * len(lines), [line.astype(np.int32) for line in lines])
        self._sources = ([Part(reach.above)], [Part(reach.below)], reach.others, [Part(similar)])

    def followers(self, ids: Sequence[int], name_tokens: int) -> Followers:
        """`name_tokens` is how many of the last ids spell the name that is being written, if one is."""
        recent, orders = ids[-ORDERS[-1] :], (*ORDERS, min(name_tokens, ORDERS[-1]))
        rows, tokens, weights = ([np.zeros(0, kind)] for kind in (int, int, float))
        for source, parts in enumerate(self._sources):
            for part in parts:
                found = part.matches(recent)
                counted = [(row, found[order - 1]) for row, order in enumerate(orders) if 0 < order <= len(found)]
                if not counted:
                    continue
                samples = [thinned(ranks, _SAMPLE) for _, ranks in counted]
                following, sizes = part.segment.tokens[part.places(samples) + 1], [len(sample) for sample in samples]
                kept = following != GAP
                stands_for = [len(ranks) / size for (_, ranks), size in zip(counted, sizes, strict=True)]
                rows.append(np.repeat([source * len(orders) + row for row, _ in counted], sizes)[kept])
                weights.append(np.repeat(stands_for, sizes)[kept])
                tokens.append(following[kept])
        return Followers(np.concatenate(rows), np.concatenate(tokens), np.concatenate(weights))
