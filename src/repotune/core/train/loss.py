"""Weighted cross-entropy that never holds more than a chunk of logits."""

from dataclasses import dataclass
from typing import Any

import torch

from repotune.core.model.native import training as kernel
from repotune.core.train.int8 import Int8Head

_CPU_CHUNK_LOGITS = 8_000_000
_ACCELERATOR_CHUNK_LOGITS = 128_000_000

OutputMatrix = torch.Tensor | Int8Head
TaughtRows = tuple[torch.Tensor, torch.Tensor]
"""The ids of some tokens, and the trained rows that replace theirs in a frozen table."""


@dataclass(frozen=True)
class Teacher:
    """Another model's predictions, as the factors of its logits `hidden @ head.T`."""

    hidden: torch.Tensor
    head: torch.Tensor


def weighted_cross_entropy(
    hidden: torch.Tensor,
    head: OutputMatrix,
    targets: torch.Tensor | Teacher,
    weights: torch.Tensor,
    rows: TaughtRows | None = None,
) -> torch.Tensor:
    """Return the weighted sum of the losses of the logits `hidden @ head.T`.

    Against a teacher, a loss is the KL divergence: the cross-entropy less the teacher's own entropy.
    """
    if rows is None:
        rows = (hidden.new_zeros(0, dtype=torch.long), hidden[:0].detach())
    taught_tokens, taught_rows = rows
    training = torch.is_grad_enabled()
    loss: torch.Tensor = _ChunkedLoss.apply(hidden, head, taught_rows, taught_tokens, targets, weights, training)
    return loss


def _cross_entropy(
    logits: torch.Tensor, targets: torch.Tensor, vocabulary_size: int, training: bool
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Return each row's loss, and in training its gradient.

    The logits may be overwritten. Their columns from `vocabulary_size` on are padding.
    """
    if logits.device.type == "cpu":
        float_logits = logits.float()
        if kernel.takes(float_logits):
            losses = kernel.cross_entropy(float_logits, targets, vocabulary_size)
            return losses, float_logits.to(logits.dtype) if training else None
    log_probabilities = torch.log_softmax(logits, -1, dtype=torch.float32)
    at_targets = (torch.arange(len(logits), device=logits.device), targets)
    losses = -log_probabilities[at_targets]
    if not training:
        return losses, None
    grad_logits = log_probabilities.exp_()
    grad_logits[at_targets] -= 1
    return losses, grad_logits.to(logits.dtype)


def _divergence(logits: torch.Tensor, wanted_logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each row's KL divergence from the wanted distribution, and its gradient."""
    log_probabilities = torch.log_softmax(logits, -1, dtype=torch.float32)
    log_wanted = torch.log_softmax(wanted_logits, -1, dtype=torch.float32)
    wanted = log_wanted.exp()
    losses = log_wanted.sub_(log_probabilities).mul_(wanted).sum(-1)
    return losses, log_probabilities.exp_().sub_(wanted).to(logits.dtype)


def _head_forward(head: OutputMatrix, hidden: torch.Tensor) -> torch.Tensor:
    return head.forward(hidden) if isinstance(head, Int8Head) else hidden @ head.T


def _head_backward(head: OutputMatrix, grad_logits: torch.Tensor) -> torch.Tensor:
    return head.backward(grad_logits) if isinstance(head, Int8Head) else grad_logits @ head


class _ChunkedLoss(torch.autograd.Function):
    """The gradient is worked out while each chunk's logits are at hand, so nothing is stored or computed twice."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: torch.Tensor,  # [tokens, hidden]
        head: OutputMatrix,  # [vocabulary, hidden]
        taught_rows: torch.Tensor,  # [taught tokens, hidden]
        taught_tokens: torch.Tensor,
        targets: torch.Tensor | Teacher,
        weights: torch.Tensor,
        training: bool,
    ) -> torch.Tensor:
        chunk_logits = _CPU_CHUNK_LOGITS if hidden.device.type == "cpu" else _ACCELERATOR_CHUNK_LOGITS
        chunk_tokens = max(1, chunk_logits // len(head))
        total = hidden.new_zeros((), dtype=torch.float32)
        grad_hidden = torch.zeros_like(hidden)
        grad_taught_rows = torch.zeros_like(taught_rows, dtype=torch.float32)
        grad_head = None
        if training and ctx.needs_input_grad[1]:
            grad_head = hidden.new_zeros(len(head), hidden.shape[1], dtype=torch.float32)

        for start in range(0, len(hidden), chunk_tokens):
            chunk = slice(start, start + chunk_tokens)
            logits = _head_forward(head, hidden[chunk])
            logits.index_copy_(1, taught_tokens, hidden[chunk] @ taught_rows.T)
            grad_logits: torch.Tensor | None
            if isinstance(targets, Teacher):
                losses, grad_logits = _divergence(logits, targets.hidden[chunk] @ targets.head.T)
            else:
                losses, grad_logits = _cross_entropy(logits, targets[chunk], len(head), training)
            total += losses @ weights[chunk]
            if grad_logits is None:
                continue
            row_weights = weights[chunk, None]
            weighted_hidden = (hidden[chunk] * row_weights).to(hidden.dtype)
            # The taught tokens' part of the gradient goes through their own rows, and not through the head's.
            grad_taught_logits = grad_logits[:, taught_tokens]
            grad_logits.index_fill_(1, taught_tokens, 0)
            grad_hidden[chunk] = (_head_backward(head, grad_logits) + grad_taught_logits @ taught_rows) * row_weights
            grad_taught_rows += grad_taught_logits.T @ weighted_hidden
            if grad_head is not None:
                grad_head += grad_logits.T @ weighted_hidden
        ctx.save_for_backward(grad_hidden, grad_head, grad_taught_rows)
        return total

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        grad_hidden, grad_head, grad_taught_rows = ctx.saved_tensors

        def scaled(gradient: torch.Tensor | None) -> torch.Tensor | None:
            return None if gradient is None else (gradient.float() * scale).to(grad_hidden.dtype)

        return scaled(grad_hidden), scaled(grad_head), scaled(grad_taught_rows), None, None, None, None
