"""`repotune examples`."""

import json
from typing import Annotated

import typer

from repotune.cli import options


def examples(
    paths: options.Paths,
    base: Annotated[str | None, typer.Option(help="Hold middles to the limit in this model's real tokens.")] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many.")] = 20,
    seed: options.Seed = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    config: options.Config = None,
) -> None:
    """Print training holes as JSON lines. Prefix, middle and suffix make up the file."""
    from repotune.app.preview import preview_holes
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    flags = {"base": base, "seed": seed} | options.corpus_flags(include=include, exclude=exclude)
    for hole in preview_holes(paths, read_settings(Settings, config, flags), count):
        print(json.dumps({key: getattr(hole, key) for key in ("path", "kind", "prefix", "middle", "suffix")}))
