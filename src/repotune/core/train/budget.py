"""Minutes as a number of steps, from the time that a few real steps take."""

import statistics
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

from repotune.core.train.loop import Piece, Trainer

_FORWARD_SHARE = 0.4  # of a step's time
_CALIBRATION_SHARE = 0.01  # of the budget


def time_steps(trainer: Trainer[Piece], batches: Iterable[Sequence[Piece]], minutes: float) -> list[float]:
    """The seconds of a few steps at a rate of 0, after one that warms up. Every process gets the main one's times."""
    taken: list[float] = []
    started = time.monotonic()
    for pieces in batches:
        trainer.step(pieces, 0.0)
        taken.append(trainer.devices.from_main(time.monotonic() - started))
        if len(taken) > 2 and sum(taken[1:]) > minutes * 60 * _CALIBRATION_SHARE:
            break
        started = time.monotonic()
    trainer.forget()
    return taken[1:]


def steps_in_minutes(minutes: float, step_seconds: Sequence[float], validated: Callable[[int], float]) -> int:
    """The most steps that fit, at least one. `validated` gives the batches that a run of so many steps validates."""
    fitting = minutes * 60 / statistics.median(step_seconds)
    counts = range(1, int(fitting) + 1)
    return max(1, bisect_right(counts, fitting, key=lambda steps: steps + _FORWARD_SHARE * validated(steps)))
