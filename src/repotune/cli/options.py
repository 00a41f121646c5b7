"""These are the arguments that several commands take. Their values are checked by the settings, not here."""

from pathlib import Path
from typing import Annotated, Any

import typer

from repotune.errors import ConfigError

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Repositories or plain folders.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A run folder, a Hugging Face folder or a hub name.")]
ServedModel = Annotated[
    str | None,
    typer.Argument(metavar="[MODEL]", help="A run folder, a model folder or a hub name. By default, the base."),
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `repotune fit` wrote.")]
Place = Annotated[str, typer.Argument(metavar="FILE:LINE:COL", help="The cursor. Both numbers count from 1.")]
Until = Annotated[str | None, typer.Option(metavar="REF", help="Read the repository as it stood at this commit.")]
Config = Annotated[Path | None, typer.Option("--config", "-c", help="A YAML file of settings. Flags override it.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Base = Annotated[str | None, typer.Option(help="The model to start from: a hub name or a folder.")]
Device = Annotated[str | None, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Dtype = Annotated[str | None, typer.Option(help="auto, int8, int4, float32, bfloat16 or float16.")]
Seed = Annotated[int | None, typer.Option(help="Makes the random choices repeatable.")]
Devices = Annotated[int | None, typer.Option(help="Train on this many GPUs, or CPU processes.")]
Strategy = Annotated[str | None, typer.Option(help="How devices share the work: auto, ddp, fsdp or deepspeed.")]
Preset = Annotated[str | None, typer.Option(help="Start from ready settings: tiny, small or medium.")]
Draft = Annotated[Path | None, typer.Option(help="A draft head's folder. MODEL/draft is used if it is there.")]
Holes = Annotated[int | None, typer.Option(help="How many held-out lines to score.")]
Quantization = Annotated[str | None, typer.Option(help="Q8_0, Q4_0, F16, or a K-quant such as Q4_K_M.")]
Repo = Annotated[list[Path] | None, typer.Option(help="Retrieve and draft from this folder, following its changes.")]
Server = Annotated[str | None, typer.Option(metavar="URL", help="The address of a running `repotune serve`.")]
ServersKey = Annotated[str | None, typer.Option(envvar="REPOTUNE_API_KEY", help="The key that the server asks for.")]
Threshold = Annotated[float | None, typer.Option(help="Stay silent below this confidence. 0 always answers.")]
Include = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Read only files that match. Repeatable.")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Skip files that match. Repeatable.")]
Validation = Annotated[list[str] | None, typer.Option(metavar="FOLDER", help="Choose checkpoints on this folder.")]
Test = Annotated[list[str] | None, typer.Option(metavar="FOLDER", help="Give the verdict on this folder.")]


def corpus_flags(**given: list[str] | str | None) -> dict[str, Any]:
    """Return the flags under their keys in the `corpus` settings. An empty list counts as not given."""
    return {f"corpus.{name}": values or None for name, values in given.items()}


def base_unless(model: str | None, base: str | None) -> str | None:
    """Return the value of `--base`, which must not be given together with a MODEL."""
    if model and base:
        raise ConfigError("--base is served in place of a MODEL. Give one or the other.")
    return base
