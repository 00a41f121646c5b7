"""The optional hidden-state interface. A decoder needs it only if its model is to have a draft head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from repotune.core.model.decoders.protocol import Decoder, Feed
from repotune.errors import ModelError


@dataclass(frozen=True)
class StatesAndLogits:
    states: np.ndarray
    """The states after the final norm: float32 [outputs, hidden]."""
    logits: np.ndarray


@runtime_checkable
class StateDecoder(Protocol):
    @property
    def output_rows(self) -> np.ndarray:
        """The matrix that turns final states into logits: [vocabulary, hidden]."""

    def forward_with_states(self, feeds: Sequence[Feed]) -> list[StatesAndLogits]:
        """Do what `Decoder.forward` does, and also return the states that each feed's logits came from."""


def with_states(decoder: Decoder) -> StateDecoder:
    if not isinstance(decoder, StateDecoder):
        raise ModelError("This model's decoder gives no hidden states, so it cannot have a draft head.")
    return decoder
