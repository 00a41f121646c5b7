"""Frozen matrices in 8 bits, which a CPU multiplies two to four times as fast as floats.

The forward pass uses the same weights that the engine will serve with. The backward pass quantises the gradient and the
transposed matrix in blocks of the same size.
"""

import ctypes

import torch

from repotune.core.config.sections import Precision
from repotune.core.model import torch_private
from repotune.core.model.config import ModelConfig
from repotune.core.model.native import training as kernel
from repotune.core.model.native.library import BLOCK, can_run, usable_builds
from repotune.core.model.native.packing import PackedMatrix, packed
from repotune.core.model.tensors import as_array


def int8_pays(device: torch.device) -> bool:
    """Return whether int8 is the fastest way to train on this device. AMX's bfloat16 is faster still."""
    return device.type == "cpu" and bool(usable_builds()) and not torch_private.cpu_has_amx()


def trains_in_int8(config: ModelConfig | None, device: torch.device, precision: Precision) -> bool:
    if device.type != "cpu" or config is None:
        return False
    if not can_run(config) or config.intermediate % BLOCK != 0:
        return False
    if precision in ("auto", "int4"):
        return int8_pays(device)
    return precision == "int8"


class Int8Matrix:
    """A frozen [outputs, inputs] matrix. Both sizes must be multiples of `BLOCK`."""

    def __init__(self, weight: torch.Tensor) -> None:
        self._matrix = _packed(weight)
        self._transposed = _packed(weight.T)

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return _product(self._matrix, state, None)

    def backward(self, grad_result: torch.Tensor, total: torch.Tensor | None = None) -> torch.Tensor:
        """Return the gradient of the input. If `total` is given, the gradient is added to it in place."""
        return _product(self._transposed, grad_result, total)


class Int8Head:
    """A frozen [vocabulary, hidden] output matrix. Its logits are padded to a multiple of `BLOCK`.

    If `sampled`, the backward pass adds up the rows of the likeliest tokens and of a sample of the others. If not, it
    multiplies by the whole matrix.
    """

    def __init__(self, weight: torch.Tensor, sampled: bool = True) -> None:
        self._matrix = _packed(weight)
        self._transposed = None if sampled else _packed(weight.T)
        self._rows = weight.detach().float()

    def __len__(self) -> int:
        return len(self._rows)

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return _product(self._matrix, state, None)

    def backward(self, grad_logits: torch.Tensor) -> torch.Tensor:
        """Return the gradient of the input. The padding's gradient must be zero, so that it is never sampled."""
        padded_vocabulary = len(self._matrix.blocks)
        if self._transposed is not None:
            return _product(self._transposed, grad_logits, None)
        _check_rows(grad_logits, padded_vocabulary)
        num_tokens = len(grad_logits)
        hidden_size = self._rows.shape[1]
        result = grad_logits.new_empty(num_tokens, hidden_size)
        kernel.call("sampled_product", self._rows, padded_vocabulary, hidden_size, grad_logits, num_tokens, result)
        return result


def _packed(matrix: torch.Tensor) -> PackedMatrix:
    return packed(kernel.library(), as_array(matrix.contiguous()))


def _product(matrix: PackedMatrix, state: torch.Tensor, total: torch.Tensor | None) -> torch.Tensor:
    """Return `state @ matrix.T`, added to `total` in place if that is given."""
    c_matrix = matrix.for_kernel()
    _check_rows(state, c_matrix.columns)
    accumulates = total is not None
    result = state.new_empty(len(state), c_matrix.rows) if total is None else total
    kernel.call("product", ctypes.byref(c_matrix), state, len(state), result, int(accumulates))
    return result


def _check_rows(rows: torch.Tensor, columns: int) -> None:
    if rows.dtype != torch.float32 or rows.shape[1:] != (columns,):
        raise TypeError(f"the kernel takes rows of {columns} float32s")
