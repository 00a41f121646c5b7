"""The report as one HTML file that needs no network and runs no script."""

from importlib.resources import files

import jinja2

from repotune.evaluate.chart import gain_chart
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.next_step import advice, opening_sentence, serve_command
from repotune.evaluate.report import BASELINE, RunReport, ScoredHole

_SHOWN = 4


def render_page(report: RunReport) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    environment.filters["points"] = lambda share: f"{share * 100:+.1f}"
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))

    def won_by(winner: str, loser: str) -> list[ScoredHole]:
        """Return the lines that only one system got right, the longest first."""
        holes = (hole for hole in report.holes if hole.kind == HEADLINE)
        won = [hole for hole in holes if hole.answers[winner].exact_match > hole.answers[loser].exact_match]
        return sorted(won, key=lambda hole: -len(hole.middle))

    return template.render(
        report=report,
        opening=opening_sentence(report),
        advice=advice(report),
        serve=serve_command(report),
        wins=won_by("tuned", BASELINE),
        losses=won_by(BASELINE, "tuned"),
        shown=_SHOWN,
        chart=gain_chart(report.training),
    )
