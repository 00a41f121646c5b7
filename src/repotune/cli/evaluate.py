"""`repotune eval`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import benchmark_text
from repotune.errors import ConfigError


def evaluate(
    model: options.Model,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Folders to score on. A run's own by default.")
    ] = None,
    as_json: options.Json = False,
    holes: options.Holes = None,
    minutes: Annotated[float | None, typer.Option(help="Score fewer holes if they would take longer.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="REF", help="Score only lines written after this commit.")
    ] = None,
    benchmark: Annotated[Path | None, typer.Option(metavar="FILE", help="Score on a HumanEval-Infilling file.")] = None,
    execute: Annotated[
        bool, typer.Option("--execute-model-output", help="For pass@1, run what the model writes. No sandbox.")
    ] = False,
    test: options.Test = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
) -> None:
    """Score a model on held-out files, on fresh code, or on a public benchmark."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.core.runs.run import Run

    own = (
        Run.open(Path(model)).record.settings.model_copy(update={"device": "auto"}) if Run.exists(Path(model)) else None
    )
    flags = {"eval.holes": holes, "eval.minutes": minutes, "device": device, "dtype": dtype}
    settings = read_settings(Settings, config, flags | options.corpus_flags(test=test), own)

    if (benchmark and (paths or since)) or (execute and not benchmark):
        raise ConfigError("--benchmark takes no PATH or --since, and --execute-model-output needs --benchmark.")
    if benchmark:
        from repotune.app.benchmarking import run_benchmark

        every = settings.model_copy(update={"eval": settings.eval.model_copy(update={"holes": holes})})
        results = run_benchmark(model, benchmark, execute, every)
        print(json.dumps(results, indent=1) if as_json else benchmark_text(results))
        return

    from repotune.app import evaluating
    from repotune.cli.report_text import report_text

    report = evaluating.evaluate(model, paths or [], settings, since)
    print(json.dumps(report.to_json(), indent=1) if as_json else report_text(report))
