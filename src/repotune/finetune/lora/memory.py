"""Estimates of the memory that LoRA training takes."""

from dataclasses import dataclass
from typing import Literal

_RUNTIME_BYTES = 1 << 30
_FOUR_BIT_BYTES, _INT8_BYTES = 0.52, 2.13  # of a frozen weight, with the scales; in int8 it is held transposed too

Frozen = Literal["float", "4bit", "int8"]


@dataclass(frozen=True)
class Size:
    parameters: float
    layers: int
    hidden: int
    intermediate: int


def activation_bytes(size: Size, tokens: int, width: int, checkpointing: bool) -> int:
    """For `tokens` that are held at once, at `width` bytes a number. It errs on the high side."""
    per_layer = tokens * width * (14 * size.hidden + 4 * size.intermediate)
    return 2 * per_layer + size.layers * tokens * width * size.hidden if checkpointing else size.layers * per_layer


def training_bytes(size: Size, tokens: int, width: int, checkpointing: bool, frozen: Frozen = "float") -> int:
    in_layers = size.layers * size.hidden * (3 * size.intermediate + 2.3 * size.hidden)
    saved = {  # the embeddings and the head stay in floats, and int8 has a copy of the head too
        "float": 0,
        "4bit": in_layers * (width - _FOUR_BIT_BYTES),
        "int8": in_layers * width - size.parameters * _INT8_BYTES,
    }[frozen]
    activations = activation_bytes(size, tokens, width, checkpointing)
    return int(size.parameters * width * 1.15 - saved) + activations + _RUNTIME_BYTES
