"""A server runs for days, so it remembers the secrets that it has to mask by their digests, and not by their values."""

import hashlib
import os
from collections.abc import Mapping

import numpy as np

from repotune.core.corpus.secrets import find_values
from repotune.core.corpus.secrets.masking import Finding

_DIGEST_KEY = os.urandom(32)  # new in each process, so that a digest means nothing outside it
_OPENING_CHARACTERS = 4  # every value that is looked for in other files is longer
_BUCKET_BITS = 20
_BUCKET_MULTIPLIER = np.uint32(0x9E3779B1)  # 2**32 divided by the golden ratio, which spreads similar openings well


class KnownSecrets:
    """This immutable set of secret values can find them in a text, but does not hold them.

    A digest at every offset would be slow. So a value is also filed in a bucket, by a short hash of its first
    characters, and digests are taken only at the offsets whose bucket holds a value.
    """

    def __init__(self) -> None:
        self._kind_by_digest: dict[bytes, str] = {}
        self._lengths_by_bucket: dict[int, frozenset[int]] = {}
        self._is_bucket_used = np.zeros(1 << _BUCKET_BITS, bool)

    def __len__(self) -> int:
        return len(self._kind_by_digest)

    def with_values(self, kind_by_value: Mapping[str, str]) -> "KnownSecrets":
        """Return a set that knows these values too."""
        if not kind_by_value:
            return self
        larger = KnownSecrets()
        larger._kind_by_digest.update(self._kind_by_digest)
        larger._lengths_by_bucket.update(self._lengths_by_bucket)
        for value, kind in kind_by_value.items():
            bucket = int(_buckets(value)[0])
            larger._kind_by_digest[_digest(value)] = kind
            larger._lengths_by_bucket[bucket] = larger._lengths_by_bucket.get(bucket, frozenset()) | {len(value)}
        larger._is_bucket_used[list(larger._lengths_by_bucket)] = True
        return larger

    def find(self, text: str) -> list[Finding]:
        """Return where the known secrets stand in a text, just as `find_values` would if it were given them all."""
        if not self._kind_by_digest:
            return []
        buckets = _buckets(text)
        kind_by_value = {}
        for start in np.flatnonzero(self._is_bucket_used[buckets]).tolist():
            for length in self._lengths_by_bucket[int(buckets[start])]:
                candidate = text[start : start + length]
                kind = self._kind_by_digest.get(_digest(candidate))
                if kind is not None:
                    kind_by_value[candidate] = kind
        return find_values(text, kind_by_value)


def _digest(value: str) -> bytes:
    return hashlib.blake2b(value.encode("utf-8", "surrogatepass"), key=_DIGEST_KEY, digest_size=16).digest()


def _buckets(text: str) -> np.ndarray:
    """Return, for each offset in a text, the bucket of the characters that start there."""
    one_byte_each = text.encode("ascii", "replace") + bytes(_OPENING_CHARACTERS)
    openings = np.ndarray(len(text), dtype=np.uint32, buffer=one_byte_each, strides=(1,))  # they overlap
    return (openings * _BUCKET_MULTIPLIER) >> np.uint32(32 - _BUCKET_BITS)
