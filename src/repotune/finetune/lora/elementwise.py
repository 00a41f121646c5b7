"""A layer's elementwise work, in fewer passes over memory than autograd would make, and with less of it kept."""

from typing import Any

import torch
from torch.nn import functional

from repotune.core.model import torch_private
from repotune.core.model.native import training as kernel
from repotune.core.model.rotary import rotate


def normalized(state: torch.Tensor, epsilon: float) -> torch.Tensor:
    """Return the RMS norm of `state`, without a gain."""
    result: torch.Tensor = _Normalized.apply(state, epsilon)
    return result


def gated(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    """Return `silu(gate) * up`."""
    function = kernel.Gated if kernel.takes(gate) else _TorchGated
    result: torch.Tensor = function.apply(gate, up)
    return result


def rotated(heads: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    """Apply the rotary embedding to [tokens, heads, head_size]. The tables are [tokens, 1, head_size]."""
    if kernel.takes(heads):
        result: torch.Tensor = kernel.Rotated.apply(heads, cos, sin)
        return result
    return rotate(heads, cos, sin)


class _Normalized(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, state: torch.Tensor, epsilon: float) -> torch.Tensor:
        float_state = state.float()
        squared_norm = torch.linalg.vector_norm(float_state, dim=-1, keepdim=True).square_()
        scale = squared_norm.div_(state.shape[-1]).add_(epsilon).rsqrt_()
        result: torch.Tensor = (float_state * scale).to(state.dtype)
        ctx.save_for_backward(result, scale)
        return result

    @staticmethod
    def backward(ctx: Any, grad_result: torch.Tensor) -> tuple[torch.Tensor, None]:
        result, scale = ctx.saved_tensors
        float_result = result.float()
        float_grad = grad_result.float()
        # The norm cancels the part of the gradient that lies along the result.
        projection = (float_grad * float_result).mean(-1, keepdim=True)
        grad_state = float_grad.addcmul(float_result, projection, value=-1).mul_(scale)
        return grad_state.to(result.dtype), None


class _TorchGated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(gate, up)
        return functional.silu(gate).mul_(up)

    @staticmethod
    def backward(ctx: Any, grad_result: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        gate, up = ctx.saved_tensors
        grad_gate = torch_private.silu_backward(grad_result * up, gate)
        grad_up = functional.silu(gate).mul_(grad_result)
        return grad_gate, grad_up
