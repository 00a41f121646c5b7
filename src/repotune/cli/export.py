"""`repotune export` writes a model as a GGUF file."""

from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.cli.printing import table
from repotune.core.shell import command_line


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

    # The default must not override the quantization that a run was exported with.
    asked_quantization = chosen.quantization if chosen.model_fields_set else None
    exported = exporting.export(model, asked_quantization, out)
    ollama = command_line("ollama", "create", "repotune", "-f", exported.modelfile)
    print(table([("file", exported.gguf), ("llama.cpp", exported.command), ("Ollama", ollama)], text_columns=2))
