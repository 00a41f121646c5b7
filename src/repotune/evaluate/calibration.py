"""What is chosen for a system on validation lines, before it is tested: the blend, and when to stay silent."""

from collections.abc import Sequence

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer
from repotune.core.progress import bar
from repotune.core.runs.assessment import ServingOptions
from repotune.evaluate.keyboard import TypedLine, choose_threshold
from repotune.evaluate.passes import LinePass
from repotune.evaluate.verdict import bootstrap

ENOUGH_LINES = 32
"""A threshold that is chosen on fewer validation lines is worse than the default."""


def calibrate(name: str, completer: Completer, lines: Sequence[Hole]) -> ServingOptions:
    """The threshold of the result is None if there are too few lines to choose one."""
    may_blend = completer.builder.layout.blend
    chooses_threshold = len(lines) >= ENOUGH_LINES
    if not (may_blend or chooses_threshold):
        return ServingOptions(blend=False)
    choices = (True, False) if may_blend else (False,)
    losses: dict[bool, list[float]] = {blend: [] for blend in choices}
    typed: dict[bool, list[TypedLine]] = {blend: [] for blend in choices}
    with bar(f"Calibrating {name}", len(lines)) as advance:
        for number, line in enumerate(lines, 1):
            line_pass = LinePass.over(completer, line)
            for blend in choices:
                losses[blend].append(line_pass.loss(blend))
                if chooses_threshold:
                    typed[blend].append(TypedLine.of(line_pass, blend))
            advance(number, "")
    blend = may_blend and not blend_hurts(losses[True], losses[False])
    return ServingOptions(blend=blend, threshold=choose_threshold(typed[blend]) if chooses_threshold else None)


def blend_hurts(blended: Sequence[float], plain: Sequence[float]) -> bool:
    """Compare each line's loss. The blend helps most models, so a few lines must be clearly against it."""
    if not blended:
        return False
    rises = [with_blend - without for with_blend, without in zip(blended, plain, strict=True)]
    rise = bootstrap(rises, [str(line) for line in range(len(rises))])
    return rise.difference > 0 if len(rises) >= ENOUGH_LINES else rise.low > 0
