"""Choosing one token from logits."""

from collections.abc import Sequence

import numpy as np

from repotune.core.config.sections import Sampling
from repotune.core.engine.processors import RepetitionPenalty, process

_LIKELY_ENOUGH = 256


class Sampler:
    """Each sampled token uses one random number, so a seed gives the same text with drafts as without."""

    def __init__(self, settings: Sampling) -> None:
        self._settings, self._random = settings, np.random.default_rng(settings.seed)
        self._penalties = [RepetitionPenalty(settings.repetition_penalty)] if settings.repetition_penalty != 1 else []

    def choose(self, logits: np.ndarray, ids: Sequence[int]) -> int:
        settings, logits = self._settings, process(self._penalties, logits, ids)
        if settings.temperature == 0:
            return int(logits.argmax())
        with np.errstate(over="ignore"):
            weights = np.exp((logits - logits.max()).astype(np.float64) / settings.temperature)
        candidates = self._candidates(weights)
        cumulative = weights[candidates].cumsum()
        return int(candidates[cumulative.searchsorted(self._random.random() * cumulative[-1], "right")])

    def _candidates(self, weights: np.ndarray) -> np.ndarray:
        top_k, top_p = self._settings.top_k, self._settings.top_p
        if not top_k and top_p == 1:
            return np.arange(len(weights))
        best = _likeliest(weights, top_k or _LIKELY_ENOUGH)
        wanted = top_p * (weights[best].sum() if top_k else weights.sum())
        if weights[best].sum() < wanted:  # rare, so the whole vocabulary is sorted only then
            best = _likeliest(weights, len(weights))
        return np.sort(best[: weights[best].cumsum().searchsorted(wanted) + 1])


def _likeliest(weights: np.ndarray, count: int) -> np.ndarray:
    count = min(count, len(weights))
    best = np.argpartition(-weights, count - 1)[:count]
    return best[np.argsort(-weights[best])]


def log_probability(logits: np.ndarray, tokens: int | np.ndarray) -> float:
    """Of one token, or of any of several."""
    weights = np.exp(logits - logits.max())
    return float(np.log(max(weights[tokens].sum() / weights.sum(), 1e-30)))
