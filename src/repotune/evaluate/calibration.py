"""What is chosen for a system on validation lines, before it is scored: the blend, and when to stay silent."""

from dataclasses import dataclass

from repotune.core.engine.completer import Completer
from repotune.core.progress import bar
from repotune.core.runs.opening import UNMEASURED_THRESHOLD
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.keyboard import TypedLine, choose_threshold
from repotune.evaluate.passes import LinePass, whole_line

_FEWEST_LINES, _LINES_PER_HOLE = 16, 0.25


@dataclass(frozen=True)
class Calibration:
    blend: bool
    threshold: float


def calibrate(name: str, completer: Completer, eval_set: EvalSet) -> Calibration:
    clusters = eval_set.draw("validation", max(_FEWEST_LINES, int(eval_set.count * _LINES_PER_HOLE)))
    holes = [whole_line(hole) for cluster in clusters for hole in cluster if hole.kind == HEADLINE]
    if not holes:
        return Calibration(completer.builder.layout.blend, UNMEASURED_THRESHOLD)
    choices = (False, True) if completer.builder.layout.blend else (False,)
    losses, lines = dict.fromkeys(choices, 0.0), {blend: list[TypedLine]() for blend in choices}
    with bar(f"Calibrating {name}", len(holes)) as advance:
        for number, hole in enumerate(holes, 1):
            line = LinePass.over(completer, hole)
            for blend in choices:
                losses[blend] += line.loss(blend)
                lines[blend].append(TypedLine.of(line, blend))
            advance(number, "")
    best = min(choices, key=losses.__getitem__)
    return Calibration(best, choose_threshold(lines[best]))
