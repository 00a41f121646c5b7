"""A base's frozen matrices in 8 bits, which a CPU with VNNI multiplies several times as fast as floats.

Forward, the numbers are those that the engine will serve with. Backward, the gradient and the transposed matrix are
quantised in the same blocks.
"""

from collections.abc import Sequence
from typing import Any

import torch

from repotune.core.config.settings import Precision
from repotune.core.model.config import ModelConfig
from repotune.core.model.native import training as kernel
from repotune.core.model.native.library import BLOCK, can_run, packed, usable_builds


def int8_pays(device: torch.device) -> bool:
    """Without VNNI integers are no faster than floats, and AMX's bfloat16 is faster still."""
    vnni = not {"avx512", "avxvnni"}.isdisjoint(usable_builds())
    return device.type == "cpu" and vnni and not torch.cpu._is_amx_tile_supported()


def trains_in_int8(config: ModelConfig | None, device: torch.device, precision: Precision) -> bool:
    possible = device.type == "cpu" and config is not None and can_run(config) and config.intermediate % BLOCK == 0
    return possible and (precision == "int8" or (precision == "auto" and int8_pays(device)))


class Int8Matrix:
    """[outputs, inputs]. The outputs are padded to whole blocks."""

    def __init__(self, weight: torch.Tensor) -> None:
        self._outputs = len(weight)
        self._ahead, self._back = (packed(kernel.library(), matrix.detach()) for matrix in (weight, weight.T))

    def __len__(self) -> int:
        return self._outputs

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return _product(self._ahead, len(self._back), state, None)

    def backward(self, grad_result: torch.Tensor, total: torch.Tensor | None = None) -> torch.Tensor:
        """The gradient of the input, added to `total` if there is one."""
        return _product(self._back, len(self._ahead), grad_result, total)


def _product(matrix: torch.Tensor, columns: int, state: torch.Tensor, total: torch.Tensor | None) -> torch.Tensor:
    if state.dtype != torch.float32 or state.shape[1:] != (columns,):
        raise TypeError(f"the kernel takes rows of {columns} float32s")
    result = state.new_empty(len(state), len(matrix)) if total is None else total
    kernel.call("product", matrix, len(matrix), columns, state, len(state), result, int(total is not None))
    return result


def quantize_layers(layers: torch.nn.Module) -> None:
    """The float weights under each LoRA layer are let go. From then on only `through` can use those layers."""
    for module in layers.modules():
        if isinstance(linear := getattr(module, "base_layer", None), torch.nn.Linear):
            vars(linear)["int8"] = Int8Matrix(linear.weight)
            linear.weight.data = linear.weight.new_empty(0)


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
