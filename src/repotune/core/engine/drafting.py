"""The `Drafter` interface, and how much of a draft is worth checking."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch

LONGEST_DRAFT = 15

_WORTHWHILE = 1.03  # a smaller gain is within the error of the estimates
_USUAL_SAVING = 0.4  # of a plain step, by one more guess: it may be wrong, and later steps would have drafts too
_PRIOR_TRIALS = 8
_MEMORY = 0.995  # how much of its weight an observation keeps as each later one arrives


@dataclass(frozen=True)
class DraftToken:
    token: int
    kind: Hashable = None
    """Guesses of one kind are taken to be right about equally often, and the engine counts how often."""
    prior: float = 0.5
    rival: "DraftToken | None" = None
    """The guess that this one was preferred to. Its kind is counted too, so that the preference can turn."""


@dataclass(frozen=True)
class DraftRequest:
    ids: Sequence[int]
    """The prompt and all that has been written."""
    limit: int
    first: Sequence[int] | None = None
    """The tokens that may come next, while healing constrains them."""
    suffix: Sequence[int] = ()
    path: str = ""
    """The file being edited, which an index must leave out."""
    states: Sequence[torch.Tensor] = ()
    """For a drafter with `reads_states`: the model's final state from which each written token was chosen."""
    planner: "DraftPlanner" = field(default_factory=lambda: DraftPlanner())


class Drafter(Protocol):
    longest: int
    """The most tokens that it may be asked for."""
    reads_states: bool
    """Whether its requests must have the model's final states."""

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        """Guesses at the next tokens. They change how fast the engine is, never what it writes."""


class DraftPlanner:
    """Cuts each draft where the expected tokens a second peak, from measured acceptance and measured step times."""

    def __init__(self) -> None:
        self._counts: dict[Hashable, tuple[float, float]] = {}  # right, tried
        # Least squares for: seconds = one token + a toll for any more + a price for each.
        self._gram, self._moments = np.zeros((3, 3)), np.zeros(3)
        self._costs: np.ndarray | None = None

    def cut(self, draft_tokens: list[DraftToken], fed: int) -> list[DraftToken]:
        """`fed` tokens are in the step anyway."""
        if self._costs is None:
            return []
        one, toll, price = self._costs
        best, best_rate, expected, chance = 0, _WORTHWHILE / one, 1.0, 1.0
        for count, drafted in enumerate(draft_tokens, 1):
            chance *= self.acceptance(drafted)
            expected += chance
            # What is not accepted now would be written by later steps, so the gain is set against plain steps.
            if (rate := expected / (one + toll * (fed == 1) + price * count)) > best_rate:
                best, best_rate = count, rate
        return draft_tokens[:best]

    def repays(self, chance: float, seconds: float = 0.0) -> bool:
        """Whether to spend `seconds` on one more guess, behind guesses that are all right with this chance."""
        if self._costs is None or chance == 1:
            return True
        one, _, price = self._costs
        return bool(chance * _USUAL_SAVING * one > price + seconds)

    def saw_token(self, drafted: DraftToken, token: int) -> None:
        """`token` is what the model chose."""
        for counted in filter(None, (drafted, drafted.rival)):
            hits, trials = self._counts.get(counted.kind, (0.0, 0.0))
            self._counts[counted.kind] = (hits * _MEMORY + (counted.token == token), trials * _MEMORY + 1)

    def saw_step(self, width: int, seconds: float) -> None:
        features = np.array([1, width > 1, width - 1], float)
        if self._costs is not None:  # a stall elsewhere on the machine says little about the next step
            seconds = min(seconds, 3 * float(features @ self._costs))
        self._gram = self._gram * _MEMORY + np.outer(features, features)
        self._moments = self._moments * _MEMORY + features * seconds
        # Until steps of several widths have been seen, an extra token is taken to cost a tenth of a step.
        typical = self._moments[0] / (self._gram[0] @ [1, 0, 0.1])
        pull = np.diag([1e-3, 0.5, 2.0])
        fitted = np.linalg.solve(self._gram + pull, self._moments + pull @ [typical, 0, 0.1 * typical])
        self._costs = np.maximum(fitted, [0.1 * typical, 0, 0.01 * typical]) + 1e-9

    def acceptance(self, drafted: DraftToken) -> float:
        hits, trials = self._counts.get(drafted.kind, (0.0, 0.0))
        return (hits + drafted.prior * _PRIOR_TRIALS) / (trials + _PRIOR_TRIALS)
