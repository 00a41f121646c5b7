"""The frozen layers under LoRA, in floats or in 8 bits."""

from collections.abc import Sequence
from typing import Any

import torch

from repotune.core.train.int8 import Int8Matrix


def quantize_layers(layers: torch.nn.Module) -> None:
    """Replace the float weights under each LoRA layer with 8-bit ones, which only `frozen_outputs` can use."""
    for module in layers.modules():
        linear = getattr(module, "base_layer", None)
        if isinstance(linear, torch.nn.Linear):
            vars(linear)["int8"] = Int8Matrix(linear.weight)
            linear.weight.data = linear.weight.new_empty(0)


def frozen_outputs(linears: Sequence[Any], state: torch.Tensor) -> list[torch.Tensor]:
    """Return the outputs of frozen layers that read the same input."""
    if not hasattr(linears[0], "int8"):
        return [linear(state) for linear in linears]
    outputs = list(_Int8Products.apply(state, [linear.int8 for linear in linears]))
    for output, linear in zip(outputs, linears, strict=True):
        if linear.bias is not None:
            output.add_(linear.bias)
    return outputs


class _Int8Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, state: torch.Tensor, matrices: Sequence[Int8Matrix]) -> tuple[torch.Tensor, ...]:
        ctx.matrices = matrices
        return tuple(matrix.forward(state) for matrix in matrices)

    @staticmethod
    def backward(ctx: Any, *grad_results: torch.Tensor) -> tuple[torch.Tensor | None, None]:
        grad_state = None
        for matrix, grad_result in zip(ctx.matrices, grad_results, strict=True):
            grad_state = matrix.backward(grad_result, grad_state)
        return grad_state, None
