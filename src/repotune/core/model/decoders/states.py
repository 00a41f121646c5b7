"""The optional hidden-state interface. A decoder needs it only if its model is to have a draft head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import torch

from repotune.core.model.decoders.protocol import Decoder, Feed
from repotune.errors import ModelError


@dataclass(frozen=True)
class StatesAndLogits:
    states: torch.Tensor
    """The states after the final norm: float32 [outputs, hidden], on the CPU."""
    logits: torch.Tensor

    @classmethod
    def of(cls, states: torch.Tensor, logits: torch.Tensor) -> "StatesAndLogits":
        """Copy the states, which may lie on any device and in a buffer that the next step writes over."""
        return cls(states.to("cpu", torch.float32, copy=True), logits)


@runtime_checkable
class StateDecoder(Protocol):
    output_rows: torch.Tensor
    """The matrix that turns final states into logits: [vocabulary, hidden]."""

    def forward_with_states(self, feeds: Sequence[Feed]) -> list[StatesAndLogits]:
        """Do what `Decoder.forward` does, and also return the states that each feed's logits came from."""


def with_states(decoder: Decoder) -> StateDecoder:
    if not isinstance(decoder, StateDecoder):
        raise ModelError("This model's decoder gives no hidden states, so it cannot have a draft head.")
    return decoder
