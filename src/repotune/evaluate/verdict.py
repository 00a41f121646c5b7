"""This module computes paired intervals, and the verdict that follows from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from repotune.evaluate.scoring import Answer

Outcome = Literal["better", "inconclusive", "worse"]

FEWEST_FILES = 5
"""With fewer files than this, resampling files says too little, so holes are resampled instead."""

_RESAMPLES = 4000
_INTERVAL_QUANTILES = (0.025, 0.975)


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
    exact_match = paired_interval(ours, theirs, "share_exact")
    edit_similarity = paired_interval(ours, theirs, "edit_similarity")
    return Verdict(_outcome_of(exact_match), exact_match, edit_similarity)


def _outcome_of(interval: Interval) -> Outcome:
    if interval.low > 0:
        return "better"
    if interval.high < 0:
        return "worse"
    return "inconclusive"


def paired_interval(ours: Sequence[Answer], theirs: Sequence[Answer], score: str) -> Interval:
    """Return our mean gain in a score. Commits or files are resampled, since the holes of one fare alike."""
    gains = []
    for our_answer, their_answer in zip(ours, theirs, strict=True):
        gains.append(float(getattr(our_answer, score)) - float(getattr(their_answer, score)))
    return bootstrap(gains, [answer.hole.commit or answer.hole.path for answer in ours])


def bootstrap(differences: Sequence[float], groups: Sequence[str]) -> Interval:
    """Return the mean difference with its interval, from resampling whole groups. Each difference names its group."""
    gains = np.array(differences, float)
    bound = max(1.0, float(np.abs(gains).max()))
    mean = float(gains.mean())
    if len(gains) < FEWEST_FILES:
        return Interval(mean, -bound, bound)

    group_names, group_numbers = np.unique(groups, return_inverse=True)
    if len(group_names) < FEWEST_FILES:
        group_numbers = np.arange(len(gains))
    group_sums = np.bincount(group_numbers, gains)
    group_sizes = np.bincount(group_numbers)
    num_groups = len(group_sums)

    drawn = np.random.default_rng(0).integers(num_groups, size=(_RESAMPLES, num_groups))
    resampled_means = group_sums[drawn].sum(1) / group_sizes[drawn].sum(1)  # [resamples]
    ends = np.quantile(resampled_means, _INTERVAL_QUANTILES)
    widened_ends = mean + _widening(num_groups) * (ends - mean)
    low, high = np.clip(widened_ends, -bound, bound)
    return Interval(mean, float(low), float(high))


def _widening(num_groups: int) -> float:
    """Return the factor by which a bootstrap's interval is too narrow, which matters when there are few groups."""
    degrees_of_freedom = num_groups - 1
    bessel_correction = math.sqrt(num_groups / degrees_of_freedom)
    # This approximates the 97.5% quantile of Student's t, divided by that of the normal distribution.
    t_over_normal = 1 + 1.21 / degrees_of_freedom + 1.44 / degrees_of_freedom**2 + 1.3 / degrees_of_freedom**3
    return bessel_correction * t_over_normal
