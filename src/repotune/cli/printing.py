"""This module turns tables and short results into terminal text."""

import re
from collections.abc import Sequence
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_BENCHMARK_SCORE_TITLES = {"exact_match": "exact match", "pass_at_1": "pass@1"}


def safe(text: object) -> str:
    """Return the text with control characters escaped, so that a file name cannot move the cursor or start a line."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def table(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Return the rows as an indented table. The first `text_columns` columns are aligned left, and the rest right."""
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [
            cell.ljust(widths[column]) if column < text_columns else cell.rjust(widths[column])
            for column, cell in enumerate(row)
        ]
        lines.append("  " + "  ".join(padded).rstrip())
    return "\n".join(lines)


def acceptance_text(shares: Sequence[float]) -> str:
    return ", ".join(f"{share:.0%} at depth {depth}" for depth, share in enumerate(shares, 1))


def benchmark_text(results: dict[str, Any]) -> str:
    systems = results["systems"]
    scores = [score for score in _BENCHMARK_SCORE_TITLES if score in systems["base"]]
    rows = [["", "problems", *(_BENCHMARK_SCORE_TITLES[score] for score in scores)]]
    for name, system in systems.items():
        rows.append([name, system["n"], *(f"{system[score]:.1%}" for score in scores)])
    lines = [table(rows)]
    for score, gain in results["tuned_versus_base"].items():
        title = _BENCHMARK_SCORE_TITLES[score]
        interval = f"95% interval {_points(gain['low'])} to {_points(gain['high'])}"
        lines.append(f"Tuning changed {title} by {_points(gain['difference'])} points ({interval}).")
    return "\n".join(lines)


def _points(share: float) -> str:
    return f"{100 * share:+.1f}"
