"""`repotune eval`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import report_text


def evaluate(
    model: options.Model,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Folders to score on. A run's own by default.")
    ] = None,
    as_json: options.Json = False,
    holes: options.Holes = None,
    minutes: Annotated[float | None, typer.Option(help="Score fewer holes if they would take longer.")] = None,
    test: options.Test = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
) -> None:
    """Score a model on held-out files."""
    from repotune.config.reading import read_settings
    from repotune.config.settings import Settings
    from repotune.pipeline.run import Run

    own = (
        Run.open(Path(model)).record.settings.model_copy(update={"device": "auto"}) if Run.exists(Path(model)) else None
    )
    flags = {"eval.holes": holes, "eval.minutes": minutes, "device": device, "dtype": dtype}
    settings = read_settings(Settings, config, flags | options.corpus_flags(test=test), own)

    from repotune.pipeline import judging

    report = judging.evaluate(model, paths or [], settings)
    print(json.dumps(report, indent=1) if as_json else report_text(report))
