"""`repotune draft dump` and `repotune draft train` make a draft head in two steps."""

from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.command import Command
from repotune.cli.printing import acceptance_text, table
from repotune.core.shell import command_line

app = typer.Typer(help="Give a model a small head that drafts ahead, so that it answers sooner.", no_args_is_help=True)


@app.command(cls=Command)
def dump(
    model: options.Model,
    repo: Annotated[list[Path] | None, typer.Option(help="Use this repository's holes. A run has its own.")] = None,
    corpus_glob: Annotated[list[str] | None, typer.Option(help="JSONL files of messages and completion.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the shards. MODEL/triples by default.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the dump in that folder.")] = False,
    topk: Annotated[int | None, typer.Option(help="Log-probabilities kept at each position: 64.")] = None,
    max_docs: Annotated[int | None, typer.Option(help="Stop after this many documents.")] = None,
    max_positions_per_doc: Annotated[int | None, typer.Option(help="1,600 by default.")] = None,
    min_completion_tokens: Annotated[int | None, typer.Option(help="Skip shorter ones: 8 for chat records.")] = None,
    self_written: Annotated[bool, typer.Option("--self-written", help="Let the model write the completions.")] = False,
    trunk: Annotated[str | None, typer.Option(help="What runs the model: torch, or mlx on an Apple machine.")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    seed: options.Seed = None,
    config: options.Config = None,
) -> None:
    """Run the model over a corpus, and store what a head learns from."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    flags = {
        "draft.max_docs": max_docs,
        "draft.max_positions_per_doc": max_positions_per_doc,
        "draft.topk": topk,
        "draft.min_completion_tokens": min_completion_tokens,
        "draft.self_written": self_written or None,  # without the flag, the settings file decides
        "draft.trunk": trunk,
        "device": device,
        "dtype": dtype,
        "seed": seed,
    }
    settings = read_settings(Settings, config, flags)

    from repotune.features.draft import dumping

    chat = settings.sample
    inputs = dumping.DumpInputs(repo or [], settings.corpus, corpus_glob or [], chat.prompt_format, chat.think)
    folder, totals = dumping.dump(model, inputs, out, settings.draft, settings.runtime, resume)
    next_command = ["repotune", "draft", "train", model]
    if out:
        next_command += ["--triples", str(out)]
    rows = [
        ("triples", f"{folder}: {totals.positions:,} positions from {totals.passages:,} documents"),
        ("next", command_line(*next_command)),
    ]
    print(table(rows, text_columns=2))


@app.command(cls=Command)
def train(
    model: options.Model,
    triples: Annotated[Path | None, typer.Option(help="What `dump` wrote. MODEL/triples by default.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the head. MODEL/draft by default.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Replace the head in that folder.")] = False,
    minutes: Annotated[float | None, typer.Option(help="Train for about this long: 10.")] = None,
    steps: Annotated[int | None, typer.Option(help="Train for this many steps instead.")] = None,
    kl_weight: Annotated[float | None, typer.Option(help="λ, the weight of the KL to the top K: 1.")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    seed: options.Seed = None,
    config: options.Config = None,
) -> None:
    """Train the head. The same command again resumes."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    flags = {
        "draft.minutes": minutes,
        "draft.steps": steps,
        "draft.kl_weight": kl_weight,
        "device": device,
        "dtype": dtype,
        "seed": seed,
    }
    settings = read_settings(Settings, config, flags)

    from repotune.features.draft import distilling

    folder, record = distilling.distil(model, triples, out, settings.draft, settings.runtime, fresh)
    serve_command = ["repotune", "serve", model]
    if out:
        serve_command += ["--draft", str(out)]
    rows = [
        ("head", folder),
        ("accepted", acceptance_text(record.acceptance)),
        ("use it", command_line(*serve_command)),
    ]
    print(table(rows, text_columns=2))
