"""Attention over a pack whose examples share their starts, as blocks of queries that each have their own keys."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from repotune.core.model import torch_private
from repotune.core.model.device import without_cudnn_attention
from repotune.core.model.native import training as kernel
from repotune.finetune.packing import Branch

_CPU_BLOCK_ROWS, _ACCELERATOR_BLOCK_ROWS = 192, 512
_KEYS_PER_CALL = 32_768


@dataclass(frozen=True)
class AttentionBlock:
    queries: slice
    keys: torch.Tensor
    """Its ancestors, and then its own tokens."""
    seen: torch.Tensor
    """How many of the keys each query sees."""

    @cached_property
    def future(self) -> torch.Tensor:
        """[queries, the last keys], true where a key comes after the query."""
        return torch.arange(int(self.seen[0]) - 1, len(self.keys)) >= self.seen[:, None]


class AttentionBlocks(list[AttentionBlock]):
    """Those of one pack or stage. What is derived from them serves every layer."""

    def __init__(self, branches: Sequence[Branch], asking: Sequence[int], device: torch.device, sampled: bool) -> None:
        """`asking` are the tokens that have a query, in order. `sampled` lets the kernel estimate the gradient."""
        self._device, self.sampled = device, sampled
        for branch in branches:
            length = branch.stop - branch.start
            # A long branch goes in blocks, which skips most of what the causal mask would throw away.
            count = -(-length // (_CPU_BLOCK_ROWS if device.type == "cpu" else _ACCELERATOR_BLOCK_ROWS))
            for number in range(count):
                low, high = (branch.start + length * edge // count for edge in (number, number + 1))
                own = slice(bisect_left(asking, low), bisect_left(asking, high))
                if rows := asking[own]:
                    keys = torch.tensor([*branch.ancestors, *range(branch.start, rows[-1] + 1)])
                    self.append(AttentionBlock(own, keys, torch.tensor(rows) + len(keys) - rows[-1]))

    @cached_property
    def end_to_end(self) -> kernel.Tree:
        return kernel.Tree(
            torch.tensor([0, *(block.queries.stop for block in self)]),
            torch.tensor([0, *accumulate(len(block.keys) for block in self)]),
            torch.cat([block.keys for block in self]),
            torch.cat([block.seen for block in self]),
        )

    @cached_property
    def side_by_side(self) -> list[tuple[torch.Tensor, ...]]:
        """In as few batches as memory allows, since each block has its own copy of its keys."""
        size = max(1, _KEYS_PER_CALL // max(len(block.keys) for block in self))
        return [_padded(self[start : start + size], self._device) for start in range(0, len(self), size)]


def _padded(blocks: Sequence[AttentionBlock], device: torch.device) -> tuple[torch.Tensor, ...]:
    """The queries, the keys, which of them each query sees, and where the real queries lie."""

    def filled(rows: list[torch.Tensor], multiple: int) -> torch.Tensor:
        """Each row goes round again. One index for all padding would make its gradient's sum slow."""
        places = torch.arange(-(-max(map(len, rows)) // multiple) * multiple)
        return torch.stack([row[places % len(row)] for row in rows]).to(device)

    queries = filled([torch.arange(block.queries.start, block.queries.stop) for block in blocks], 1)
    keys = filled([block.keys for block in blocks], 16)  # or CUDA's kernel would copy the mask to align it
    seen = filled([block.seen for block in blocks], 1)
    real = torch.cat([torch.arange(len(block.seen)) + number * seen.shape[1] for number, block in enumerate(blocks)])
    return queries, keys, torch.arange(keys.shape[1], device=device) < seen[:, None, :, None], real.to(device)


def attend(query: torch.Tensor, memory: torch.Tensor, blocks: AttentionBlocks) -> torch.Tensor:
    """[queries, heads, size] and [tokens, key or value, kv_heads, size] in, [queries, heads * size] out."""
    if query.device.type != "cpu":
        return batched(query, memory, blocks)
    if kernel.takes(wide := query.float()):
        return kernel.attend(wide, memory.float(), blocks.end_to_end, blocks.sampled).to(query.dtype)
    attended: torch.Tensor = _ProductAttention.apply(query, memory, blocks)
    return attended


def batched(query: torch.Tensor, memory: torch.Tensor, blocks: AttentionBlocks) -> torch.Tensor:
    """Many blocks in one call of torch's fused kernel, since an accelerator pays more for calls than for padding.

    Their copies of the keys grow with the square of the length, so the backward pass makes them again.
    """
    return torch.cat(
        [checkpoint(_fused, query, memory, *padded, use_reentrant=False) for padded in blocks.side_by_side]
    )


def _fused(query: torch.Tensor, memory: torch.Tensor, *padded: torch.Tensor) -> torch.Tensor:
    queries, keys, seen, real = padded
    key, value = memory[keys].repeat_interleave(query.shape[1] // memory.shape[2], 3).permute(2, 0, 3, 1, 4)
    with without_cudnn_attention():
        attended = functional.scaled_dot_product_attention(query[queries].transpose(1, 2), key, value, seen)
    return attended.transpose(1, 2).flatten(0, 1)[real].flatten(1)


class _ProductAttention(torch.autograd.Function):
    """Plain matrix products are more than twice as fast as the CPU's fused kernel, forward and backward.

    The heads that share a key become rows of one product. The weights are as large as all else that a layer keeps, so
    the backward pass works them out again.
    """

    @staticmethod
    def forward(ctx: Any, query: torch.Tensor, memory: torch.Tensor, blocks: Sequence[AttentionBlock]) -> torch.Tensor:
        grouped = _grouped(query, memory) * query.shape[-1] ** -0.5
        attended = torch.empty_like(query)
        for block in blocks:
            _, value, weights = _weigh(grouped, memory, block)
            _place(attended, block, weights @ value)
        ctx.save_for_backward(grouped, memory)
        ctx.blocks, ctx.shape = blocks, query.shape
        return attended.flatten(1)

    @staticmethod
    def backward(ctx: Any, grad_attended: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        grouped, memory = ctx.saved_tensors
        incoming = _grouped(grad_attended.reshape(ctx.shape), memory)
        grad_query, grad_memory = grouped.new_empty(ctx.shape), torch.zeros_like(memory, dtype=torch.float32)
        for block in ctx.blocks:
            key, value, weights = _weigh(grouped, memory, block)
            own = incoming[:, block.queries].flatten(1, 2)
            grad_scores = torch_private.softmax_backward(own @ value.mT, weights)
            _place(grad_query, block, grad_scores @ key)
            grad_pair = torch.stack([grad_scores.mT @ grouped[:, block.queries].flatten(1, 2), weights.mT @ own])
            grad_memory.flatten(1).index_add_(0, block.keys, grad_pair.permute(2, 0, 1, 3).flatten(1).float())
        return grad_query.mul_(ctx.shape[-1] ** -0.5), grad_memory.to(memory.dtype), None


def _grouped(heads: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
    """[kv_heads, queries, group, size]."""
    return heads.unflatten(1, (memory.shape[2], -1)).transpose(0, 1).contiguous()


def _weigh(grouped: torch.Tensor, memory: torch.Tensor, block: AttentionBlock) -> tuple[torch.Tensor, ...]:
    """The block's keys and values, and its weights: [kv_heads, queries * group, keys]."""
    key, value = memory.index_select(0, block.keys).permute(1, 2, 0, 3)
    scores = grouped[:, block.queries].flatten(1, 2) @ key.mT
    queries, own = block.future.shape
    scores.unflatten(1, (queries, -1))[..., -own:].masked_fill_(block.future[:, None], -torch.inf)
    return key, value, scores.softmax(-1)


def _place(heads: torch.Tensor, block: AttentionBlock, grouped: torch.Tensor) -> None:
    own = heads[block.queries].unflatten(1, (len(grouped), -1))
    own.copy_(grouped.unflatten(1, (len(own), -1)).transpose(0, 1))
