"""Every use of a private torch function. They may change in any release, so look here first after an upgrade."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch.utils._pytree import tree_map_only


def cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def cpu_has_amx() -> bool:
    return torch.cpu._is_amx_tile_supported()


@cache
def thread_fork() -> int | None:
    """Return the address of the function that runs another on torch's threads. On Windows there is none."""
    fork = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return ctypes.cast(fork, ctypes.c_void_p).value if fork else None


def can_prepack(weight: torch.Tensor) -> bool:
    if not torch.backends.mkldnn.is_available():  # as on macOS, whose torch then lacks the operators too
        return False
    return weight.is_cpu and weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def prepacked_linear(weight: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    """Return a linear layer whose weight is packed once. oneDNN would otherwise pack it at every step."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, None)
    return lambda state: torch.ops.mkldnn._linear_pointwise(state, packed, None, "none", [], "")


def int8_linear(state: torch.Tensor, integers: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Apply an int8 matrix that has a scale for each row. Both its sizes must be multiples of 32."""
    return torch._weight_int8pack_mm(state.contiguous(), integers, scales)


def softmax_backward(grad_weights: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return torch._softmax_backward_data(grad_weights, weights, -1, weights.dtype)


def silu_backward(grad_result: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    grad_inputs: torch.Tensor = torch.ops.aten.silu_backward(grad_result, inputs)
    return grad_inputs


def add_all(totals: list[torch.Tensor], terms: Sequence[torch.Tensor]) -> None:
    """Add each term to its total in place, all in one call."""
    torch._foreach_add_(totals, list(terms))


def scale_all(tensors: list[torch.Tensor], scale: torch.Tensor) -> Sequence[torch.Tensor]:
    return torch._foreach_mul(tensors, scale)


def map_tensors(function: Callable[[torch.Tensor], torch.Tensor], nested: Any) -> Any:
    """Return the same dicts and lists, with `function` applied to every tensor in them."""
    return tree_map_only(torch.Tensor, function, nested)


def compile_error() -> type[Exception]:
    """Return the class of error that `torch.compile` raises. The import takes a second, so it is done on demand."""
    from torch._dynamo.exc import TorchDynamoException

    return TorchDynamoException
