"""Where a masked secret stands among some tokens, so that no model is taught to write the mask."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from repotune.core.corpus.secrets.masking import MASK
from repotune.core.prompt.tokenizer import Tokenizer

# A suffix that is cut to length may end within a mask, just before the next marker.
_MASKS = re.compile("|".join([MASK, *(f"{MASK[:length]}(?=<)" for length in range(1, len(MASK)))]).encode())


def unmasked_weights(tokenizer: Tokenizer, ids: Sequence[int], weights: Sequence[float]) -> list[float]:
    """The same weights, but 0 for each token that holds a part of a mask."""
    pieces, kept = [tokenizer.to_bytes([token]) for token in ids], list(weights)
    ends = list(accumulate(map(len, pieces)))
    for mask in _MASKS.finditer(b"".join(pieces)):
        for place in range(bisect_right(ends, mask.start()), bisect_left(ends, mask.end()) + 1):
            kept[place] = 0.0
    return kept
