"""`repotune stats` prints the usage counts that the servers have kept."""

import json
from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import table

_SHOWN_DAYS = 14


def stats(
    run: Annotated[
        Path | None,
        typer.Argument(metavar="[RUN]", help="A run folder. By default, this project's and the bases."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show how many suggestions were accepted in editors, and how much typing that saved."""
    from repotune.core.runs.naming import parse_run_name
    from repotune.core.runs.registry import run_for
    from repotune.core.runs.run import Run
    from repotune.core.runs.usage import UsageLog, usage_tables

    if run:
        run_name = parse_run_name(run)
        counts = UsageLog.of(Run.named(run_name.folder if run_name else run, optional=True)).read()
    else:
        counts = UsageLog.without_a_run().read()
        if own := run_for(Path.cwd()):
            counts += UsageLog.of(Run.open(own.folder)).read()
    tables = usage_tables(counts)
    if as_json:
        print(json.dumps(tables, indent=1))
    elif not tables["day"]:
        print("No suggestion has been shown yet. `repotune serve` and `repotune lsp` count them.")
    else:
        recent = tables | {"day": tables["day"][-_SHOWN_DAYS:]}
        print("\n\n".join(_table_text(grouping, rows) for grouping, rows in recent.items()))


def _table_text(grouping: str, rows: list[dict[str, int]]) -> str:
    from repotune.core.runs.usage import EARLIER, REMOTE

    generation_names = {0: "base", EARLIER: "earlier fits", REMOTE: "team server"}
    is_reported = any("checked" in row for row in rows)
    reported_titles = ("partly accepted", "still there") if is_reported else ()
    cells: list[tuple[object, ...]] = [(grouping, "shown", "accepted", "share", *reported_titles, "characters saved")]
    for row in rows:
        label = generation_names.get(row[grouping], row[grouping])
        share = row["accepted"] / max(1, row["shown"])
        kept = f"{row['kept']} of {row['checked']}" if row.get("checked") else ""
        reported = (row.get("partly_accepted", ""), kept) if is_reported else ()
        cells.append((label, row["shown"], row["accepted"], f"{share:.0%}", *reported, row["characters"]))
    return table(cells)
