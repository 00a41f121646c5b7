"""`repotune refresh` brings a run up to date with its code, or rolls it back."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repotune.cli import options

if TYPE_CHECKING:
    from repotune.core.config.settings import Settings

_VALIDATIONS = 2


def refresh(
    run: options.RunFolder,
    minutes: Annotated[float | None, typer.Option(help="Train for at most about this long: 2.")] = None,
    passes: Annotated[float | None, typer.Option(help="Train for this many passes over the new code.")] = None,
    steps: Annotated[int | None, typer.Option(help="Train for this many steps.")] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Serve the generation before this one again.")] = False,
    holes: Annotated[int | None, typer.Option(help="Validate and test on this many passages and lines: 24.")] = None,
    until: options.Until = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Learn what has changed since a run was made, and serve the result if it is no worse."""
    from repotune.app.training import refreshing
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    if rollback:
        outcome = refreshing.rollback(run)
    else:
        if minutes is None and passes is None and steps is None:
            minutes = refreshing.MINUTES
        flags = {
            "train.minutes": minutes,
            "train.passes": passes,
            "train.steps": steps,
            "eval.holes": holes,
            "corpus.until": until,
            "device": device,
        }
        settings = read_settings(Settings, None, flags, _inherited_settings(run))
        outcome = refreshing.refresh(run, settings)
    print(json.dumps(asdict(outcome), indent=1) if as_json else outcome.summary)


def _inherited_settings(run: Path) -> "Settings":
    """Return the run's settings, without the devices, the budget and the commit of its last training."""
    from repotune.core.config.settings import Settings
    from repotune.core.runs.run import Run

    values = Run.named(run).latest.record.settings.model_dump()
    values |= {"device": "auto", "devices": 1, "final": False}
    values["train"] |= {"minutes": None, "tokens": None, "passes": None, "steps": None, "validations": _VALIDATIONS}
    values["corpus"]["until"] = None
    values["eval"]["holes"] = None
    return Settings.model_validate(values)
