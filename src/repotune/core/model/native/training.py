"""`train.c` and `attention.c` as torch functions. The kernel is optional, so each has a slower twin in plain torch."""

import ctypes
from ctypes import c_int32, c_int64, c_void_p
from typing import Any, NamedTuple

import torch

from repotune.core.model import torch_private
from repotune.core.model.native.library import BLOCK, Team, fastest_build, usable_builds

# A layer's gradient is sampled only if less than this share of its attention lies in small weights. Where attention is
# spread more thinly, a sample is too noisy.
_MAX_SMALL_SHARE = 0.35
_ROTATE_FORWARD = 1
_ROTATE_BACK = -1


class Tree(NamedTuple):
    """Blocks of queries, end to end. Each block has a list of keys, of which each query sees the first few."""

    query_starts: torch.Tensor
    """The index of each block's first query, followed by the number of queries."""
    key_starts: torch.Tensor
    """The index in `keys` of each block's first key, followed by the length of `keys`."""
    keys: torch.Tensor
    seen: torch.Tensor
    """For each query, the number of its block's keys that it sees."""


class _CTree(ctypes.Structure):
    """The `Tree` of attention.c."""

    _fields_ = (
        ("heads", c_int32),
        ("kv_heads", c_int32),
        ("size", c_int32),
        ("blocks", c_int32),
        ("most_keys", c_int32),
        ("query", c_void_p),
        ("memory", c_void_p),
        ("query_starts", c_void_p),
        ("key_starts", c_void_p),
        ("keys", c_void_p),
        ("seen", c_void_p),
    )


def library() -> ctypes.CDLL:
    """Return the fastest build that this processor can run."""
    return usable_builds()[fastest_build()]


def takes(tensor: torch.Tensor) -> bool:
    """Return whether there is a kernel, and the tensor has the device, type and row length that it needs."""
    fits = tensor.device.type == "cpu" and tensor.dtype == torch.float32 and tensor.shape[-1] % BLOCK == 0
    return fits and bool(usable_builds())


def call(name: str, *arguments: Any) -> None:
    """Call `kernel_<name>` with each tensor's address. A tensor that the kernel writes to must be contiguous."""
    # This list keeps the contiguous copies alive during the call.
    contiguous = [value.contiguous() if isinstance(value, torch.Tensor) else value for value in arguments]
    c_arguments = [c_void_p(value.data_ptr()) if isinstance(value, torch.Tensor) else value for value in contiguous]
    # torch's threads spin for a while after each operation, and would take the cores from the kernel's own.
    team = Team(torch.get_num_threads(), torch_private.thread_fork())
    failed = getattr(library(), f"kernel_{name}")(*c_arguments, ctypes.byref(team))
    if failed:
        raise torch.OutOfMemoryError


def cross_entropy(logits: torch.Tensor, targets: torch.Tensor, vocabulary_size: int) -> torch.Tensor:
    """Return each row's loss, and overwrite the logits with its gradient. Columns beyond the vocabulary are padding."""
    if not 0 <= targets.min() <= targets.max() < vocabulary_size:
        raise IndexError("a target lies outside the vocabulary")
    losses = logits.new_empty(len(logits))
    call("cross_entropy", logits, len(logits), vocabulary_size, logits.shape[1], targets.long(), losses)
    return losses


def attend(query: torch.Tensor, memory: torch.Tensor, tree: Tree, sampled: bool = False) -> torch.Tensor:
    """Return the attended values, [queries, heads * head_size].

    If `sampled`, the values are still exact, but their gradient may be estimated from a few keys of each query.
    """
    if len(tree.seen) != len(query) or tree.keys.max() >= len(memory):
        raise IndexError("the blocks are those of another pack")
    sampled = sampled and torch.is_grad_enabled()
    attended: torch.Tensor = _Attention.apply(query.contiguous(), memory.contiguous(), tree, sampled)
    return attended.flatten(1)


class _Attention(torch.autograd.Function):
    """Attention whose weights never leave the processor's cache.

    The backward pass uses a sample of the weights that the forward pass drew, or else works them all out again.
    """

    @staticmethod
    def forward(ctx: Any, query: torch.Tensor, memory: torch.Tensor, tree: Tree, sampled: bool) -> torch.Tensor:
        samples = None
        if sampled:
            samples = query.new_empty(*query.shape[:2], library().kernel_sample_floats())  # [queries, heads, Sample]
        attended = torch.empty_like(query)
        call("attend", _c_tree(query, memory, tree), None, attended, None, samples)
        if samples is not None and not _is_peaked(samples):
            samples = None
        ctx.tree = tree
        ctx.save_for_backward(query, memory, samples)
        return attended

    @staticmethod
    def backward(ctx: Any, grad_attended: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        query, memory, samples = ctx.saved_tensors
        tree = _c_tree(query, memory, ctx.tree)
        grad_query = torch.zeros_like(query)
        grad_memory = torch.zeros_like(memory)
        if samples is None:
            call("attend", tree, grad_attended, grad_query, grad_memory, None)
        else:
            call("attend_sampled", tree, samples, grad_attended, grad_query, grad_memory)
        return grad_query, grad_memory, None, None


def _is_peaked(samples: torch.Tensor) -> bool:
    small_shares = samples[..., 0]  # the first field of each `Sample` in sampling.h
    return bool(small_shares.mean() < _MAX_SMALL_SHARE)


def _c_tree(query: torch.Tensor, memory: torch.Tensor, tree: Tree) -> Any:
    c_tree = _CTree(
        heads=query.shape[1],
        kv_heads=memory.shape[2],
        size=memory.shape[3],
        blocks=len(tree.key_starts) - 1,
        most_keys=int(tree.seen.max()),
        query=query.data_ptr(),
        memory=memory.data_ptr(),
        query_starts=tree.query_starts.data_ptr(),
        key_starts=tree.key_starts.data_ptr(),
        keys=tree.keys.data_ptr(),
        seen=tree.seen.data_ptr(),
    )
    return ctypes.byref(c_tree)


class Gated(torch.autograd.Function):
    """The MLP's `silu(gate) * up`."""

    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(gate, up)
        result = gate.new_empty(gate.shape)
        call("gate", gate, up, c_int64(gate.numel()), result)
        return result

    @staticmethod
    def backward(ctx: Any, grad_result: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        gate, up = ctx.saved_tensors
        grad_gate = gate.new_empty(gate.shape)
        grad_up = gate.new_empty(gate.shape)
        call("gate_back", gate, up, c_int64(gate.numel()), grad_result, grad_gate, grad_up)
        return grad_gate, grad_up


class Rotated(torch.autograd.Function):
    """The rotary embedding of [tokens, heads, head_size]."""

    @staticmethod
    def forward(ctx: Any, heads: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        ctx.cos = cos
        ctx.sin = sin
        return _rotate(heads, cos, sin, _ROTATE_FORWARD)

    @staticmethod
    def backward(ctx: Any, grad_result: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return _rotate(grad_result, ctx.cos, ctx.sin, _ROTATE_BACK), None, None


def _rotate(heads: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, direction: int) -> torch.Tensor:
    result = heads.new_empty(heads.shape)
    call("rotate", heads, *heads.shape, cos, sin, direction, result)
    return result
