"""Finding masked secrets among tokens, so that no model is taught to write a mask or a credential."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from repotune.core.corpus.secrets.masking import MASK
from repotune.core.corpus.secrets.withholding import find_withheld
from repotune.core.prompt.tokenizer import Tokenizer

# A suffix that is cut to length may end within a mask, just before the next marker.
_CUT_MASKS = [f"{MASK[:length]}(?=<)" for length in range(1, len(MASK))]
_MASKS = re.compile("|".join([MASK, *_CUT_MASKS]).encode())


def unmasked_weights(tokenizer: Tokenizer, ids: Sequence[int], weights: Sequence[float]) -> list[float]:
    """Return the same weights, but with 0 for each token that holds a part of a mask."""
    pieces = [tokenizer.to_bytes([token]) for token in ids]
    return _zeroed(weights, pieces, (mask.span() for mask in _MASKS.finditer(b"".join(pieces))))


def weights_without_withheld(tokenizer: Tokenizer, ids: Sequence[int], weights: Sequence[float]) -> list[float]:
    """Return the same weights, but with 0 for each token that holds a part of a withheld literal."""
    pieces = [b"\n" if token in tokenizer.control_ids else tokenizer.to_bytes([token]) for token in ids]
    text = b"".join(pieces).decode(errors="surrogateescape")
    byte_offsets = [0, *accumulate(len(character.encode(errors="surrogateescape")) for character in text)]
    return _zeroed(weights, pieces, ((byte_offsets[start], byte_offsets[end]) for start, end in find_withheld(text)))


def _zeroed(weights: Sequence[float], pieces: Sequence[bytes], byte_spans: Iterable[tuple[int, int]]) -> list[float]:
    ends = list(accumulate(map(len, pieces)))
    kept = list(weights)
    for start, end in byte_spans:
        first = bisect_right(ends, start)
        last = bisect_left(ends, end)
        for position in range(first, last + 1):
            kept[position] = 0.0
    return kept
