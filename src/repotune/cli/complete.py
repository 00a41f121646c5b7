"""`repotune complete` prints one suggestion."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from repotune.cli import options


def complete(
    model: options.Model,
    place: options.Place,
    max_tokens: Annotated[int, typer.Option(min=1, help="The most tokens to write.")] = 128,
    single_line: Annotated[bool, typer.Option("--single-line", help="Stop at the end of the line.")] = False,
    silent: Annotated[bool, typer.Option("--silent-when-unsure", help="Answer as an editor is answered.")] = False,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
) -> None:
    """Print what the model would insert at a cursor."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.core.corpus.cursor import read_cursor

    settings = read_settings(Settings, config, {"device": device, "dtype": dtype})
    file, prefix, suffix = read_cursor(place, settings.corpus.encodings)

    with _without_collecting():
        from repotune.app.serving.loading import open_model

        opened = open_model(model, settings)
    completion = opened.complete(
        prefix, suffix, path=file.resolve(), max_tokens=max_tokens, single_line=single_line, silent_when_unsure=silent
    )
    print(completion.text)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Keep the garbage collector off all that is made in this block, both now and at exit.

    What is imported and loaded all stays in use, so searching it for garbage only costs time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
