"""The engine's side of the optional hidden-state interface, which only a draft head and its training data use."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from repotune.core.engine.drafting import DraftRequest, DraftToken


class StateTrace:
    """The model's final state from which each token of one answer was chosen."""

    def __init__(self) -> None:
        self.states: list[np.ndarray] = []

    def add(self, state: np.ndarray, logits: np.ndarray) -> None:
        """Record the state [hidden] of one token. A subclass may also want the logits [vocabulary] that it gave."""
        self.states.append(state)


@runtime_checkable
class StateDrafter(Protocol):
    """A `Drafter` that guesses better from the model's states. It is given them if the decoder is a `StateDecoder`."""

    def draft_from_states(self, request: DraftRequest, states: Sequence[np.ndarray]) -> list[DraftToken]: ...
