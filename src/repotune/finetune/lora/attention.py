"""Attention over a pack whose examples share their starts, as blocks of queries that each have their own keys."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from repotune.core.model import torch_private
from repotune.core.model.device import without_cudnn_attention
from repotune.core.model.native import training as kernel
from repotune.finetune.packing import Branch

_CPU_BLOCK_TOKENS = 192
_ACCELERATOR_BLOCK_TOKENS = 512
_KEYS_PER_CALL = 32_768
_KEY_ALIGNMENT = 16  # otherwise CUDA's kernel would copy the mask to align it


@dataclass(frozen=True)
class AttentionBlock:
    queries: slice
    keys: torch.Tensor
    """The tokens that the block attends to: its ancestors, and then its own."""
    num_visible: torch.Tensor
    """For each query, the number of keys that it sees, counted from the first."""

    @cached_property
    def future_mask(self) -> torch.Tensor:
        """A [queries, the last keys] mask that is true where a key comes after the query."""
        last_keys = torch.arange(int(self.num_visible[0]) - 1, len(self.keys))
        return last_keys >= self.num_visible[:, None]


class _PaddedBlocks(NamedTuple):
    queries: torch.Tensor  # [blocks, most queries], as indices
    keys: torch.Tensor  # [blocks, most keys], as indices
    visible: torch.Tensor  # [blocks, 1, most queries, most keys]
    real_queries: torch.Tensor  # the indices, in the flattened `queries`, of those that are not padding


class AttentionBlocks(list[AttentionBlock]):
    """The blocks of one pack or stage. The index tensors that are derived from them serve every layer."""

    def __init__(
        self, branches: Sequence[Branch], query_tokens: Sequence[int], device: torch.device, sampled: bool
    ) -> None:
        """`query_tokens` must be sorted. `sampled` lets the kernel estimate the gradient from a sample of the keys."""
        self._device = device
        self.sampled = sampled
        block_tokens = _CPU_BLOCK_TOKENS if device.type == "cpu" else _ACCELERATOR_BLOCK_TOKENS
        for branch in branches:
            # A long branch goes in blocks, which skips most of what the causal mask would throw away.
            num_blocks = math.ceil(branch.num_tokens / block_tokens)
            edges = [branch.start + branch.num_tokens * number // num_blocks for number in range(num_blocks + 1)]
            for start, stop in pairwise(edges):
                queries = slice(bisect_left(query_tokens, start), bisect_left(query_tokens, stop))
                tokens = query_tokens[queries]
                if tokens:
                    keys = torch.tensor([*branch.ancestors, *range(branch.start, tokens[-1] + 1)])
                    num_visible = torch.tensor(tokens) + len(keys) - tokens[-1]
                    self.append(AttentionBlock(queries, keys, num_visible))

    @cached_property
    def end_to_end(self) -> kernel.Tree:
        """The blocks as the C kernel takes them."""
        return kernel.Tree(
            query_starts=torch.tensor([0, *(block.queries.stop for block in self)]),
            key_starts=torch.tensor([0, *accumulate(len(block.keys) for block in self)]),
            keys=torch.cat([block.keys for block in self]),
            seen=torch.cat([block.num_visible for block in self]),
        )

    @cached_property
    def side_by_side(self) -> list[_PaddedBlocks]:
        """The blocks in as few padded batches as memory allows, given that each block has its own copy of its keys."""
        max_keys = max(len(block.keys) for block in self)
        batch_size = max(1, _KEYS_PER_CALL // max_keys)
        return [_pad(self[start : start + batch_size], self._device) for start in range(0, len(self), batch_size)]


def attend(query: torch.Tensor, memory: torch.Tensor, blocks: AttentionBlocks) -> torch.Tensor:
    """Return the attended values, [queries, heads * head_size].

    `query` is [queries, heads, head_size], and `memory` is [tokens, key or value, kv_heads, head_size].
    """
    if query.device.type != "cpu":
        return batched(query, memory, blocks)
    float_query = query.float()
    if kernel.takes(float_query):
        return kernel.attend(float_query, memory.float(), blocks.end_to_end, blocks.sampled).to(query.dtype)
    attended: torch.Tensor = _ProductAttention.apply(query, memory, blocks)
    return attended


def batched(query: torch.Tensor, memory: torch.Tensor, blocks: AttentionBlocks) -> torch.Tensor:
    """Attend to many blocks in each call of torch's fused kernel. An accelerator pays more for calls than for padding.

    The blocks' copies of the keys grow with the square of the length, so the backward pass makes them again.
    """
    attended = [checkpoint(_fused, query, memory, padded, use_reentrant=False) for padded in blocks.side_by_side]
    return torch.cat(attended)


def _pad(blocks: Sequence[AttentionBlock], device: torch.device) -> _PaddedBlocks:
    queries = _stack_cyclically([torch.arange(block.queries.start, block.queries.stop) for block in blocks]).to(device)
    keys = _stack_cyclically([block.keys for block in blocks], _KEY_ALIGNMENT).to(device)
    num_visible = _stack_cyclically([block.num_visible for block in blocks]).to(device)
    visible = torch.arange(keys.shape[1], device=device) < num_visible[:, None, :, None]
    max_queries = queries.shape[1]
    real_queries = [torch.arange(len(block.num_visible)) + number * max_queries for number, block in enumerate(blocks)]
    return _PaddedBlocks(queries, keys, visible, torch.cat(real_queries).to(device))


def _stack_cyclically(rows: list[torch.Tensor], alignment: int = 1) -> torch.Tensor:
    """Stack rows of indices, padding each by repeating it from its start.

    If all padding had one index, adding up that token's gradient would be slow.
    """
    longest = max(len(row) for row in rows)
    columns = torch.arange(math.ceil(longest / alignment) * alignment)
    return torch.stack([row[columns % len(row)] for row in rows])


def _fused(query: torch.Tensor, memory: torch.Tensor, padded: _PaddedBlocks) -> torch.Tensor:
    heads_per_key = query.shape[1] // memory.shape[2]
    # Each of the three is [blocks, heads, tokens, head_size].
    key, value = memory[padded.keys].repeat_interleave(heads_per_key, 3).permute(2, 0, 3, 1, 4)
    padded_query = query[padded.queries].transpose(1, 2)
    with without_cudnn_attention():
        attended = functional.scaled_dot_product_attention(padded_query, key, value, padded.visible)
    return attended.transpose(1, 2).flatten(0, 1)[padded.real_queries].flatten(1)


class _ProductAttention(torch.autograd.Function):
    """Attention by plain matrix products, which on a CPU are more than twice as fast as torch's fused kernel.

    The heads that share a key become rows of one product. The weights are as large as all else that a layer keeps, so
    the backward pass works them out again.
    """

    @staticmethod
    def forward(ctx: Any, query: torch.Tensor, memory: torch.Tensor, blocks: Sequence[AttentionBlock]) -> torch.Tensor:
        grouped_query = _by_kv_head(query, memory) * query.shape[-1] ** -0.5
        attended = torch.empty_like(query)
        for block in blocks:
            _, value, weights = _attention_weights(grouped_query, memory, block)
            _store_block(attended, block, weights @ value)
        ctx.save_for_backward(grouped_query, memory)
        ctx.blocks = blocks
        ctx.query_shape = query.shape
        return attended.flatten(1)

    @staticmethod
    def backward(ctx: Any, grad_attended: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        grouped_query, memory = ctx.saved_tensors
        grouped_grad = _by_kv_head(grad_attended.reshape(ctx.query_shape), memory)
        grad_query = grouped_query.new_empty(ctx.query_shape)
        grad_memory = torch.zeros_like(memory, dtype=torch.float32)
        for block in ctx.blocks:
            key, value, weights = _attention_weights(grouped_query, memory, block)
            block_grad = grouped_grad[:, block.queries].flatten(1, 2)
            grad_scores = torch_private.softmax_backward(block_grad @ value.mT, weights)
            _store_block(grad_query, block, grad_scores @ key)
            grad_key = grad_scores.mT @ grouped_query[:, block.queries].flatten(1, 2)
            grad_value = weights.mT @ block_grad
            grad_pairs = torch.stack([grad_key, grad_value]).permute(2, 0, 1, 3)  # laid out as `memory`
            grad_memory.flatten(1).index_add_(0, block.keys, grad_pairs.flatten(1).float())
        return grad_query.mul_(ctx.query_shape[-1] ** -0.5), grad_memory.to(memory.dtype), None


def _by_kv_head(heads: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
    """Turn [queries, heads, head_size] into [kv_heads, queries, heads per key, head_size]."""
    return heads.unflatten(1, (memory.shape[2], -1)).transpose(0, 1).contiguous()


def _attention_weights(
    grouped_query: torch.Tensor, memory: torch.Tensor, block: AttentionBlock
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the block's keys, its values, and its weights as [kv_heads, queries * heads per key, keys]."""
    key, value = memory.index_select(0, block.keys).permute(1, 2, 0, 3)
    scores = grouped_query[:, block.queries].flatten(1, 2) @ key.mT
    num_queries, num_masked_keys = block.future_mask.shape
    maskable_scores = scores.unflatten(1, (num_queries, -1))[..., -num_masked_keys:]
    maskable_scores.masked_fill_(block.future_mask[:, None], -torch.inf)
    return key, value, scores.softmax(-1)


def _store_block(heads: torch.Tensor, block: AttentionBlock, grouped: torch.Tensor) -> None:
    """Write [kv_heads, queries * heads per key, head_size] into the block's rows of [queries, heads, head_size]."""
    rows = heads[block.queries].unflatten(1, (len(grouped), -1))
    rows.copy_(grouped.unflatten(1, (len(rows), -1)).transpose(0, 1))
