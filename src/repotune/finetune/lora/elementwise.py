"""A layer's elementwise work, in fewer passes over memory than autograd would make, and with less of it kept."""

from typing import Any

import torch
from torch.nn import functional

from repotune.core.model import torch_private
from repotune.core.model.native import training as kernel
from repotune.core.model.rotary import rotate


def normalized(state: torch.Tensor, epsilon: float) -> torch.Tensor:
    """RMS norm without its gain."""
    result: torch.Tensor = _Normalized.apply(state, epsilon)
    return result


def gated(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    result: torch.Tensor = (kernel.Gated if kernel.takes(gate) else _TorchGated).apply(gate, up)
    return result


def rotated(heads: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    """[tokens, heads, size], by tables of [tokens, 1, size]."""
    if kernel.takes(heads):
        result: torch.Tensor = kernel.Rotated.apply(heads, cos, sin)
        return result
    return rotate(heads, cos, sin)


class _Normalized(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, state: torch.Tensor, epsilon: float) -> torch.Tensor:
        wide = state.float()
        squares = torch.linalg.vector_norm(wide, dim=-1, keepdim=True).square_()
        scale = squares.div_(state.shape[-1]).add_(epsilon).rsqrt_()
        result: torch.Tensor = (wide * scale).to(state.dtype)
        ctx.save_for_backward(result, scale)
        return result

    @staticmethod
    def backward(ctx: Any, grad_result: torch.Tensor) -> tuple[torch.Tensor, None]:
        result, scale = ctx.saved_tensors
        wide, incoming = result.float(), grad_result.float()
        along = (incoming * wide).mean(-1, keepdim=True)
        return incoming.addcmul(wide, along, value=-1).mul_(scale).to(result.dtype), None


class _TorchGated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(gate, up)
        return functional.silu(gate).mul_(up)

    @staticmethod
    def backward(ctx: Any, grad_result: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        gate, up = ctx.saved_tensors
        return torch_private.silu_backward(grad_result * up, gate), functional.silu(gate).mul_(grad_result)
