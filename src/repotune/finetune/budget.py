"""A budget of minutes, tokens or passes, as a number of steps."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from repotune.core.config.sections import TrainSettings
from repotune.core.progress import log
from repotune.core.train.budget import steps_in_minutes
from repotune.errors import ConfigError
from repotune.finetune.packing import Pack
from repotune.finetune.stream import Stream

VALIDATION_SHARE = 0.035
"""Each validation reads this share of the tokens that the run trains on, within bounds."""
MOST_PASSES = 8
"""Where minutes are the budget. After more, a small repository's validation loss rises again."""
_BATCH_TOKENS = (1024, 8192)  # for each device; smaller steps learn worse, and larger ones only keep a GPU busy
_STEPS_PER_PASS = 16
_SAMPLED_BATCHES, _SAMPLED_TOKENS = 24, 200_000
_OVERHEAD = 1.04  # making batches and checkpoints, which the calibration does not time
_MOST_VALIDATION_BATCHES = 32
_ENDLESS = 10**9  # steps
Timer = Callable[[Iterable[Sequence[Pack]], float], list[float]]
"""`time_steps`, with its trainer given."""


class StepBudget(NamedTuple):
    planned: int
    """The smallest of the budgets that are set."""
    most: int
    """The smallest but for the minutes."""


def choose_batch_tokens(corpus_tokens: float, on_cpu: bool, devices: int) -> int:
    """Large enough for the device, but not so large that a small repository is learned in a handful of steps."""
    least, most = _BATCH_TOKENS
    return devices * (least if on_cpu else int(max(least, min(most, corpus_tokens / _STEPS_PER_PASS / devices))))


@lru_cache(1)  # the check on memory and the count of steps ask in turn
def sampled_batches(stream: Stream, batch_tokens: int) -> tuple[list[list[Pack]], int]:
    """The first few, and the position after them."""
    batches, position = [], 0
    for _ in range(max(3, min(_SAMPLED_BATCHES, _SAMPLED_TOKENS // batch_tokens))):
        packs, position = stream.batch(position, batch_tokens)
        batches.append(packs)
    return batches, position


def count_steps(stream: Stream, batch_tokens: int, settings: TrainSettings, timer: Timer) -> StepBudget:
    batches, position = sampled_batches(stream, batch_tokens)
    sampled_batches.cache_clear()
    sizes = [sum(len(pack.ids) for pack in packs) for packs in batches]
    tokens_per_step = statistics.mean(sizes)
    bounds = [settings.steps or _ENDLESS, (settings.tokens or math.inf) / tokens_per_step]
    if settings.passes and stream.windows_per_pass is None:
        raise ConfigError("A large hub dataset has no known length. Give --tokens, --steps or --minutes.")
    steps_per_pass = (stream.windows_per_pass or math.inf) * len(batches) / position
    if settings.passes:
        bounds.append(settings.passes * steps_per_pass)
    in_time = math.inf
    if settings.minutes:
        # The largest warms up, or the timed steps would pay for growing the heap.
        timed = timer([batches[sizes.index(max(sizes))], *batches], settings.minutes)
        typical = [seconds / size * tokens_per_step * _OVERHEAD for seconds, size in zip(timed, sizes, strict=False)]
        validations = settings.validations + 1
        in_time = steps_in_minutes(settings.minutes, typical, lambda steps: validations * validation_batches(steps))
        if not (settings.passes or settings.steps or settings.tokens):
            bounds.append(MOST_PASSES * steps_per_pass)
            if min(bounds) < in_time:
                said = "Training ends early, after %d passes, since more would overfit. --passes sets how many."
                log.info(said, MOST_PASSES)
    return StepBudget(max(1, round(min(in_time, *bounds))), max(1, round(min(bounds))))


def validation_batches(steps: float) -> int:
    return min(_MOST_VALIDATION_BATCHES, max(2, round(steps * VALIDATION_SHARE)))
