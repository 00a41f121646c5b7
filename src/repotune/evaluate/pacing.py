"""How many lines there is time to score. The clock has its say here, before scoring, and nowhere else.

No result is looked at, so the interval of a verdict on the shorter list stays valid.
"""

import time
from bisect import bisect_left
from itertools import accumulate

from repotune.core.progress import log
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import headline_holes
from repotune.evaluate.scoring import answer_holes
from repotune.evaluate.systems import Systems

TIMED_HOLES = 10

# These are shares of the time, each for one system. The other scorers get the rest.
_TEST_SHARE = 0.35
_SAMPLE_SHARE = 0.03
_VALIDATION_SHARE = 0.03
_SYSTEMS = 5  # at the most, if all get every hole
_FEWEST_LINES_IN_A_HURRY = 20
_FEWEST_SAMPLE_LINES = 16
_FEWEST_VALIDATION_LINES = 5
_SLOWEST_SECONDS_PER_HOLE = 20  # if even this pace would do, nothing is timed


def within_time(eval_set: EvalSet, systems: Systems, seconds: float, hurried: bool) -> EvalSet:
    """Return the first part of the lines, as many as can be scored in `seconds`.

    A `hurried` set is that of a `fit` whose time is nearly up.
    """
    holes_for_all = _SYSTEMS * eval_set.holes
    if holes_for_all * _SLOWEST_SECONDS_PER_HOLE <= seconds:
        return eval_set
    num_holes = seconds / _seconds_per_hole(eval_set, systems)
    if holes_for_all <= num_holes:
        return eval_set

    lines_so_far = list(accumulate(len(headline_holes(cluster)) for cluster in eval_set.clusters))

    def clusters_for(lines: float) -> int:
        return bisect_left(lines_so_far, lines) + 1

    lines = max(_FEWEST_LINES_IN_A_HURRY if hurried else 1, num_holes * _TEST_SHARE)
    spare_holes = max(0, lines - eval_set.lines) / 2  # for each of the other systems, and for validation
    shorter = eval_set.shortened(
        clusters=clusters_for(lines),
        sample=clusters_for(max(_FEWEST_SAMPLE_LINES, num_holes * _SAMPLE_SHARE + spare_holes)),
        validation_lines=round(max(_FEWEST_VALIDATION_LINES, num_holes * _VALIDATION_SHARE + spare_holes)),
    )
    if shorter.lines < eval_set.lines and not hurried:
        log.warning("There is time for %d lines only. Raise `eval.minutes` for more.", shorter.lines)
    return shorter


def _seconds_per_hole(eval_set: EvalSet, systems: Systems) -> float:
    completer = systems.completer(systems.models[0], eval_set.codebase)
    lines = headline_holes(*eval_set.clusters)[:TIMED_HOLES]
    for line in lines:  # building the index is no part of the pace
        eval_set.codebase.snapshot_at(line, completer.builder.tokenizer)
    started = time.perf_counter()
    answer_holes("a few lines, to time them", completer, [lines], eval_set.languages)
    return (time.perf_counter() - started) / len(lines)
