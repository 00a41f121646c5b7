"""Turning a budget of minutes into a number of steps, by timing a few real steps."""

import statistics
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

from repotune.core.train.loop import Piece, Trainer

_FORWARD_SHARE = 0.4  # of a step's time
_CALIBRATION_SHARE = 0.01  # of the budget
_MIN_TIMED_STEPS = 2


def time_steps(trainer: Trainer[Piece], batches: Iterable[Sequence[Piece]], minutes: float) -> list[float]:
    """Return the seconds that each of a few steps takes at a learning rate of 0.

    The first step only warms up, and is left out. Every process gets the main process's times.
    """
    calibration_seconds = minutes * 60 * _CALIBRATION_SHARE
    step_seconds: list[float] = []
    started = time.monotonic()
    for number, pieces in enumerate(batches):
        trainer.step(pieces, 0.0)
        elapsed = trainer.devices.from_main(time.monotonic() - started)
        if number > 0:
            step_seconds.append(elapsed)
        if len(step_seconds) >= _MIN_TIMED_STEPS and sum(step_seconds) > calibration_seconds:
            break
        started = time.monotonic()
    trainer.forget()
    return step_seconds


def steps_in_minutes(minutes: float, step_seconds: Sequence[float], validated: Callable[[int], float]) -> int:
    """Return the most steps that fit in the budget together with their validations, and at least one.

    `validated` gives the number of batches that a run of so many steps validates on.
    """

    def cost_in_steps(steps: int) -> float:
        return steps + _FORWARD_SHARE * validated(steps)

    budget_in_steps = minutes * 60 / statistics.median(step_seconds)
    candidates = range(1, int(budget_in_steps) + 1)
    return max(1, bisect_right(candidates, budget_in_steps, key=cost_in_steps))
