"""What is chosen for a system on validation lines, before it is scored: the blend, and when to stay silent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer
from repotune.core.progress import bar
from repotune.core.runs.opening import UNMEASURED_THRESHOLD
from repotune.evaluate.keyboard import TypedLine, choose_threshold
from repotune.evaluate.passes import LinePass
from repotune.evaluate.verdict import bootstrap

_ENOUGH_LINES = 32  # a choice that is made on fewer is worse than the usual one


@dataclass(frozen=True)
class Calibration:
    blend: bool
    threshold: float


def calibrate(name: str, completer: Completer, holes: Iterable[Hole]) -> Calibration:
    """`holes` are whole lines. Without any, the layout stays as it is."""
    choices = (True, False) if completer.builder.layout.blend else (False,)
    losses = {blend: list[float]() for blend in choices}
    lines = {blend: list[TypedLine]() for blend in choices}
    with bar(f"Calibrating {name}", None) as advance:
        for number, hole in enumerate(holes, 1):
            line = LinePass.over(completer, hole)
            for blend in choices:
                losses[blend].append(line.loss(blend))
                lines[blend].append(TypedLine.of(line, blend))
            advance(number, "")
    blends = True in choices and not blend_hurts(losses[True], losses[False])
    enough = len(lines[blends]) >= _ENOUGH_LINES
    return Calibration(blends, choose_threshold(lines[blends]) if enough else UNMEASURED_THRESHOLD)


def blend_hurts(blended: Sequence[float], plain: Sequence[float]) -> bool:
    """From each line's loss. It helps most models, so a few lines must be clearly against it."""
    if not blended:
        return False
    rises = [with_blend - without for with_blend, without in zip(blended, plain, strict=True)]
    rise = bootstrap(rises, [str(line) for line in range(len(rises))])
    return rise.difference > 0 if len(rises) >= _ENOUGH_LINES else rise.low > 0
