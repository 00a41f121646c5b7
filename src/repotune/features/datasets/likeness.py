"""Which of a few held-out texts another text would give away."""

from collections.abc import Sequence

import numpy as np

from repotune.core.corpus.shingles import NEAR_COPY_SIMILARITY, shingles_of

_COPY_SIMILARITY = 0.85
_MIN_OVERLAP_SHINGLES = 16  # fewer are an idiom, and not a part of the same file
_MIN_TEMPLATE_TEXTS = 4
_NO_SHINGLES = np.zeros(0, np.uint64)


def template_of(texts: Sequence[str]) -> list[int]:
    """Return the shingles that most of the texts have, such as those of an instruction or a licence."""
    shingles, counts = np.unique(np.concatenate([_NO_SHINGLES, *map(shingles_of, texts)]), return_counts=True)
    template: list[int] = shingles[counts >= max(_MIN_TEMPLATE_TEXTS, len(texts) // 2 + 1)].tolist()
    return template


class Likeness:
    def __init__(self, texts: Sequence[str], template: Sequence[int]) -> None:
        self._template = np.array(template, np.uint64)
        by_text = [shingles_of(text) for text in texts]
        self._sizes = np.array([len(shingles) for shingles in by_text], int)
        self._own_sizes = np.array([len(self._without_template(shingles)) for shingles in by_text], int)
        shingles = np.concatenate([_NO_SHINGLES, *by_text])
        order = shingles.argsort()
        self._shingles = shingles[order]
        self._owners = np.repeat(np.arange(len(texts)), self._sizes)[order]

    def alike(self, text: str) -> np.ndarray:
        """Return a mask over the texts. One is alike if it is a near-copy, or if half of the shorter one is shared.

        The template counts only where there is hardly anything else.
        """
        shingles = shingles_of(text)
        own = self._without_template(shingles)
        shared = self._count_shared(shingles)
        own_shared = self._count_shared(own)
        is_copy = shared >= _COPY_SIMILARITY * (len(shingles) + self._sizes - shared)
        is_near_copy = own_shared >= NEAR_COPY_SIMILARITY * np.maximum(1, len(own) + self._own_sizes - own_shared)
        half_of_shorter = np.minimum(len(own), self._own_sizes) / 2
        overlaps = own_shared >= np.maximum(_MIN_OVERLAP_SHINGLES, half_of_shorter)
        mask: np.ndarray = is_copy | is_near_copy | overlaps
        return mask

    def _without_template(self, shingles: np.ndarray) -> np.ndarray:
        return shingles[~np.isin(shingles, self._template)]

    def _count_shared(self, shingles: np.ndarray) -> np.ndarray:
        """Return, for each text, how many of these shingles it has."""
        starts = self._shingles.searchsorted(shingles, "left")
        counts = self._shingles.searchsorted(shingles, "right") - starts
        # These are the ranges from each start, end to end.
        places = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        return np.bincount(self._owners[places], minlength=len(self._sizes))
