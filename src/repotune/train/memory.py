"""Estimates of the memory that LoRA training takes."""

from dataclasses import dataclass

_RUNTIME_BYTES = 1 << 30


@dataclass(frozen=True)
class Size:
    parameters: float
    layers: int
    hidden: int
    intermediate: int
    heads: int


def activation_bytes(size: Size, tokens: int, context: int, width: int, on_cpu: bool, checkpointing: bool) -> int:
    """For a pack of `tokens` that each see about `context`, at `width` bytes a number."""
    attention = size.heads * context if on_cpu else 0  # the CPU path keeps its attention weights
    per_layer = tokens * width * (14 * size.hidden + 4 * size.intermediate + attention)
    return 2 * per_layer + size.layers * tokens * width * size.hidden if checkpointing else size.layers * per_layer


def training_bytes(size: Size, tokens: int, context: int, width: int, on_cpu: bool, checkpointing: bool) -> int:
    activations = activation_bytes(size, tokens, context, width, on_cpu, checkpointing)
    return int(size.parameters * width * 1.15) + activations + _RUNTIME_BYTES
