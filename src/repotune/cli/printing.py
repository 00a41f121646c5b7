"""Tables and short results as terminal text."""

import re
from collections.abc import Sequence
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def safe(text: object) -> str:
    """A file name cannot move the cursor or start a new line."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def table(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """The first columns are aligned left, and the rest right."""
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = ["<" if number < text_columns else ">" for number in range(len(widths))]
    lines = (zip(row, aligns, widths, strict=True) for row in cells)
    return "\n".join("  " + "  ".join(f"{cell:{to}{width}}" for cell, to, width in line).rstrip() for line in lines)


def acceptance_text(shares: Sequence[float]) -> str:
    return ", ".join(f"{share:.0%} at depth {depth}" for depth, share in enumerate(shares, 1))


def benchmark_text(results: dict[str, Any]) -> str:
    names = {"exact_match": "exact match", "pass_at_1": "pass@1"}
    scores = [key for key in names if key in results["systems"]["base"]]
    rows = [(name, own["n"], *(f"{own[key]:.1%}" for key in scores)) for name, own in results["systems"].items()]
    lines = [table([("", "problems", *map(names.get, scores)), *rows])]
    for key, gain in results["tuned_versus_base"].items():
        points, low, high = (100 * gain[part] for part in ("difference", "low", "high"))
        lines.append(f"Tuning changed {names[key]} by {points:+.1f} points (95% interval {low:+.1f} to {high:+.1f}).")
    return "\n".join(lines)
