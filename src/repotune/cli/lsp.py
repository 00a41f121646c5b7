"""`repotune lsp`."""

from typing import Annotated

import typer

from repotune.cli import options


def lsp(
    model: options.ServedModel = None,
    repo: options.Repo = None,
    base: options.Base = None,
    threshold: options.Threshold = None,
    draft: options.Draft = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = False,  # some clients always pass it
) -> None:
    """Answer an editor as a language server, on standard input and output."""
    from repotune.app.serving import serve_lsp
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    flags = {
        "base": options.base_unless(model, base),
        "device": device,
        "dtype": dtype,
        "draft.head": draft,
        "serve.threshold": threshold,
    }
    serve_lsp(model, repo or [], read_settings(Settings, config, flags))
