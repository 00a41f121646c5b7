"""Choosing one token from logits, and the probabilities of tokens."""

import math
from collections.abc import Sequence

import numpy as np

from repotune.core.config.sections import Sampling
from repotune.core.engine.processors import RepetitionPenalty, process

_USUAL_CANDIDATES = 256  # nearly always enough to reach `top_p`
_MIN_LOG_PROBABILITY = math.log(1e-30)


class Sampler:
    """Each sampled token uses one random number, so a seed gives the same text with drafts as without."""

    def __init__(self, settings: Sampling) -> None:
        self._settings = settings
        self._random = np.random.default_rng(settings.seed)
        self._penalties = [RepetitionPenalty(settings.repetition_penalty)] if settings.repetition_penalty != 1 else []

    def choose(self, logits: np.ndarray, ids: Sequence[int]) -> int:
        logits = process(self._penalties, logits, ids)
        temperature = self._settings.temperature
        if temperature == 0:
            return int(logits.argmax())
        with np.errstate(over="ignore"):
            weights = np.exp((logits - logits.max()).astype(np.float64) / temperature)
        candidates = self._candidates(weights)
        cumulative = weights[candidates].cumsum()
        drawn = self._random.random() * cumulative[-1]
        return int(candidates[cumulative.searchsorted(drawn, "right")])

    def _candidates(self, weights: np.ndarray) -> np.ndarray:
        top_k = self._settings.top_k
        top_p = self._settings.top_p
        if not top_k and top_p == 1:
            return np.arange(len(weights))
        best = _likeliest(weights, top_k or _USUAL_CANDIDATES)
        total = weights[best].sum() if top_k else weights.sum()
        wanted = top_p * total
        if weights[best].sum() < wanted:  # rare, so the whole vocabulary is sorted only then
            best = _likeliest(weights, len(weights))
        count = weights[best].cumsum().searchsorted(wanted) + 1
        return np.sort(best[:count])


def _likeliest(weights: np.ndarray, count: int) -> np.ndarray:
    count = min(count, len(weights))
    best = np.argpartition(-weights, count - 1)[:count]
    return best[np.argsort(-weights[best])]


def log_sum_exp(values: np.ndarray) -> float:
    top = float(values.max())
    if not math.isfinite(top):
        return top
    return top + math.log(np.exp(values - top).sum())


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max()
    logs: np.ndarray = shifted - math.log(np.exp(shifted).sum())
    return logs


def log_total(logs: np.ndarray, tokens: int | np.ndarray) -> float:
    """Return the log-probability of one token, or of any of several, given each token's. It is never infinite."""
    return max(log_sum_exp(np.atleast_1d(logs[tokens])), _MIN_LOG_PROBABILITY)


def log_probability(logits: np.ndarray, tokens: int | np.ndarray) -> float:
    """Return the log-probability that logits give to one token, or to any of several."""
    return log_total(log_softmax(logits), tokens)
