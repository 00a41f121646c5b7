"""`train.c` and `attention.c` as torch functions. It is optional, and each has a slower twin in plain torch."""

import ctypes
from ctypes import c_int32, c_int64, c_void_p
from typing import Any, NamedTuple

import torch

from repotune.core.model.native.library import BLOCK, usable_builds

_MOST_ESTIMATED = 0.35  # of a layer's attention. Where more of it is spread thinly, a sample is too noisy


class Tree(NamedTuple):
    """Blocks of queries, end to end. Each has a list of keys, of which a query has `seen` the first so many."""

    query_starts: torch.Tensor
    key_starts: torch.Tensor
    keys: torch.Tensor
    seen: torch.Tensor


class _CTree(ctypes.Structure):
    _fields_ = [
        *((name, c_int32) for name in ("heads", "kv_heads", "size", "blocks", "most_keys")),
        *((name, c_void_p) for name in ("query", "memory", *Tree._fields)),
    ]


def library() -> ctypes.CDLL:
    return next(iter(usable_builds().values()))


def takes(tensor: torch.Tensor) -> bool:
    fits = tensor.device.type == "cpu" and tensor.dtype == torch.float32 and tensor.shape[-1] % BLOCK == 0
    return fits and bool(usable_builds())


def call(name: str, *arguments: Any) -> None:
    """Tensors go by their addresses. What is written to must be contiguous already."""
    held = [argument.contiguous() if isinstance(argument, torch.Tensor) else argument for argument in arguments]
    plain = (c_void_p(argument.data_ptr()) if isinstance(argument, torch.Tensor) else argument for argument in held)
    if getattr(library(), f"kernel_{name}")(*plain, torch.get_num_threads()):
        raise torch.OutOfMemoryError


def cross_entropy(logits: torch.Tensor, targets: torch.Tensor, used: int) -> torch.Tensor:
    """Each row's loss. The logits become its gradient."""
    if not 0 <= targets.min() <= targets.max() < used:
        raise IndexError("a target lies outside the vocabulary")
    losses = logits.new_empty(len(logits))
    call("cross_entropy", logits, len(logits), used, logits.shape[1], targets.long(), losses)
    return losses


def attend(query: torch.Tensor, memory: torch.Tensor, tree: Tree, sampled: bool = False) -> torch.Tensor:
    """If `sampled`, the result is as exact, but its gradient may be estimated from a few keys of each query."""
    if len(tree.seen) != len(query) or tree.keys.max() >= len(memory):
        raise IndexError("the blocks are those of another pack")
    sampled = sampled and torch.is_grad_enabled()
    attended: torch.Tensor = _Attention.apply(query.contiguous(), memory.contiguous(), tree, sampled)
    return attended.flatten(1)


class _Attention(torch.autograd.Function):
    """The weights never leave the processor's cache. The backward pass has a sample, or works them out again."""

    @staticmethod
    def forward(ctx: Any, query: torch.Tensor, memory: torch.Tensor, tree: Tree, sampled: bool) -> torch.Tensor:
        samples = query.new_empty(*query.shape[:2], library().kernel_sample_floats()) if sampled else None
        ctx.tree, attended = tree, torch.empty_like(query)
        call("attend", _described(query, memory, tree), None, attended, None, samples)
        peaked = samples is not None and samples[..., 0].mean() < _MOST_ESTIMATED
        ctx.save_for_backward(query, memory, samples if peaked else None)
        return attended

    @staticmethod
    def backward(ctx: Any, grad_attended: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        query, memory, samples = ctx.saved_tensors
        tree, grad_query, grad_memory = (
            _described(query, memory, ctx.tree),
            torch.zeros_like(query),
            torch.zeros_like(memory),
        )
        if samples is None:
            call("attend", tree, grad_attended, grad_query, grad_memory, None)
        else:
            call("attend_sampled", tree, samples, grad_attended, grad_query, grad_memory)
        return grad_query, grad_memory, None, None


def _described(query: torch.Tensor, memory: torch.Tensor, tree: Tree) -> Any:
    sizes = (query.shape[1], *memory.shape[2:], len(tree.key_starts) - 1, int(tree.seen.max()))
    return ctypes.byref(_CTree(*sizes, *(tensor.data_ptr() for tensor in (query, memory, *tree))))


class Gated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(gate, up)
        call("gate", gate, up, c_int64(gate.numel()), result := gate.new_empty(gate.shape))
        return result

    @staticmethod
    def backward(ctx: Any, grad_result: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        gate, up = ctx.saved_tensors
        grad_gate, grad_up = gate.new_empty(gate.shape), gate.new_empty(gate.shape)
        call("gate_back", gate, up, c_int64(gate.numel()), grad_result, grad_gate, grad_up)
        return grad_gate, grad_up


class Rotated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, heads: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        ctx.angles = cos, sin
        call("rotate", heads, *heads.shape, cos, sin, 1, result := heads.new_empty(heads.shape))
        return result

    @staticmethod
    def backward(ctx: Any, grad_result: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        call(
            "rotate",
            grad_result,
            *grad_result.shape,
            *ctx.angles,
            -1,
            heads := grad_result.new_empty(grad_result.shape),
        )
        return heads, None, None
