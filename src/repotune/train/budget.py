"""Minutes, tokens or passes, as a number of steps."""

import math
import statistics
import time
from collections.abc import Sequence

from repotune.config.settings import TrainSettings
from repotune.examples.packing import Pack
from repotune.examples.stream import ExampleStream
from repotune.train.loop import Task, accumulate

VALIDATION_SHARE = 0.035
"""Each validation reads this share of the tokens that the run trains on, within bounds."""

_SAMPLED_BATCHES = 24
_FORWARD_SHARE = 0.4  # of a step's time
_OVERHEAD = 1.1  # making batches, the optimiser and checkpoints, which the calibration does not time
_CALIBRATION_SHARE = 0.015  # of the budget
_MOST_VALIDATION_BATCHES = 32


def count_steps(task: Task[Pack], stream: ExampleStream, settings: TrainSettings) -> int:
    """The smallest of the budgets that are set."""
    batches, position = [], 0
    for _ in range(_SAMPLED_BATCHES):
        packs, position = task.batch(position)
        batches.append(packs)
    tokens_per_step = sum(map(_tokens, batches)) / len(batches)
    bounds = [settings.steps or math.inf, (settings.tokens or math.inf) / tokens_per_step]
    if settings.passes:
        bounds.append(settings.passes * stream.windows_per_pass * len(batches) / position)
    if settings.minutes:
        seconds = settings.minutes * 60
        per_token = _seconds_per_token(task, batches, seconds * _CALIBRATION_SHARE)
        steps = seconds / (per_token * tokens_per_step * _OVERHEAD)
        bounds.append(steps - (settings.validations + 1) * validation_batches(steps) * _FORWARD_SHARE)
    return max(1, round(min(bounds)))


def validation_batches(steps: float) -> int:
    return min(_MOST_VALIDATION_BATCHES, max(2, round(steps * VALIDATION_SHARE)))


def _seconds_per_token(task: Task[Pack], batches: list[Sequence[Pack]], seconds: float) -> float:
    """Time real steps without applying them. The first only warms up."""
    rates: list[float] = []
    deadline = time.monotonic() + seconds
    for packs in batches:
        started = time.monotonic()
        accumulate(task, packs)
        rates.append((time.monotonic() - started) / _tokens(packs))
        if len(rates) > 2 and time.monotonic() > deadline:
            break
    for parameter in task.parameters.values():
        parameter.grad = None
    return statistics.median(rates[1:])


def _tokens(packs: Sequence[Pack]) -> int:
    return sum(len(pack.ids) for pack in packs)
