"""`repotune lsp` starts the language server."""

from typing import Annotated

import typer

from repotune.cli import options
from repotune.errors import ConfigError


def lsp(
    model: options.ServedModel = None,
    repo: options.Repo = None,
    base: options.Base = None,
    server: options.Server = None,
    api_key: options.ServersKey = None,
    threshold: options.Threshold = None,
    draft: options.Draft = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = False,  # some clients always pass it
) -> None:
    """Answer an editor as a language server, with the run for its workspace unless a MODEL is named."""
    if server:
        model_options = (model, repo or None, base, threshold, draft, device, dtype, config)
        if any(value is not None for value in model_options):
            raise ConfigError("With --server, that server's own model and settings count. Give only --api-key too.")
        _relay_to(server, api_key)
        return

    from repotune.app.serving.front_ends import serve_lsp
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    flags = {
        "base": options.base_unless(model, base),
        "device": device,
        "dtype": dtype,
        "draft.head": draft,
        "serve.threshold": threshold,
    }
    settings = read_settings(Settings, config, flags)
    serve_lsp(model, repo or [], settings)


def _relay_to(address: str, api_key: str | None) -> None:
    """Answer the editor with the suggestions of a running `repotune serve`, and load no model here."""
    from repotune.serve.protocols.lsp import EditorServer, serve_stdio
    from repotune.serve.remote_suggester import RemoteSuggester

    suggester = RemoteSuggester(address, api_key)
    serve_stdio(EditorServer(lambda folders: suggester))
