"""Logits processors: what changes the model's prediction before a token is chosen from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol

import numpy as np

from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.healing import fitting_tokens
from repotune.core.prompt.tokenizer import Tokenizer


class LogitsProcessor(Protocol):
    def __call__(self, logits: np.ndarray, ids: Sequence[int]) -> np.ndarray:
        """Return the logits for the token after `ids`, changed in a copy.

        They must follow from the arguments alone, so that a drafted answer equals an undrafted one.
        """


class TokenHealing:
    """Healing has the model write again the typed text that the prompt leaves out, before anything else."""

    def __init__(self, tokenizer: Tokenizer, prompt: Prompt) -> None:
        self._tokenizer = tokenizer
        self._typed = prompt.typed
        self._answer_start = len(prompt.ids)
        self._fitting_tokens = cache(partial(fitting_tokens, tokenizer))

    def pending(self, ids: Sequence[int]) -> bytes:
        """Return the typed text that is still to be written after `ids`."""
        written = self._tokenizer.to_bytes(ids[self._answer_start : self._answer_start + len(self._typed)])
        return self._typed[len(written) :]

    def allowed(self, ids: Sequence[int]) -> list[int] | None:
        """Return the tokens that may follow `ids`, or None if any may."""
        pending = self.pending(ids)
        if not pending:
            return None
        return self._fitting_tokens(pending) or None

    def __call__(self, logits: np.ndarray, ids: Sequence[int]) -> np.ndarray:
        return constrained(logits, self.allowed(ids))


@dataclass(frozen=True)
class RepetitionPenalty:
    penalty: float

    def __call__(self, logits: np.ndarray, ids: Sequence[int]) -> np.ndarray:
        logits = logits.copy()
        repeated = np.unique(ids)
        logits[repeated] *= np.where(logits[repeated] > 0, 1 / self.penalty, self.penalty)
        return logits


def process(chain: Iterable[LogitsProcessor], logits: np.ndarray, ids: Sequence[int]) -> np.ndarray:
    for processor in chain:
        logits = processor(logits, ids)
    return logits


def constrained(logits: np.ndarray, allowed: list[int] | None) -> np.ndarray:
    if allowed is None:
        return logits
    masked = np.full_like(logits, -np.inf)
    masked[allowed] = logits[allowed]
    return masked
