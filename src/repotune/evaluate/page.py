"""The report as one HTML file that needs no network and runs no script."""

from importlib.resources import files
from statistics import fmean
from typing import Any

import jinja2

from repotune.core.runs.generation import TrainingSummary
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.next_step import advice, serve_command
from repotune.evaluate.report import BASELINE, RunReport, ScoredHole

_WIDTH = 640
_HEIGHT = 200
_MOST_POINTS = 200
_SHOWN = 12


def render_page(report: RunReport) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    environment.filters["points"] = lambda share: f"{share * 100:+.1f}"
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))

    def won_by(winner: str, loser: str) -> list[ScoredHole]:
        holes = (hole for hole in report.holes if hole.kind == HEADLINE)
        return [hole for hole in holes if hole.answers[winner].exact_match > hole.answers[loser].exact_match]

    return template.render(
        report=report,
        advice=advice(report),
        serve=serve_command(report),
        wins=won_by("tuned", BASELINE),
        losses=won_by(BASELINE, "tuned"),
        shown=_SHOWN,
        chart=_chart(report.training),
    )


def _chart(training: TrainingSummary) -> dict[str, Any]:
    losses = training.losses
    steps = len(losses)
    reach = max(1, steps // 15)  # one batch is a few windows, so its loss alone is mostly noise
    sampled = range(1, steps + 1, -(-steps // _MOST_POINTS))
    smooth = [(step, fmean(losses[max(0, step - reach) : step + reach - 1])) for step in sampled]
    values = [loss for _, loss in (*smooth, *training.validations)]
    margin = (max(values) - min(values)) * 0.08 or 0.1
    low = min(values) - margin
    high = max(values) + margin

    def place(step: float, loss: float) -> tuple[float, float]:
        return round(step / steps * _WIDTH, 1), round((high - loss) / (high - low) * _HEIGHT, 1)

    ticks = [low + (high - low) * part / 4 for part in range(5)]
    return {
        "width": _WIDTH,
        "height": _HEIGHT,
        "training": [place(*point) for point in smooth],
        "validation": [(*place(step, loss), step) for step, loss in training.validations],
        "ticks": [(place(0, loss)[1], f"{loss:.2f}") for loss in ticks],
    }
