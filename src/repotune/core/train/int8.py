"""A frozen matrix in 8 bits, which a CPU with VNNI multiplies several times as fast as floats.

Forward, the numbers are those that the engine will serve with. Backward, the gradient and the transposed matrix are
quantised in the same blocks.
"""

import torch

from repotune.core.config.sections import Precision
from repotune.core.model import torch_private
from repotune.core.model.config import ModelConfig
from repotune.core.model.native import training as kernel
from repotune.core.model.native.library import BLOCK, can_run, packed, usable_builds


def int8_pays(device: torch.device) -> bool:
    """Without VNNI integers are no faster than floats, and AMX's bfloat16 is faster still."""
    vnni = not {"avx512", "avxvnni"}.isdisjoint(usable_builds())
    return device.type == "cpu" and vnni and not torch_private.cpu_has_amx()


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
