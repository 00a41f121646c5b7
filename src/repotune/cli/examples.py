"""`repotune examples` prints some of the holes that training would use."""

import json
from typing import Annotated

import typer

from repotune.cli import options

_PRINTED_FIELDS = ("path", "kind", "prefix", "middle", "suffix")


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
    from repotune.app.training.preview import preview_holes
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    flags = {"base": base, "seed": seed} | options.corpus_flags(include=include, exclude=exclude)
    settings = read_settings(Settings, config, flags)
    for hole in preview_holes(paths, settings, count):
        print(json.dumps({name: getattr(hole, name) for name in _PRINTED_FIELDS}))
