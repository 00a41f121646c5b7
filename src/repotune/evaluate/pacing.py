"""How many lines there is time to score. The clock has its say here, before scoring, and nowhere else.

No result is looked at, so the interval of a verdict on the shorter list stays valid.
"""

import time
from dataclasses import replace

from repotune.core.progress import log
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import spread
from repotune.evaluate.scoring import answer_holes
from repotune.evaluate.systems import Systems

TIMED_LINES = 3

# These are shares of the time for one system. There are up to five, and the other scorers follow them.
_TEST_SHARE = 0.23
_VALIDATION_SHARE = 0.04
_FEWEST_CLUSTERS_IN_A_HURRY = 5
_FEWEST_VALIDATION_LINES = 5
_SLOWEST_SECONDS_PER_HOLE = 20  # if even this pace would do, nothing is timed


def within_time(eval_set: EvalSet, systems: Systems, seconds: float, hurried: bool) -> EvalSet:
    """Return the first part of the lines, as many as can be scored in `seconds`.

    A `hurried` set is that of a `fit` whose time is nearly up. Its first lines are each from another file.
    """
    if hurried:
        eval_set = replace(eval_set, clusters=spread(eval_set.clusters))
    if eval_set.holes * _SLOWEST_SECONDS_PER_HOLE <= seconds * _TEST_SHARE:
        return eval_set
    seconds_per_hole = _seconds_per_hole(eval_set, systems)
    holes_per_cluster = eval_set.holes / len(eval_set.clusters)
    clusters = round(seconds * _TEST_SHARE / seconds_per_hole / holes_per_cluster)
    validation_lines = round(seconds * _VALIDATION_SHARE / seconds_per_hole)
    fewest_clusters = _FEWEST_CLUSTERS_IN_A_HURRY if hurried else 1
    shorter = eval_set.shortened(max(fewest_clusters, clusters), max(_FEWEST_VALIDATION_LINES, validation_lines))
    if shorter.lines < eval_set.lines and not hurried:
        log.warning("There is time for %d lines only. Raise `eval.minutes` for more.", shorter.lines)
    return shorter


def _seconds_per_hole(eval_set: EvalSet, systems: Systems) -> float:
    completer = systems.completer(systems.models[0], eval_set.codebase)
    completer.builder.snapshot()  # building the index is no part of the pace
    lines = eval_set.first_lines(TIMED_LINES)
    started = time.perf_counter()
    answer_holes("a few lines, to time them", completer, [lines], eval_set.languages)
    return (time.perf_counter() - started) / len(lines)
