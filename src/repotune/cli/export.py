"""`repotune export`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import table


def export(
    model: options.Model,
    quantization: options.Quantization = None,
    out: Annotated[Path | None, typer.Option(help="The folder to write to. A run's own by default.")] = None,
    config: options.Config = None,
) -> None:
    """Write a GGUF file and an Ollama Modelfile, and print how to run them."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    chosen = read_settings(Settings, config, {"export.quantization": quantization}).export

    from repotune.export import exporting

    exported = exporting.export(model, chosen.quantization if chosen.model_fields_set else None, out)
    ollama = shlex.join(["ollama", "create", "repotune", "-f", str(exported.modelfile)])
    print(table([("file", exported.gguf), ("llama.cpp", exported.command), ("Ollama", ollama)], text_columns=2))
