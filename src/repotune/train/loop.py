"""The one training loop. A task gives it batches and a loss."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import torch

from repotune.errors import TrainingError
from repotune.progress import bar, log
from repotune.train.checkpoints import Checkpoints, History

_SECONDS_BETWEEN_CHECKPOINTS = 60
_FINAL_RATE = 0.05  # of the peak


class Weighted(Protocol):
    @property
    def weight(self) -> float:
        """The summed weight of its supervised tokens."""


Piece = TypeVar("Piece", bound=Weighted)


class Task(Protocol[Piece]):
    parameters: dict[str, torch.nn.Parameter]
    dtype: torch.dtype

    def batch(self, position: int) -> tuple[Sequence[Piece], int]:
        """The pieces of one step, from this position in the data, and the position after them."""

    def loss(self, piece: Piece) -> torch.Tensor:
        """The weighted sum over its tokens."""

    def validate(self) -> float: ...


@dataclass(frozen=True)
class Schedule:
    steps: int
    warmup_steps: int
    validate_every: int
    learning_rate: float
    weight_decay: float
    clip: float
    seed: int

    def rate(self, step: int) -> float:
        """Linear warm-up, then a cosine. Steps count from 1."""
        if step <= self.warmup_steps:
            return self.learning_rate * step / self.warmup_steps
        progress = (step - self.warmup_steps - 1) / (self.steps - self.warmup_steps)
        return self.learning_rate * (_FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * progress)) / 2)


def train(task: Task[Piece], schedule: Schedule, folder: Path) -> History:
    """Train to the end of the schedule, from the last whole checkpoint in `folder`. The task ends at its best."""
    parameters = list(task.parameters.values())
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.95), weight_decay=schedule.weight_decay, fused=True)
    scaler = torch.amp.GradScaler(parameters[0].device.type, enabled=task.dtype == torch.float16)
    checkpoints = Checkpoints(folder, task.parameters, optimizer, scaler)
    history = checkpoints.resume()
    if history is None:
        history = History(validations=[(0, _finite(task.validate(), "validation loss", 0))])
        checkpoints.save(history)
    else:
        log.info("Resuming from the checkpoint at step %d of %d.", history.step, schedule.steps)

    saved = time.monotonic()
    with bar("Training", schedule.steps, history.step) as advance:
        for step in range(history.step + 1, schedule.steps + 1):
            started = time.monotonic()
            torch.manual_seed(schedule.seed * 1_000_003 + step)  # dropout then repeats itself after a resume
            pieces, history.position = task.batch(history.position)
            loss = _finite(accumulate(task, pieces, scaler), "loss", step)
            scaler.unscale_(optimizer)
            norm = torch.nn.utils.clip_grad_norm_(parameters, schedule.clip).item()
            if not scaler.is_enabled():  # in float16 an overflow is routine, and the scaler skips that step
                _finite(norm, "gradient", step)
            for group in optimizer.param_groups:
                group["lr"] = schedule.rate(step)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            history.losses.append(loss)

            validating = step % schedule.validate_every == 0 or step == schedule.steps
            if validating:
                history.validations.append((step, _finite(task.validate(), "validation loss", step)))
            history.seconds += time.monotonic() - started
            if validating or time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                checkpoints.save(history)
                saved = time.monotonic()
            recent = history.losses[-10:]
            advance(step, f"loss {sum(recent) / len(recent):.3f}  validation {history.validations[-1][1]:.3f}")
    checkpoints.restore_weights(history.best_step)
    return history


def accumulate(task: Task[Piece], pieces: Sequence[Piece], scaler: torch.amp.GradScaler | None = None) -> float:
    """Add up the gradient of the mean loss over all supervised tokens of the step, however it is cut into pieces."""
    weight, mean = sum(piece.weight for piece in pieces), 0.0
    for piece in pieces:
        try:
            loss = task.loss(piece) / weight
            (scaler.scale(loss) if scaler else loss).backward()
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                "The device ran out of memory. Set `train.gradient_checkpointing: true`, lower "
                "`prompt.prefix_tokens` or `examples.holes_per_window`, or choose a smaller --base."
            ) from error
        mean += loss.item()
    return mean


def _finite(value: float, what: str, step: int) -> float:
    if not math.isfinite(value):
        raise TrainingError(
            f"The {what} became {value} at step {step}, most likely from too high a learning rate or from float16. "
            "The last good checkpoint is kept. Start a new run with a lower --learning-rate, or with --dtype float32."
        )
    return value
