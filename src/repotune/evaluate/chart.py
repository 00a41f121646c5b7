"""The report's picture: what training gained in validation, by the minute."""

from dataclasses import dataclass

from repotune.core.runs.generation import TrainingSummary

_WIDTH = 640
_HEIGHT = 180
_TICKS = 4
_MOST_LABELS = 8
_LEAST_RANGE = 0.02


@dataclass(frozen=True)
class ChartPoint:
    x: float
    y: float
    label: str
    """The minute. It is empty where there are too many points to label each."""
    is_kept: bool


@dataclass(frozen=True)
class Chart:
    points: list[ChartPoint]
    ticks: list[tuple[float, str]]
    """The height and the label of each line of the grid."""
    width: int = _WIDTH
    height: int = _HEIGHT


def gain_chart(training: TrainingSummary) -> Chart:
    """The gain is the share by which the validation loss has fallen since the start."""
    _, first_loss = training.validations[0]
    gains = {step: 1 - loss / first_loss if first_loss else 0.0 for step, loss in training.validations}
    low = min(gains.values())
    high = max(low + _LEAST_RANGE, *gains.values())
    last_step = max(1, *gains)

    def height_of(gain: float) -> float:
        return round((high - gain) / (high - low) * _HEIGHT, 1)

    points = []
    labelled_every = len(gains) // _MOST_LABELS + 1
    for number, (step, gain) in enumerate(gains.items()):
        share = step / last_step
        label = "" if number % labelled_every else f"{share * training.seconds / 60:.1f}"
        points.append(ChartPoint(round(share * _WIDTH, 1), height_of(gain), label, step == training.best_step))
    levels = [low + (high - low) * number / _TICKS for number in range(_TICKS + 1)]
    return Chart(points, [(height_of(level), f"{level:+.1%}") for level in levels])
