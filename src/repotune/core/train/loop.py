"""The one training loop. It takes batches from one side, and a trainer computes the steps."""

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
_MOST_SAVING_SHARE = 0.05  # of the time; large checkpoints are spaced further apart
_FINAL_RATE = 0.05  # of the peak


class Weighted(Protocol):
    @property
    def weight(self) -> float:
        """The summed weight of its supervised tokens."""


Piece = TypeVar("Piece", bound=Weighted)
Given = TypeVar("Given", bound=Weighted, covariant=True)
Taken = TypeVar("Taken", bound=Weighted, contravariant=True)


@dataclass(frozen=True)
class Step:
    loss: float
    gradient_norm: float | None


class Batches(Protocol[Given]):
    """With several processes each is given its own share, and all are given equally many pieces."""

    @property
    def validation(self) -> Sequence[Given]: ...

    def batch(self, position: int) -> tuple[Sequence[Given], int]:
        """The pieces of one step, from this position in the data, and the position after them."""


class Trainer(Protocol[Taken]):
    devices: Devices

    def step(self, pieces: Sequence[Taken], rate: float, meanwhile: Callable[[], object] = ...) -> Step:
        """One update, on the mean loss over all supervised tokens. A trainer that has to wait calls `meanwhile`."""

    def evaluate(self, pieces: Sequence[Taken]) -> float: ...

    def forget(self) -> None:
        """Drop the optimiser's moments. After steps at a rate of 0, all is then as it was."""

    def state(self) -> dict[str, Any]:
        """Tensors and plain values from which `restore` can go on exactly."""

    def restore(self, state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Clock:
    """A budget in time. A few timed steps can misjudge it by a third, so each validation sets the end anew."""

    seconds: float
    most_steps: int

    def last_step(self, progress: TrainingProgress, planned: int) -> int:
        """At least half of the plan, so that a suspended process does not lose its run."""
        fitting = round(progress.step * self.seconds / progress.seconds)
        return max(progress.step, min(self.most_steps, max(fitting, planned // 2)))


@dataclass(frozen=True)
class Schedule:
    steps: int
    warmup_steps: int
    validate_every: int
    learning_rate: float
    seed: int
    decay_steps: int | None = None
    """The cosine's length, if it is not all that follows the warm-up."""
    clock: Clock | None = None

    def ending_at(self, step: int) -> "Schedule":
        """With as many validations."""
        return replace(self, steps=step, validate_every=math.ceil(self.validate_every * step / self.steps))

    def validates(self, step: int, previous: int) -> bool:
        """A clock may put the end just after a regular validation, which is then left out."""
        near_the_end = self.clock is not None and self.steps - step < self.validate_every / 2
        return step == self.steps or (step - previous >= self.validate_every and not near_the_end)

    def rate(self, step: int) -> float:
        """Linear warm-up, then a cosine. Steps count from 1."""
        if step <= self.warmup_steps:
            return self.learning_rate * step / self.warmup_steps
        progress = min(1, (step - self.warmup_steps - 1) / (self.decay_steps or self.steps - self.warmup_steps))
        return self.learning_rate * (_FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * progress)) / 2)


def train(
    trainer: Trainer[Piece],
    batches: Batches[Piece],
    schedule: Schedule,
    checkpoints: Checkpoints,
    after_step: Callable[[TrainingProgress, Step], None] = lambda progress, step: None,
) -> TrainingProgress:
    """Train to the end of the schedule, from the last whole checkpoint. `checkpoints` then holds the best too."""
    devices, fetch, planned = trainer.devices, lru_cache(1)(batches.batch), schedule

    def validate(progress: TrainingProgress) -> None:
        loss = _finite(trainer.evaluate(batches.validation), "validation loss", progress.step)
        progress.validations.append((progress.step, loss))

    def save(progress: TrainingProgress) -> float:
        """Returns when the next is due."""
        started, state = time.monotonic(), trainer.state()
        if devices.is_main:
            checkpoints.save(progress, state)
        return time.monotonic() + max(_SECONDS_BETWEEN_CHECKPOINTS, (time.monotonic() - started) / _MOST_SAVING_SHARE)

    progress = devices.from_main(checkpoints.resume() if devices.is_main else None)
    if progress is None:
        validate(progress := TrainingProgress())
        due = save(progress)
    else:
        trainer.restore(checkpoints.load(progress.step))
        schedule = planned.ending_at(progress.last_step or planned.steps)
        log.info("Resuming from the checkpoint at step %d of %d.", progress.step, schedule.steps)
        due = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS

    with bar("Training", schedule.steps, progress.step) as advance:
        while (number := progress.step + 1) <= schedule.steps:
            started = time.monotonic()
            pieces, progress.position = fetch(progress.position)
            # Dropout then repeats itself after a resume.
            torch.manual_seed((schedule.seed * 1_000_003 + number) * devices.count + devices.rank)
            ahead = partial(fetch, progress.position) if number < schedule.steps else lambda: None
            step = trainer.step(pieces, schedule.rate(number), ahead)
            progress.losses.append(_finite(step.loss, "loss", number))
            _finite(step.gradient_norm or 0, "gradient", number)
            if validating := schedule.validates(number, progress.validations[-1][0]):
                validate(progress)
            progress.seconds += time.monotonic() - started
            if validating and schedule.clock and number < schedule.steps:
                progress.last_step = devices.from_main(schedule.clock.last_step(progress, planned.steps))
                schedule = planned.ending_at(progress.last_step)
            if validating or any(devices.total(devices.is_main and time.monotonic() > due)):
                due = save(progress)
            after_step(progress, step)
            recent = progress.losses[-10:]
            status = f"loss {sum(recent) / len(recent):.3f}  validation {progress.validations[-1][1]:.3f}"
            advance(number, status, total=schedule.steps)
    return progress


def _finite(value: float, what: str, step: int) -> float:
    if not math.isfinite(value):
        raise TrainingError(
            f"The {what} became {value} at step {step}, most likely from too high a learning rate or from float16. "
            "The last good checkpoint is kept. Start a new run with a lower learning rate, or in float32."
        )
    return value
