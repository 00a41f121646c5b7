"""The `Drafter` interface, and how much of a draft is worth checking."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from repotune.core.prompt.context.index import RepoIndex

LONGEST_DRAFT = 15

_MIN_SPEEDUP = 1.03  # a smaller gain is within the error of the estimates
_USUAL_SAVING = 0.4  # of a plain step, by one more guess: it may be wrong, and later steps would have drafts too
_PRIOR_TRIALS = 8
_DECAY = 0.995  # the share of its weight that an observation keeps as each later one arrives
_MAX_SLOWDOWN = 3  # a longer step is a stall elsewhere on the machine, which says little about the next step
_PRIOR_TOKEN_COST = 0.1  # of a plain step, for each extra token, until steps of several widths have been seen
_PRIOR_STRENGTH = np.diag([1e-3, 0.5, 2.0])  # for each of the three costs


@dataclass(frozen=True)
class DraftToken:
    token: int
    kind: Hashable = None
    """Guesses of one kind are taken to be right about equally often, and the engine counts how often."""
    prior: float = 0.5
    rival: "DraftToken | None" = None
    """The guess that this one was preferred to. Its kind is counted too, so that the preference can turn."""


class DraftPlanner:
    """The planner cuts each draft where the expected tokens a second peak, from measured acceptance and step times.

    It fits by least squares: a step's seconds = a plain step + an overhead for any extra tokens + a cost for each.
    """

    def __init__(self) -> None:
        self._counts: dict[Hashable, tuple[float, float]] = {}  # hits and trials, by kind
        self._gram = np.zeros((3, 3))
        self._moments = np.zeros(3)
        self._costs: np.ndarray | None = None

    def cut(self, draft_tokens: list[DraftToken], fed: int) -> list[DraftToken]:
        """Return the start of a draft that is worth checking in a step that has `fed` tokens anyway."""
        if self._costs is None:
            return []
        plain_seconds, overhead_seconds, token_seconds = self._costs
        fixed_seconds = plain_seconds + overhead_seconds if fed == 1 else plain_seconds
        best_count = 0
        # What is not accepted now would be written by later steps, so the gain is set against plain steps.
        best_rate = _MIN_SPEEDUP / plain_seconds
        expected_tokens = 1.0
        chance = 1.0
        for count, drafted in enumerate(draft_tokens, 1):
            chance *= self.acceptance(drafted)
            expected_tokens += chance
            rate = expected_tokens / (fixed_seconds + token_seconds * count)
            if rate > best_rate:
                best_count = count
                best_rate = rate
        return draft_tokens[:best_count]

    def repays(self, chance: float, seconds: float = 0.0) -> bool:
        """Return whether to spend `seconds` on one more guess, behind guesses that are all right with this chance."""
        if self._costs is None or chance == 1:
            return True
        plain_seconds, _, token_seconds = self._costs
        return bool(chance * _USUAL_SAVING * plain_seconds > token_seconds + seconds)

    def acceptance(self, drafted: DraftToken) -> float:
        hits, trials = self._counts.get(drafted.kind, (0.0, 0.0))
        return (hits + drafted.prior * _PRIOR_TRIALS) / (trials + _PRIOR_TRIALS)

    def saw_token(self, drafted: DraftToken, token: int) -> None:
        """Count a guess and its rival against the `token` that the model chose."""
        for guess in (drafted, drafted.rival):
            if guess is None:
                continue
            hits, trials = self._counts.get(guess.kind, (0.0, 0.0))
            hit = 1 if guess.token == token else 0
            self._counts[guess.kind] = (hits * _DECAY + hit, trials * _DECAY + 1)

    def saw_step(self, width: int, seconds: float) -> None:
        features = np.array([1, 1 if width > 1 else 0, width - 1], float)
        if self._costs is not None:
            seconds = min(seconds, _MAX_SLOWDOWN * float(features @ self._costs))
        self._gram = self._gram * _DECAY + np.outer(features, features)
        self._moments = self._moments * _DECAY + features * seconds
        plain_seconds = self._moments[0] / (self._gram[0] @ [1, 0, _PRIOR_TOKEN_COST])
        prior = [plain_seconds, 0, _PRIOR_TOKEN_COST * plain_seconds]
        fitted = np.linalg.solve(self._gram + _PRIOR_STRENGTH, self._moments + _PRIOR_STRENGTH @ prior)
        floor = [0.1 * plain_seconds, 0, 0.01 * plain_seconds]
        self._costs = np.maximum(fitted, floor) + 1e-9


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
    planner: DraftPlanner = field(default_factory=DraftPlanner)
    index: RepoIndex | None = None


class Drafter(Protocol):
    longest: int
    """The most tokens that the drafter may be asked for."""

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        """Guess the next tokens. Guesses change how fast the engine is, never what it writes."""
