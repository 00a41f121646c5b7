"""A text as hashes of its four-word runs, by which near-copies are found where the texts cannot all be held.

Model folders store these signatures, so the hashes are fixed here and not left to a library's version.
"""

import hashlib
import re
import zlib

import numpy as np

SIGNATURE_LENGTH = 128
SIGNATURE_DTYPE = np.dtype("<u2")
NEAR_COPY_SIMILARITY = 0.5
"""The share of their runs that two texts have in common, from which one gives the other away."""

_SHINGLE_WORDS = 4
_MIN_CODE_WORDS = 8  # with fewer outside its comments, the comments are the text
_SHINGLES_AT_ONCE = 4096
_WORD = re.compile(rb"[\w\x80-\xff]+")
_COMMENT_LINE = re.compile(rb"^[ \t]*(?:#|//|/\*|\*|--|<!--).*", re.MULTILINE)
_WORD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"shingles").digest(8 * SIGNATURE_LENGTH), "<u8") | np.uint64(1)


def shingles_of(text: str) -> np.ndarray:
    """Return the distinct hashes, sorted. Comment lines, spacing and punctuation do not count."""
    data = text.encode()
    words = _WORD.findall(_COMMENT_LINE.sub(b"", data))
    if len(words) < _MIN_CODE_WORDS:
        words = _WORD.findall(data) or [data]
    word_hashes = np.fromiter(map(zlib.crc32, words), np.uint64, len(words))
    width = min(_SHINGLE_WORDS, len(words))
    hashes = np.zeros(len(words) - width + 1, np.uint64)
    for offset in range(width):
        hashes = (hashes + word_hashes[offset : offset + len(hashes)]) * _WORD_MULTIPLIER
    return np.unique(hashes)


def signature_of(text: str) -> np.ndarray:
    """Return a MinHash: two texts agree in about the share of its places that they have of their runs in common."""
    shingles = shingles_of(text)
    least = np.full(SIGNATURE_LENGTH, np.iinfo(np.uint64).max, np.uint64)
    for start in range(0, len(shingles), _SHINGLES_AT_ONCE):
        permuted = shingles[start : start + _SHINGLES_AT_ONCE, None] * _MULTIPLIERS  # [shingles, SIGNATURE_LENGTH]
        least = np.minimum(least, permuted.min(0))
    return (least >> np.uint64(16)).astype(SIGNATURE_DTYPE)  # the highest bits of a minimum are mostly zeros


def bands_of(signatures: np.ndarray) -> np.ndarray:
    """View each four places as one number. Near-copies nearly always have one such band in common, and others not."""
    return signatures.view("<u8")


def are_near_copies(signatures: np.ndarray, others: np.ndarray) -> np.ndarray:
    similar: np.ndarray = (signatures == others).mean(-1) >= NEAR_COPY_SIMILARITY
    return similar
