"""Weighted cross-entropy that never holds more than a chunk of logits."""

from typing import Any

import torch

_LOGITS_PER_CHUNK = {"cpu": 8_000_000}
_LOGITS_ON_AN_ACCELERATOR = 128_000_000


def weighted_cross_entropy(
    hidden: torch.Tensor, head: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor, rows: torch.Tensor | None
) -> torch.Tensor:
    """The weighted sum of the losses of `hidden @ head.T`.

    If `head` needs a gradient, `rows` may name the only rows of it that do, which saves a third of the work.
    """
    loss: torch.Tensor = _Loss.apply(hidden, head, targets, weights, rows, torch.is_grad_enabled())
    return loss


class _Loss(torch.autograd.Function):
    """The gradient is worked out while each chunk's logits are at hand, so nothing is stored or computed twice."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: torch.Tensor,  # [tokens, hidden]
        head: torch.Tensor,  # [vocabulary, hidden]
        targets: torch.Tensor,
        weights: torch.Tensor,
        rows: torch.Tensor | None,
        training: bool,
    ) -> torch.Tensor:
        size = max(1, _LOGITS_PER_CHUNK.get(hidden.device.type, _LOGITS_ON_AN_ACCELERATOR) // len(head))
        total = hidden.new_zeros((), dtype=torch.float32)
        by_hidden = torch.zeros_like(hidden)
        by_head = None
        if training and ctx.needs_input_grad[1]:
            by_head = hidden.new_zeros((len(head if rows is None else rows), head.shape[1]), dtype=torch.float32)
        for start in range(0, len(hidden), size):
            part = slice(start, start + size)
            log_probabilities = torch.log_softmax(hidden[part] @ head.T, -1, dtype=torch.float32)
            chosen = (torch.arange(len(log_probabilities), device=hidden.device), targets[part])
            total -= log_probabilities[chosen] @ weights[part]
            if training:
                by_logits = log_probabilities.exp_()
                by_logits[chosen] -= 1
                by_logits = by_logits.to(hidden.dtype)
                weight = weights[part, None]
                by_hidden[part] = (by_logits @ head) * weight
                if by_head is not None:
                    wanted = by_logits if rows is None else by_logits[:, rows]
                    by_head += wanted.T @ (hidden[part] * weight).to(hidden.dtype)
        ctx.save_for_backward(by_hidden, by_head, rows)
        ctx.head_shape = head.shape
        return total

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        by_hidden, by_head, rows = ctx.saved_tensors
        if by_head is not None:
            by_head = (by_head * scale).to(by_hidden.dtype)
            if rows is not None:
                by_head = by_head.new_zeros(ctx.head_shape).index_copy_(0, rows, by_head)
        return (by_hidden.float() * scale).to(by_hidden.dtype), by_head, None, None, None, None
