"""`repotune refresh`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from repotune.cli import options


def refresh(
    run: options.RunFolder,
    minutes: Annotated[float | None, typer.Option(help="Train for at most about this long: 2.")] = None,
    steps: Annotated[int | None, typer.Option(help="Train for this many steps.")] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Serve the generation before this one again.")] = False,
    holes: Annotated[int | None, typer.Option(help="Compare old and new on this many held-out passages: 24.")] = None,
    until: options.Until = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Learn what has changed since a run was made, and serve the result if it is no worse."""
    from repotune.app import refreshing
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.core.runs.run import Run

    if rollback:
        done = refreshing.rollback(run)
    else:
        own = Run.named(run).record.settings.model_dump()
        own |= {"device": "auto", "devices": 1, "final": False}
        own["train"] |= dict.fromkeys(("minutes", "tokens", "passes", "steps")) | {"validations": 2}
        own["corpus"]["until"], own["eval"]["holes"] = None, refreshing.PASSAGES
        budget = {"train.minutes": refreshing.MINUTES if minutes is None and steps is None else minutes}
        flags = budget | {"train.steps": steps, "eval.holes": holes, "corpus.until": until, "device": device}
        done = refreshing.refresh(run, read_settings(Settings, None, flags, Settings.model_validate(own)))
    print(json.dumps(asdict(done), indent=1) if as_json else done.summary)
