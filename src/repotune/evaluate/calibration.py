"""What is chosen for a system on validation lines, before it is scored: the blend, and when to stay silent."""

from collections.abc import Iterable
from dataclasses import dataclass

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer
from repotune.core.progress import bar
from repotune.core.runs.opening import UNMEASURED_THRESHOLD
from repotune.evaluate.keyboard import TypedLine, choose_threshold
from repotune.evaluate.passes import LinePass

_LINES_FOR_A_THRESHOLD = 32  # one chosen on fewer is worse than the usual one


@dataclass(frozen=True)
class Calibration:
    blend: bool
    threshold: float


def calibrate(name: str, completer: Completer, holes: Iterable[Hole]) -> Calibration:
    """`holes` are whole lines. Without any, the layout stays as it is."""
    choices = (True, False) if completer.builder.layout.blend else (False,)
    losses, lines = dict.fromkeys(choices, 0.0), {blend: list[TypedLine]() for blend in choices}
    with bar(f"Calibrating {name}", None) as advance:
        for number, hole in enumerate(holes, 1):
            line = LinePass.over(completer, hole)
            for blend in choices:
                losses[blend] += line.loss(blend)
                lines[blend].append(TypedLine.of(line, blend))
            advance(number, "")
    best = min(choices, key=losses.__getitem__)
    enough = len(lines[best]) >= _LINES_FOR_A_THRESHOLD
    return Calibration(best, choose_threshold(lines[best]) if enough else UNMEASURED_THRESHOLD)
