"""Giving near-copies one draw, so that they fall on one side of the split whatever its ratio is.

The signatures stay on the disk. Memory holds a few numbers for each document, as it does in training, and no text.
"""

import numpy as np

from repotune.core.corpus.shingles import are_near_copies, bands_of

_PAIRS_AT_ONCE = 1 << 16


def common_draws(draws: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """Return for each document the least draw in its group. A group so trains if any of its members would.

    That keeps on the training side all that the tokenizer has learned from.
    """
    roots = np.arange(len(draws))
    for band in bands_of(signatures).T:
        later, earlier = _neighbours(np.array(band))
        is_open = roots[later] != roots[earlier]
        later = later[is_open]
        earlier = earlier[is_open]
        is_near = np.zeros(len(later), bool)
        for start in range(0, len(later), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            is_near[part] = are_near_copies(signatures[later[part]], signatures[earlier[part]])
        roots = _joined(roots, later[is_near], earlier[is_near])
    least = np.array(draws)
    np.minimum.at(least, roots, draws)
    shared: np.ndarray = least[roots]
    return shared


def _neighbours(band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each document with the last one before it that has the same band."""
    order = band.argsort(kind="stable")
    is_same = band[order[1:]] == band[order[:-1]]
    return order[1:][is_same], order[:-1][is_same]


def _joined(roots: np.ndarray, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each document's group, named by its first member, once the groups of these pairs are joined."""
    while (roots[ones] != roots[others]).any():
        higher = np.maximum(roots[ones], roots[others])
        lower = np.minimum(roots[ones], roots[others])
        np.minimum.at(roots, higher, lower)
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots
