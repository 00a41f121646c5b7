"""Estimates of the memory that LoRA training takes."""

from dataclasses import dataclass
from typing import Literal

_RUNTIME_BYTES = 1 << 30
_WEIGHT_OVERHEAD = 1.15
_FOUR_BIT_BYTES = 0.52  # for each frozen weight, with the scales
_INT8_BYTES = 2.13  # for each frozen weight, with the scales and the transposed copy

Frozen = Literal["float", "4bit", "int8"]


@dataclass(frozen=True)
class Size:
    parameters: float
    layers: int
    hidden: int
    intermediate: int


def activation_bytes(size: Size, tokens: int, float_bytes: int, checkpointing: bool) -> int:
    """Return the memory for the activations of `tokens` that are held at once. The estimate errs on the high side."""
    layer_bytes = tokens * float_bytes * (14 * size.hidden + 4 * size.intermediate)
    if not checkpointing:
        return size.layers * layer_bytes
    layer_input_bytes = tokens * float_bytes * size.hidden
    return 2 * layer_bytes + size.layers * layer_input_bytes


def training_bytes(size: Size, tokens: int, float_bytes: int, checkpointing: bool, frozen: Frozen = "float") -> int:
    """Return the memory for the weights, the activations and the runtime together."""
    weight_bytes = size.parameters * float_bytes * _WEIGHT_OVERHEAD - _quantization_savings(size, float_bytes, frozen)
    return int(weight_bytes) + activation_bytes(size, tokens, float_bytes, checkpointing) + _RUNTIME_BYTES


def _quantization_savings(size: Size, float_bytes: int, frozen: Frozen) -> float:
    """Return the bytes saved. The embeddings and the head stay in floats, and int8 has a copy of the head too."""
    layer_parameters = size.layers * size.hidden * (3 * size.intermediate + 2.3 * size.hidden)
    if frozen == "4bit":
        return layer_parameters * (float_bytes - _FOUR_BIT_BYTES)
    if frozen == "int8":
        return layer_parameters * float_bytes - size.parameters * _INT8_BYTES
    return 0
