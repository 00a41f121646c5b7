"""`repotune fit` learns the code, and prints the verdict and what to do next."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import acceptance_text, table
from repotune.core.shell import command_line
from repotune.errors import ConfigError

if TYPE_CHECKING:
    from repotune.app.training.fitting import Fitted
    from repotune.evaluate.report import RunReport


def fit(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Repositories, JSONL or Parquet files, or hub datasets.")
    ],
    base: options.Base = None,
    minutes: Annotated[float | None, typer.Option(help="Train for about this long. 10 if no budget is set.")] = None,
    tokens: Annotated[int | None, typer.Option(help="Train on about this many tokens.")] = None,
    passes: Annotated[float | None, typer.Option(help="Train for this many passes over the code.")] = None,
    steps: Annotated[int | None, typer.Option(help="Train for this many steps.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run folder. runs/NAME by default.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Replace the run in that folder.")] = False,
    backend: Annotated[str | None, typer.Option(help="Who computes the steps: local, unsloth or tinker.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Send code to Tinker and be billed without being asked.")] = False,
    quantize: Annotated[str | None, typer.Option(help="4bit trains over a 4-bit base, in far less memory.")] = None,
    recipe: Annotated[str | None, typer.Option(help="Start from ready settings: tinker.")] = None,
    dataset_share: Annotated[float | None, typer.Option(help="A dataset's share beside a repository: 0.25.")] = None,
    prompt_format: Annotated[str | None, typer.Option(help="For chat records: template, plain or sft.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak rate. Derived from the base.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Then train a draft head, for faster answers.")] = False,
    edits: Annotated[bool, typer.Option("--edits", help="Learn next edits too, from the git history.")] = False,
    final: Annotated[
        bool, typer.Option("--final", help="After the verdict, learn what was held out too, into RUN/final.")
    ] = False,
    until: options.Until = None,
    holes: options.Holes = None,
    quantization: options.Quantization = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    validation: options.Validation = None,
    test: options.Test = None,
    device: options.Device = None,
    devices: options.Devices = None,
    strategy: options.Strategy = None,
    dtype: options.Dtype = None,
    seed: options.Seed = None,
    config: options.Config = None,
) -> None:
    """Learn the code, measure whether that helped, and export the model. The same command again resumes."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings, read_recipe

    flags = {
        "base": base,
        "out": out,
        "backend": backend,
        "device": device,
        "dtype": dtype,
        "seed": seed,
        "devices": devices,
        "strategy": strategy,
        "train.quantize": quantize,
        "final": final or None,  # a switch that is left out must not override the config
        "dataset.share": dataset_share,
        "dataset.prompt_format": prompt_format,
        "edits.learn": edits or None,
        "train.minutes": minutes,
        "train.tokens": tokens,
        "train.passes": passes,
        "train.steps": steps,
        "train.learning_rate": learning_rate,
        "eval.holes": holes,
        "draft.in_fit": draft or None,
        "export.quantization": quantization,
        **options.corpus_flags(include=include, exclude=exclude, validation=validation, test=test, until=until),
    }
    settings = read_settings(Settings, config, flags, read_recipe(recipe))

    from repotune.app.training import fitting
    from repotune.cli.report_text import report_text, samples_text
    from repotune.evaluate.report import RunReport

    fitted = fitting.fit(paths, settings, fresh, partial(_ask, yes))
    if fitted is None:  # this is not torchrun's first process
        return
    report = RunReport.from_json(fitted.report)
    samples = None if report.reply_loss else samples_text(report)
    parts = [report_text(report), samples, _next_steps(fitted, report)]
    print("\n\n".join(part for part in parts if part))


def _next_steps(fitted: "Fitted", report: "RunReport") -> str:
    """Return a table of what the run has made, and of the commands that use it."""
    run = command_line(fitted.folder)
    rows: list[tuple[str, object]] = [("report", fitted.folder / "report.html")]
    if report.sampler_path:
        rows.append(("on Tinker", report.sampler_path))
    if (fitted.folder / "model").is_dir():
        rows += _commands_for_model(fitted.folder, report)
    elif (fitted.folder / "adapter").is_dir():
        rows.append(("adapter", fitted.folder / "adapter"))
    else:
        rows.append(("adapter", _fitted_generation(fitted.folder) / "adapter"))
    if report.export.command and report.export.recommended:  # otherwise the run's model.gguf holds the base
        rows.append(("llama.cpp", report.export.command))
    if fitted.final:
        rows.append(("unmeasured", f"{fitted.final} has learned what was held out too, and works in place of {run}"))
    if fitted.draft_acceptance:
        title = "its draft head" if fitted.final else "draft head"
        rows.append((title, f"accepted {acceptance_text(fitted.draft_acceptance)}"))
    return table(rows, text_columns=2)


def _commands_for_model(folder: Path, report: "RunReport") -> list[tuple[str, str]]:
    from repotune.evaluate.next_step import serve_command

    run = command_line(folder)
    trial = f"repotune sample {run}" if report.reply_loss else f"repotune complete {run} FILE:LINE:COL"
    rows = [("try it", trial)]
    if report.edits:
        # A run that serves its base would suggest edits by rule, and not those that it has learned.
        tuned = folder if report.serves == "tuned" else _fitted_generation(folder)
        rows.append(("next edit", f"repotune edit {command_line(tuned)} FILE:LINE:COL"))
    rows.append(("editors", serve_command(replace(report, folder=str(folder)))))
    return rows


def _fitted_generation(folder: Path) -> Path:
    """Return `RUN/generations/N` of the fit, which holds the tuned weights whatever the run serves."""
    from repotune.core.runs.run import Run

    return Run.open(folder).lineage[0].folder


def _ask(yes: bool, notice: str) -> None:
    if yes:
        print(notice, file=sys.stderr, flush=True)
        return
    print(f"{notice} Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip().lower()
    if answer not in ("y", "yes"):
        raise ConfigError("Stopped, since that was not a yes. Run the same command again; --yes skips the question.")
