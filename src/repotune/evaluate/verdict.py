"""Paired intervals, and the verdict that follows from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from repotune.evaluate.scoring import Answer

Outcome = Literal["better", "inconclusive", "worse"]

FEWEST_FILES = 5
"""Below this, resampling files says too little, and holes are resampled instead."""

_RESAMPLES = 4000


@dataclass(frozen=True)
class Interval:
    """A difference between two systems on the same holes, with its 95% interval."""

    difference: float
    low: float
    high: float


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    exact_match: Interval
    edit_similarity: Interval


def compare(ours: Sequence[Answer], theirs: Sequence[Answer]) -> Verdict:
    exact, similar = (paired_interval(ours, theirs, score) for score in ("share_exact", "edit_similarity"))
    return Verdict("better" if exact.low > 0 else "worse" if exact.high < 0 else "inconclusive", exact, similar)


def paired_interval(ours: Sequence[Answer], theirs: Sequence[Answer], score: str) -> Interval:
    """A bootstrap over files, since the holes of one file succeed and fail together."""
    gains = [float(getattr(a, score)) - float(getattr(b, score)) for a, b in zip(ours, theirs, strict=True)]
    return bootstrap(gains, [answer.hole.path for answer in ours])


def bootstrap(differences: Sequence[float], groups: Sequence[str]) -> Interval:
    """Of the mean difference. Whole groups are drawn."""
    gains, (files, units) = np.array(differences, float), np.unique(groups, return_inverse=True)
    if len(files) < FEWEST_FILES:
        units = np.arange(len(gains))
    reach = max(1.0, float(np.abs(gains).max()))
    if len(gains) < FEWEST_FILES:
        return Interval(float(gains.mean()), -reach, reach)
    sums, counts = np.bincount(units, gains), np.bincount(units)
    drawn = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.quantile(sums[drawn].sum(1) / counts[drawn].sum(1), [0.025, 0.975])
    mean, widening = float(gains.mean()), _widening(len(sums))
    low, high = np.clip(mean + widening * (np.array([low, high]) - mean), -reach, reach)
    return Interval(mean, float(low), float(high))


def _widening(groups: int) -> float:
    """A bootstrap of few groups is too narrow. This is Bessel's correction, times Student's t over the normal's."""
    freedom = groups - 1
    return math.sqrt(groups / freedom) * (1 + 1.21 / freedom + 1.44 / freedom**2 + 1.3 / freedom**3)
