"""The one training loop. A `Batches` supplies the data, and a `Trainer` computes the steps."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Protocol, TypeVar

import torch

from repotune.core.progress import bar, log
from repotune.core.train.checkpoints import Checkpoints, TrainingProgress
from repotune.core.train.devices import Devices
from repotune.errors import TrainingError

_SECONDS_BETWEEN_CHECKPOINTS = 60
_MAX_SAVING_SHARE = 0.05  # of the time; large checkpoints are spaced further apart
_WINDING_DOWN_SHARE = 0.25  # of the patience
_FINAL_RATE = 0.05  # of the peak
_SEED_STRIDE = 1_000_003  # keeps the step seeds of two runs apart
_STATUS_STEPS = 10  # the progress bar shows the mean loss of so many steps


class Weighted(Protocol):
    @property
    def weight(self) -> float:
        """The summed weight of the piece's supervised tokens."""


Piece = TypeVar("Piece", bound=Weighted)
"""A part of a batch that goes through the model at once."""
Piece_co = TypeVar("Piece_co", bound=Weighted, covariant=True)
Piece_contra = TypeVar("Piece_contra", bound=Weighted, contravariant=True)


@dataclass(frozen=True)
class Step:
    loss: float
    gradient_norm: float | None


class Batches(Protocol[Piece_co]):
    """The data of a run. With several processes, each gets its own share, and all get equally many pieces."""

    @property
    def validation(self) -> Sequence[Piece_co]: ...

    def batch(self, position: int) -> tuple[Sequence[Piece_co], int]:
        """Return the pieces of the step that starts at this position in the data, and the position after them."""


class Trainer(Protocol[Piece_contra]):
    devices: Devices

    def step(self, pieces: Sequence[Piece_contra], rate: float, meanwhile: Callable[[], object] = ...) -> Step:
        """Make one update on the mean loss of all supervised tokens. A trainer that has to wait calls `meanwhile`."""

    def evaluate(self, pieces: Sequence[Piece_contra]) -> float:
        """Return the mean loss of all supervised tokens."""

    def forget(self) -> None:
        """Drop the optimiser's moments, so that steps taken at a learning rate of 0 leave no trace."""

    def state(self) -> dict[str, Any]:
        """Return the tensors and plain values from which `restore` can go on exactly."""

    def restore(self, state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Clock:
    """A budget of time. A few timed steps can misjudge it by a third, so each validation sets the last step anew."""

    seconds: float
    most_steps: int

    def last_step(self, progress: TrainingProgress, planned_steps: int) -> int:
        """Return the step at which the budget will be spent, at the pace so far.

        The run keeps at least half of its planned steps, so that suspending the process does not end it.
        """
        fitting_steps = round(progress.step * self.seconds / progress.seconds)
        wanted_steps = max(fitting_steps, planned_steps // 2)
        return max(progress.step, min(self.most_steps, wanted_steps))


@dataclass(frozen=True)
class Schedule:
    steps: int
    warmup_steps: int
    validate_every: int
    learning_rate: float
    seed: int
    decay_steps: int | None = None
    """The length of the cosine decay. By default it takes all the steps after the warm-up."""
    clock: Clock | None = None
    patience: int | None = None
    """If this is set, training winds down once validation has not improved for so many steps."""

    def has_stalled(self, progress: TrainingProgress) -> bool:
        last_validated_step, _ = progress.validations[-1]
        return self.patience is not None and last_validated_step - progress.best_step >= self.patience

    def wound_down(self, progress: TrainingProgress) -> int:
        """Return the last step after a stall. The steps up to it have a low rate, at which a plateau may yet give."""
        return min(self.steps, progress.step + math.ceil((self.patience or 0) * _WINDING_DOWN_SHARE))

    def ending_at(self, step: int) -> "Schedule":
        """Return the schedule stretched or shrunk to end at `step`, with the same number of validations."""
        return replace(self, steps=step, validate_every=math.ceil(self.validate_every * step / self.steps))

    def validates(self, step: int, last_validated_step: int) -> bool:
        if step == self.steps:
            return True
        # A clock may put the end just after a regular validation, which is then left out.
        if self.clock is not None and self.steps - step < self.validate_every / 2:
            return False
        return step - last_validated_step >= self.validate_every

    def rate(self, step: int) -> float:
        """Return the learning rate of a step, counted from 1: a linear warm-up, and then a cosine decay."""
        if step <= self.warmup_steps:
            return self.learning_rate * step / self.warmup_steps
        decay_steps = self.decay_steps or self.steps - self.warmup_steps
        decayed_share = min(1, (step - self.warmup_steps - 1) / decay_steps)
        cosine = (1 + math.cos(math.pi * decayed_share)) / 2
        return self.learning_rate * (_FINAL_RATE + (1 - _FINAL_RATE) * cosine)


def train(
    trainer: Trainer[Piece],
    batches: Batches[Piece],
    schedule: Schedule,
    checkpoints: Checkpoints,
    after_step: Callable[[TrainingProgress, Step], None] = lambda progress, step: None,
) -> TrainingProgress:
    """Train from the last whole checkpoint until the schedule ends. `checkpoints` then holds the best too."""
    devices = trainer.devices
    planned = schedule
    fetch_batch = lru_cache(1)(batches.batch)  # a trainer that waits fetches the next batch early

    progress = devices.from_main(checkpoints.resume() if devices.is_main else None)
    if progress is None:
        progress = TrainingProgress()
        _validate(trainer, batches, progress)
        next_save_time = _save(trainer, checkpoints, progress)
    else:
        trainer.restore(checkpoints.load(progress.step))
        schedule = planned.ending_at(progress.last_step or planned.steps)
        log.info("Resuming from the checkpoint at step %d of %d.", progress.step, schedule.steps)
        next_save_time = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS

    with bar("Training", schedule.steps, progress.step) as advance:
        while progress.step < schedule.steps:
            started = time.monotonic()
            step = _take_step(trainer, fetch_batch, schedule, progress)
            last_validated_step, _ = progress.validations[-1]
            validating = schedule.validates(progress.step, last_validated_step)
            if validating:
                _validate(trainer, batches, progress)
            progress.seconds += time.monotonic() - started

            if validating and progress.step < schedule.steps and not progress.has_stalled:
                progress.has_stalled = schedule.has_stalled(progress)
                if progress.has_stalled:
                    progress.last_step = schedule.wound_down(progress)
                elif schedule.clock:
                    progress.last_step = devices.from_main(schedule.clock.last_step(progress, planned.steps))
                schedule = planned.ending_at(progress.last_step or planned.steps)
            if validating or _is_past(next_save_time, devices):
                next_save_time = _save(trainer, checkpoints, progress)
            after_step(progress, step)
            advance(progress.step, _status(progress), total=schedule.steps)
    return progress


def _take_step(
    trainer: Trainer[Piece],
    fetch_batch: Callable[[int], tuple[Sequence[Piece], int]],
    schedule: Schedule,
    progress: TrainingProgress,
) -> Step:
    """Train on the next batch, and add the step to `progress`."""
    number = progress.step + 1
    pieces, progress.position = fetch_batch(progress.position)
    # With a seed for each step, dropout repeats itself after a resume.
    step_seed = schedule.seed * _SEED_STRIDE + number
    torch.manual_seed(step_seed * trainer.devices.count + trainer.devices.rank)
    prefetch = partial(fetch_batch, progress.position) if number < schedule.steps else lambda: None
    step = trainer.step(pieces, schedule.rate(number), prefetch)
    _check_finite(step.loss, "loss", number)
    if step.gradient_norm is not None:
        _check_finite(step.gradient_norm, "gradient", number)
    progress.losses.append(step.loss)
    return step


def _validate(trainer: Trainer[Piece], batches: Batches[Piece], progress: TrainingProgress) -> None:
    loss = trainer.evaluate(batches.validation)
    _check_finite(loss, "validation loss", progress.step)
    progress.validations.append((progress.step, loss))


def _save(trainer: Trainer[Piece], checkpoints: Checkpoints, progress: TrainingProgress) -> float:
    """Save a checkpoint, and return the time at which the next one is due."""
    started = time.monotonic()
    state = trainer.state()  # every process takes part, since the state may be sharded
    if trainer.devices.is_main:
        checkpoints.save(progress, state)
    finished = time.monotonic()
    return finished + max(_SECONDS_BETWEEN_CHECKPOINTS, (finished - started) / _MAX_SAVING_SHARE)


def _is_past(deadline: float, devices: Devices) -> bool:
    """Return whether the main process's clock is past the deadline. Every process gets the same answer."""
    past_on_main = devices.is_main and time.monotonic() > deadline
    return any(devices.total(past_on_main))


def _status(progress: TrainingProgress) -> str:
    recent_losses = progress.losses[-_STATUS_STEPS:]
    _, validation_loss = progress.validations[-1]
    return f"loss {sum(recent_losses) / len(recent_losses):.3f}  validation {validation_loss:.3f}"


def _check_finite(value: float, name: str, step: int) -> None:
    if not math.isfinite(value):
        raise TrainingError(
            f"The {name} became {value} at step {step}, most likely from too high a learning rate or from float16. "
            "The last good checkpoint is kept. Start a new run with a lower learning rate, or in float32."
        )
