"""The `repotune pretrain` command."""

from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import table
from repotune.core.shell import command_line


def pretrain(
    config: options.Config = None,
    preset: options.Preset = None,
    minutes: Annotated[float | None, typer.Option(help="Train for about this long, at most.")] = None,
    steps: Annotated[int | None, typer.Option(help="Train for this many steps, at most.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the model, in place of save_dir.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Replace the run in that folder.")] = False,
    device: options.Device = None,
    devices: options.Devices = None,
    strategy: options.Strategy = None,
    seed: options.Seed = None,
) -> None:
    """Train a new Qwen3 on the shards that `tokenize` wrote. The same command again resumes."""
    from repotune.features.pretrain.params import read_params

    flags = {
        "training.minutes": minutes,
        "training.max_steps": steps,
        "training.save_dir": out,
        "training.seed": seed,
        "training.device": device,
        "training.devices": devices,
        "training.strategy": strategy,
    }
    params = read_params(preset, config, flags)

    # This import loads torch, so it waits until the params are known to be valid.
    from repotune.features.pretrain import pretraining

    result = pretraining.pretrain(params, fresh)
    if result is None:  # under torchrun, only the main process prints
        return
    folder = params.training.save_dir
    model = command_line(folder)
    rows = [
        ("model", f"{folder}: {result.parameters / 1e6:.1f}M parameters, from step {result.best_step}"),
        ("validation", f"loss {result.validation_loss:.3f}, {result.bits_per_byte:.3f} bits per byte"),
        ("trained on", f"{result.tokens:,} tokens ({result.epochs:.2f} epochs) in {result.seconds / 60:.1f} minutes"),
        ("curves", command_line("tensorboard", "--logdir", str(params.training.log_dir))),
        ("try it", command_line("repotune", "sample", folder, "--mode", "base", "--prompt", "import ")),
        ("tune it", f"repotune fit PATH --base {model}"),
    ]
    print(table(rows, text_columns=2))
