"""How often each token has followed the last few tokens, in the code within reach of a cursor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from repotune.core.prompt.context.index import is_in
from repotune.core.prompt.context.names import NearbyNames
from repotune.core.prompt.context.part import Part, thinned
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.segment import GAP, Segment
from repotune.core.prompt.context.similar import SimilarPlace
from repotune.core.prompt.ownership import private_cache
from repotune.core.prompt.tokenizer import Tokenizer

ORDERS = (1, 2, 3, 4, 6, 10, 16)
SOURCES = ("above", "below", "other files", "similar places", "recent edits")
ROWS = len(SOURCES) * (len(ORDERS) + 1)
"""Each source is counted at each order, and once more at the length of the name that is being written."""

_COUNTED_EDITS = 4
_MAX_SAMPLED_PLACES = 48  # of one n-gram in one segment


@dataclass(frozen=True)
class Followers:
    """A sample of the tokens that followed. Each counts in one of the `ROWS`, and stands for `weights` places."""

    rows: np.ndarray
    tokens: np.ndarray
    weights: np.ndarray


class NgramCounter:
    def __init__(self, tokenizer: Tokenizer, reach: Reach, places: Sequence[SimilarPlace]) -> None:
        lines = [np.append(GAP, place.tokens).astype(np.int32) for place in places]
        similar = Segment.build(tokenizer, [""] * len(lines), lines)
        edits = [edit.text for edit in reversed(reach.edited_elsewhere)]
        edited = _segment_of(tokenizer, tuple(edits[:_COUNTED_EDITS]))
        self._sources = ([Part(reach.above)], [Part(reach.below)], reach.others, [Part(similar)], [Part(edited)])
        self._is_in_other_files = cache(partial(is_in, reach.others, tokenizer))
        above, below = (
            tokenizer.to_bytes(side.tokens[side.tokens != GAP].tolist()) for side in (reach.above, reach.below)
        )
        self.names = NearbyNames(above, below, reach.edited_here.encode(), [text.encode() for text in edits])

    def has_name(self, name: str) -> bool:
        """Return whether a name stands anywhere within reach."""
        return name.encode() in self.names or self._is_in_other_files(name)

    def followers(self, ids: Sequence[int], name_tokens: int) -> Followers:
        """Return what has followed the end of `ids`, whose last `name_tokens` spell the name that is being written."""
        recent = ids[-ORDERS[-1] :]
        orders = (*ORDERS, min(name_tokens, ORDERS[-1]))
        rows = [np.zeros(0, int)]
        tokens = [np.zeros(0, int)]
        weights = [np.zeros(0, float)]
        for source, parts in enumerate(self._sources):
            for part in parts:
                found = _followers_in(part, recent, orders, first_row=source * len(orders))
                if found is not None:
                    rows.append(found.rows)
                    tokens.append(found.tokens)
                    weights.append(found.weights)
        return Followers(np.concatenate(rows), np.concatenate(tokens), np.concatenate(weights))


@private_cache(8)
def _segment_of(tokenizer: Tokenizer, texts: tuple[str, ...]) -> Segment:
    return Segment.of(tokenizer, [""] * len(texts), texts)


def _followers_in(part: Part, recent: Sequence[int], orders: Sequence[int], first_row: int) -> Followers | None:
    matches = part.matches(recent)
    if not matches:
        return None
    rows = []
    samples = []
    weights = []
    for row, order in enumerate(orders, first_row):
        if 0 < order <= len(matches):
            ranks = matches[order - 1]
            sample = thinned(ranks, _MAX_SAMPLED_PLACES)
            rows.append(row)
            samples.append(sample)
            weights.append(len(ranks) / len(sample))
    sizes = [len(sample) for sample in samples]
    tokens = part.segment.tokens[part.places(samples) + 1]
    kept = tokens != GAP
    return Followers(np.repeat(rows, sizes)[kept], tokens[kept], np.repeat(weights, sizes)[kept])
