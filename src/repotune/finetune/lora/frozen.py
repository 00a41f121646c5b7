"""The frozen layers under LoRA, in floats or in 8 bits."""

from collections.abc import Sequence
from typing import Any

import torch

from repotune.core.train.int8 import Int8Matrix


def quantize_layers(layers: torch.nn.Module) -> None:
    """The float weights under each LoRA layer are let go. From then on only `through` can use those layers."""
    for module in layers.modules():
        if isinstance(linear := getattr(module, "base_layer", None), torch.nn.Linear):
            vars(linear)["int8"] = Int8Matrix(linear.weight)
            linear.weight.data = linear.weight.new_empty(0)


def is_quantized(lora_layer: Any) -> bool:
    return hasattr(lora_layer.base_layer, "int8")


def through(linears: Sequence[Any], state: torch.Tensor) -> list[torch.Tensor]:
    """Frozen layers that read the same input."""
    if not hasattr(linears[0], "int8"):
        return [linear(state) for linear in linears]
    results = _Int8Products.apply(state, [linear.int8 for linear in linears])
    return [result if own.bias is None else result.add_(own.bias) for result, own in zip(results, linears, strict=True)]


class _Int8Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, state: torch.Tensor, matrices: Sequence[Int8Matrix]) -> tuple[torch.Tensor, ...]:
        ctx.matrices = matrices
        return tuple(matrix.forward(state) for matrix in matrices)

    @staticmethod
    def backward(ctx: Any, *grad_results: torch.Tensor) -> tuple[torch.Tensor | None, None]:
        total = None
        for matrix, grad_result in zip(ctx.matrices, grad_results, strict=True):
            total = matrix.backward(grad_result, total)
        return total, None
