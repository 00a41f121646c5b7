"""Weighted cross-entropy that never holds more than a chunk of logits."""

from typing import Any

import torch

from repotune.core.model.native import training as kernel
from repotune.core.train.int8 import Int8Head

_LOGITS_PER_CHUNK = {"cpu": 8_000_000}
_LOGITS_ON_AN_ACCELERATOR = 128_000_000

OutputMatrix = torch.Tensor | Int8Head
TaughtRows = tuple[torch.Tensor, torch.Tensor]
"""Some tokens, and the rows that they have in place of a frozen table's."""


def weighted_cross_entropy(
    hidden: torch.Tensor,
    head: OutputMatrix,
    targets: torch.Tensor,
    weights: torch.Tensor,
    rows: TaughtRows | None = None,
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
    grad_logits = log_probabilities.exp_()
    grad_logits[chosen] -= 1
    return losses, grad_logits.to(logits.dtype)


class _Loss(torch.autograd.Function):
    """The gradient is worked out while each chunk's logits are at hand, so nothing is stored or computed twice."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: torch.Tensor,  # [tokens, hidden]
        head: OutputMatrix,  # [vocabulary, hidden]
        rows: torch.Tensor,
        replaced: torch.Tensor,
        targets: torch.Tensor,
        weights: torch.Tensor,
        training: bool,
    ) -> torch.Tensor:
        size = max(1, _LOGITS_PER_CHUNK.get(hidden.device.type, _LOGITS_ON_AN_ACCELERATOR) // len(head))
        total = hidden.new_zeros((), dtype=torch.float32)
        grad_hidden, grad_rows = torch.zeros_like(hidden), torch.zeros_like(rows, dtype=torch.float32)
        learns = training and ctx.needs_input_grad[1]
        grad_head = hidden.new_zeros(len(head), hidden.shape[1], dtype=torch.float32) if learns else None
        for start in range(0, len(hidden), size):
            part = slice(start, start + size)
            logits = head.forward(hidden[part]) if isinstance(head, Int8Head) else hidden[part] @ head.T
            logits.index_copy_(1, replaced, hidden[part] @ rows.T)
            losses, grad_logits = _cross_entropy(logits, targets[part], len(head), training)
            total += losses @ weights[part]
            if grad_logits is not None:
                weight = weights[part, None]
                grad_replaced, weighted = grad_logits[:, replaced], (hidden[part] * weight).to(hidden.dtype)
                grad_logits.index_fill_(1, replaced, 0)
                grad_others = head.backward(grad_logits) if isinstance(head, Int8Head) else grad_logits @ head
                grad_hidden[part] = (grad_others + grad_replaced @ rows) * weight
                grad_rows += grad_replaced.T @ weighted
                if grad_head is not None:
                    grad_head += grad_logits.T @ weighted
        ctx.save_for_backward(grad_hidden, grad_head, grad_rows)
        return total

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        dtype = ctx.saved_tensors[0].dtype
        scaled = (None if gradient is None else (gradient.float() * scale).to(dtype) for gradient in ctx.saved_tensors)
        return *scaled, None, None, None, None
