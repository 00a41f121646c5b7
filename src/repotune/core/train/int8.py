"""A frozen matrix in 8 bits, which a CPU multiplies two to four times as fast as floats.

Forward, the weights are those that the engine will serve with. Backward, the gradient and the transposed matrix are
quantised in the same blocks.
"""

import torch

from repotune.core.config.sections import Precision
from repotune.core.model import torch_private
from repotune.core.model.config import ModelConfig
from repotune.core.model.native import training as kernel
from repotune.core.model.native.library import BLOCK, can_run, is_threaded, packed


def int8_pays(device: torch.device) -> bool:
    """AMX's bfloat16 is faster still, and so is torch on all cores against a kernel on one."""
    return device.type == "cpu" and is_threaded() and not torch_private.cpu_has_amx()


def trains_in_int8(config: ModelConfig | None, device: torch.device, precision: Precision) -> bool:
    possible = device.type == "cpu" and config is not None and can_run(config) and config.intermediate % BLOCK == 0
    return possible and (precision == "int8" or (precision == "auto" and int8_pays(device)))


class Int8Matrix:
    """[outputs, inputs], both in whole blocks."""

    def __init__(self, weight: torch.Tensor) -> None:
        self._ahead, self._back = _packed(weight), _packed(weight.T)

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return _product(self._ahead, len(self._back), state, None)

    def backward(self, grad_result: torch.Tensor, total: torch.Tensor | None = None) -> torch.Tensor:
        """The gradient of the input, added to `total` if there is one."""
        return _product(self._back, len(self._ahead), grad_result, total)


class Int8Head:
    """[vocabulary, hidden]. Backward it adds up a sample of the likeliest tokens' rows, and not all of them."""

    def __init__(self, weight: torch.Tensor) -> None:
        self._ahead, self._rows = _packed(weight), weight.detach().float()

    def __len__(self) -> int:
        return len(self._rows)

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return _product(self._ahead, self._rows.shape[1], state, None)

    def backward(self, grad_logits: torch.Tensor) -> torch.Tensor:
        """The gradient of the padding must be zero, which is never drawn."""
        width, hidden = len(self._ahead), self._rows.shape[1]
        _check_rows(grad_logits, width)
        result = grad_logits.new_empty(len(grad_logits), hidden)
        kernel.call("sampled_product", self._rows, width, hidden, grad_logits, len(grad_logits), result)
        return result


def _packed(matrix: torch.Tensor) -> torch.Tensor:
    return packed(kernel.library(), matrix.detach())


def _product(matrix: torch.Tensor, columns: int, state: torch.Tensor, total: torch.Tensor | None) -> torch.Tensor:
    _check_rows(state, columns)
    result = state.new_empty(len(state), len(matrix)) if total is None else total
    kernel.call("product", matrix, len(matrix), columns, state, len(state), result, int(total is not None))
    return result


def _check_rows(rows: torch.Tensor, columns: int) -> None:
    if rows.dtype != torch.float32 or rows.shape[1:] != (columns,):
        raise TypeError(f"the kernel takes rows of {columns} float32s")
