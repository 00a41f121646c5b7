"""A budget of minutes, tokens or passes, as a number of steps."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from repotune.core.config.sections import MOST_PASSES, TrainSettings
from repotune.core.progress import log
from repotune.core.train.budget import steps_in_minutes
from repotune.errors import ConfigError
from repotune.finetune.packing import Pack
from repotune.finetune.stream import Stream

VALIDATION_SHARE = 0.035
"""Each validation reads this share of the tokens that the run trains on, within bounds."""
# Smaller steps learn worse, and larger ones only keep a GPU busy.
_MIN_BATCH_TOKENS_PER_DEVICE = 1024
_MAX_BATCH_TOKENS_PER_DEVICE = 8192
_MIN_STEPS_PER_PASS = 16
_MIN_SAMPLED_BATCHES = 3
_MAX_SAMPLED_BATCHES = 24
_SAMPLED_TOKENS = 200_000
_OVERHEAD = 1.04  # for making batches and checkpoints, which the calibration does not time
_MIN_VALIDATION_BATCHES = 2
_MAX_VALIDATION_BATCHES = 32
_ENDLESS_STEPS = 10**9
_LEAST_PATIENCE = 100  # steps; over fewer, validation's own noise would decide

Timer = Callable[[Iterable[Sequence[Pack]], float], list[float]]
"""A timer is `time_steps` with its trainer given."""


class StepBudget(NamedTuple):
    planned: int
    """The number of steps that the smallest budget allows."""
    most: int
    """The number of steps that the budgets other than the minutes allow."""
    patience: int | None
    """The steps without a better validation after which training stops. Only a budget of minutes alone has that."""


def choose_batch_tokens(corpus_tokens: float, on_cpu: bool, devices: int) -> int:
    """Return a size that suits the device, but at which a small repository is not learned in a handful of steps."""
    if on_cpu:
        return devices * _MIN_BATCH_TOKENS_PER_DEVICE
    per_device = min(_MAX_BATCH_TOKENS_PER_DEVICE, corpus_tokens / _MIN_STEPS_PER_PASS / devices)
    return devices * int(max(_MIN_BATCH_TOKENS_PER_DEVICE, per_device))


@lru_cache(1)  # the check on memory and the count of steps ask in turn
def sampled_batches(stream: Stream, batch_tokens: int) -> tuple[list[list[Pack]], int]:
    """Return the stream's first few batches, and the position after them."""
    num_batches = max(_MIN_SAMPLED_BATCHES, min(_MAX_SAMPLED_BATCHES, _SAMPLED_TOKENS // batch_tokens))
    batches = []
    position = 0
    for _ in range(num_batches):
        packs, position = stream.batch(position, batch_tokens)
        batches.append(packs)
    return batches, position


def count_steps(stream: Stream, batch_tokens: int, settings: TrainSettings, timer: Timer) -> StepBudget:
    batches, num_sampled_windows = sampled_batches(stream, batch_tokens)
    sampled_batches.cache_clear()
    if settings.passes and stream.windows_per_pass is None:
        raise ConfigError("A large hub dataset has no known length. Give --tokens, --steps or --minutes.")
    tokens_per_step = statistics.mean(map(_count_tokens, batches))
    steps_per_pass = (stream.windows_per_pass or math.inf) * len(batches) / num_sampled_windows

    max_steps: float = settings.steps or _ENDLESS_STEPS
    if settings.tokens:
        max_steps = min(max_steps, settings.tokens / tokens_per_step)
    if settings.passes:
        max_steps = min(max_steps, settings.passes * steps_per_pass)

    steps_in_time = math.inf
    patience = None
    if settings.minutes:
        steps_in_time = _steps_in_time(batches, tokens_per_step, settings.minutes, settings.validations, timer)
        if not (settings.passes or settings.steps or settings.tokens):
            max_steps = min(max_steps, MOST_PASSES * steps_per_pass)
            if math.isfinite(steps_per_pass):
                patience = max(_LEAST_PATIENCE, round(steps_per_pass))
            if max_steps < steps_in_time:
                message = "Training ends early, after %d passes, since more would overfit. --passes sets how many."
                log.info(message, MOST_PASSES)
    return StepBudget(max(1, round(min(steps_in_time, max_steps))), max(1, round(max_steps)), patience)


def _steps_in_time(
    batches: list[list[Pack]], tokens_per_step: float, minutes: float, validations: int, timer: Timer
) -> float:
    # The largest batch warms up, or the timed steps would pay for growing the heap.
    timings = timer([max(batches, key=_count_tokens), *batches], minutes)
    seconds_per_step = [
        seconds / _count_tokens(packs) * tokens_per_step * _OVERHEAD
        for seconds, packs in zip(timings, batches, strict=False)
    ]
    return steps_in_minutes(minutes, seconds_per_step, lambda steps: (validations + 1) * validation_batches(steps))


def _count_tokens(packs: Sequence[Pack]) -> int:
    return sum(len(pack.ids) for pack in packs)


def validation_batches(steps: float) -> int:
    return min(_MAX_VALIDATION_BATCHES, max(_MIN_VALIDATION_BATCHES, round(steps * VALIDATION_SHARE)))
