"""`repotune eval` scores a model, and prints the report."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import benchmark_text
from repotune.errors import ConfigError

if TYPE_CHECKING:
    from repotune.core.config.settings import Settings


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
    """Score a model on held-out commits or files, on fresh code, or on a public benchmark."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    flags = {"eval.holes": holes, "eval.minutes": minutes, "device": device, "dtype": dtype}
    settings = read_settings(Settings, config, flags | options.corpus_flags(test=test), _settings_of_run(model))

    has_stray_option = (paths or since) if benchmark else execute
    if has_stray_option:
        raise ConfigError("--benchmark takes no PATH or --since, and --execute-model-output needs --benchmark.")
    if benchmark:
        from repotune.app.training.benchmarking import run_benchmark

        # Only --holes limits a benchmark. The number that a run was scored on does not.
        scoring = settings.eval.model_copy(update={"holes": holes})
        results = run_benchmark(model, benchmark, execute, settings.model_copy(update={"eval": scoring}))
        print(json.dumps(results, indent=1) if as_json else benchmark_text(results))
        return

    from repotune.app.training import evaluating
    from repotune.cli.report_text import report_text

    report = evaluating.evaluate(model, paths or [], settings, since)
    print(json.dumps(report.to_json(), indent=1) if as_json else report_text(report))


def _settings_of_run(model: str) -> "Settings | None":
    """Return the settings that a run was made with, for any device. Return None if `model` names no run."""
    from repotune.core.runs.naming import parse_run_name
    from repotune.core.runs.run import Run

    run_name = parse_run_name(model)
    if run_name is None:
        return None
    generation = run_name.generation_in(Run.open(run_name.folder))
    return generation.record.settings.model_copy(update={"device": "auto"})
