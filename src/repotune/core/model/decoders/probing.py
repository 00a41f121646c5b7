"""Finding out by a trial whether a model of another library can have its caches joined."""

from collections.abc import Callable
from typing import Any

import numpy as np

from repotune.core.model.decoders.protocol import Decoder, Feed

_TOKEN = 1
_LENGTH = 8
_TOLERANCE = 0.05  # of a layer's keys, which allows for bfloat16


def keys_only_rotate(decoder: Decoder, keys_of: Callable[[Any], list[np.ndarray]]) -> bool:
    """Return whether `join` gives a token the keys that it would have had at its new position, in every layer.

    One token that is repeated has the same states everywhere, so its keys differ by their positions alone.
    """
    read = decoder.new_cache(_LENGTH)
    decoder.forward([Feed(read, [_TOKEN] * _LENGTH, 0)])
    joined = decoder.new_cache(_LENGTH)
    middle = _LENGTH // 2
    for _ in range(_LENGTH):
        decoder.join(joined, read, middle, middle + 1)
    return all(
        np.linalg.norm(ours - true) <= _TOLERANCE * np.linalg.norm(true)
        for ours, true in zip(keys_of(joined), keys_of(read), strict=True)
    )
