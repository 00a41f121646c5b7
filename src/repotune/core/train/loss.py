"""Weighted cross-entropy that never holds more than a chunk of logits."""

from typing import Any

import torch

from repotune.core.model.native import training as kernel
from repotune.finetune.lora.frozen import Int8Matrix

_LOGITS_PER_CHUNK = {"cpu": 8_000_000}
_LOGITS_ON_AN_ACCELERATOR = 128_000_000

Head = torch.Tensor | Int8Matrix
Rows = tuple[torch.Tensor, torch.Tensor]
"""Some tokens, and the rows that they have in place of a frozen table's."""


def weighted_cross_entropy(
    hidden: torch.Tensor, head: Head, targets: torch.Tensor, weights: torch.Tensor, rows: Rows | None = None
) -> torch.Tensor:
    """The weighted sum of the losses of `hidden @ head.T`."""
    tokens, values = rows or (targets[:0], hidden[:0].detach())
    loss: torch.Tensor = _Loss.apply(hidden, head, values, tokens, targets, weights, torch.is_grad_enabled())
    return loss


def _cross_entropy(
    logits: torch.Tensor, targets: torch.Tensor, used: int, training: bool
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Each row's loss, and in training its gradient. The logits may be used up; those from `used` on are padding."""
    if logits.device.type == "cpu" and kernel.takes(wide := logits.float()):
        return kernel.cross_entropy(wide, targets, used), wide.to(logits.dtype) if training else None
    log_probabilities = torch.log_softmax(logits, -1, dtype=torch.float32)
    chosen = (torch.arange(len(logits), device=logits.device), targets)
    losses = -log_probabilities[chosen]
    if not training:
        return losses, None
    by_logits = log_probabilities.exp_()
    by_logits[chosen] -= 1
    return losses, by_logits.to(logits.dtype)


class _Loss(torch.autograd.Function):
    """The gradient is worked out while each chunk's logits are at hand, so nothing is stored or computed twice."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: torch.Tensor,  # [tokens, hidden]
        head: Head,  # [vocabulary, hidden]
        rows: torch.Tensor,
        replaced: torch.Tensor,
        targets: torch.Tensor,
        weights: torch.Tensor,
        training: bool,
    ) -> torch.Tensor:
        size = max(1, _LOGITS_PER_CHUNK.get(hidden.device.type, _LOGITS_ON_AN_ACCELERATOR) // len(head))
        total = hidden.new_zeros((), dtype=torch.float32)
        by_hidden, by_rows = torch.zeros_like(hidden), torch.zeros_like(rows, dtype=torch.float32)
        learns = training and ctx.needs_input_grad[1]
        by_head = hidden.new_zeros(len(head), hidden.shape[1], dtype=torch.float32) if learns else None
        for start in range(0, len(hidden), size):
            part = slice(start, start + size)
            logits = head.forward(hidden[part]) if isinstance(head, Int8Matrix) else hidden[part] @ head.T
            logits.index_copy_(1, replaced, hidden[part] @ rows.T)
            losses, by_logits = _cross_entropy(logits, targets[part], len(head), training)
            total += losses @ weights[part]
            if by_logits is not None:
                weight = weights[part, None]
                by_replaced, weighted = by_logits[:, replaced], (hidden[part] * weight).to(hidden.dtype)
                by_logits.index_fill_(1, replaced, 0)
                by_others = head.backward(by_logits) if isinstance(head, Int8Matrix) else by_logits @ head
                by_hidden[part] = (by_others + by_replaced @ rows) * weight
                by_rows += by_replaced.T @ weighted
                if by_head is not None:
                    by_head += by_logits.T @ weighted
        ctx.save_for_backward(by_hidden, by_head, by_rows)
        return total

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        dtype = ctx.saved_tensors[0].dtype
        scaled = (None if gradient is None else (gradient.float() * scale).to(dtype) for gradient in ctx.saved_tensors)
        return *scaled, None, None, None, None
