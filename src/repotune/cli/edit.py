"""`repotune edit` prints the next edit as a diff."""

import sys
from typing import Annotated

import typer

from repotune.cli import options


def edit(
    model: options.Model,
    place: options.Place,
    threshold: Annotated[float | None, typer.Option(min=0, max=1, help="The least confidence to print at.")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
) -> None:
    """Print the next edit near a cursor as a diff, going by the uncommitted changes. No file is changed."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.core.corpus.cursor import read_cursor
    from repotune.features.edits.changes import EditContext
    from repotune.features.edits.patch import patch_for
    from repotune.features.edits.recent import uncommitted_changes

    settings = read_settings(Settings, config, {"device": device, "dtype": dtype})
    file, prefix, suffix = read_cursor(place, settings.corpus.encodings)

    from repotune.app.serving.loading import open_model
    from repotune.features.edits.choosing import rewriter_for, threshold_for

    opened = open_model(model, settings)
    rewriter = rewriter_for(opened)
    changes = uncommitted_changes(file, prefix.count("\n"), opened.gate)
    context = EditContext.at_cursor(prefix, suffix, str(file), changes)
    if threshold is None:
        threshold = threshold_for(opened)
    new_region = rewriter.rewrite(context, threshold).text
    if new_region == context.region:
        print("No edit to suggest here.", file=sys.stderr)
        return
    patch = patch_for(file, context.text, context.rewritten(new_region), settings.corpus.encodings)
    sys.stdout.buffer.write(patch)
