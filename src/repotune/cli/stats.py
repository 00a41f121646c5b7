"""`repotune stats`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import table

_ROWS = 14


def stats(
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN]", help="A run folder. By default, models that have none.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show how many suggestions were accepted in editors, and how much typing that saved."""
    from repotune.core.runs.run import Run
    from repotune.core.runs.usage import UsageLog, usage_tables

    tables = usage_tables(UsageLog.of(Run.named(run, optional=True) if run else None).read())
    if as_json:
        print(json.dumps(tables, indent=1))
    elif not tables["day"]:
        print("No suggestion has been shown yet. `repotune serve` and `repotune lsp` count them.")
    else:
        print(*(_text(name, rows[-_ROWS:] if name == "day" else rows) for name, rows in tables.items()), sep="\n\n")


def _text(name: str, rows: list[dict[str, int]]) -> str:
    from repotune.core.runs.usage import EARLIER

    cells = (
        (
            {0: "base", EARLIER: "earlier fits"}.get(row[name], row[name]),
            row["shown"],
            row["accepted"],
            f"{row['accepted'] / max(1, row['shown']):.0%}",
            row["characters"],
        )
        for row in rows
    )
    return table([(name, "shown", "accepted", "share", "characters saved"), *cells])
