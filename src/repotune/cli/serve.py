"""`repotune serve`."""

from typing import Annotated

import typer

from repotune.cli import options


def serve(
    model: options.ServedModel = None,
    repo: options.Repo = None,
    base: options.Base = None,
    host: Annotated[str | None, typer.Option(help="127.0.0.1 by default. Any other needs --api-key.")] = None,
    port: Annotated[int | None, typer.Option(help="8012 by default.")] = None,
    api_key: Annotated[str | None, typer.Option(envvar="REPOTUNE_API_KEY", help="Clients must send this.")] = None,
    allow_host: Annotated[list[str] | None, typer.Option(help="Another name that clients reach this by.")] = None,
    threshold: options.Threshold = None,
    draft: options.Draft = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
) -> None:
    """Answer editors over HTTP, in the protocols of llama-server, OpenAI, Ollama and Tabby."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings

    own = {"host": host, "port": port, "allow_hosts": allow_host or None, "threshold": threshold}
    flags: dict[str, object] = {
        "base": options.base_unless(model, base),
        "device": device,
        "dtype": dtype,
        "draft.head": draft,
    }
    flags |= {f"serve.{name}": value for name, value in own.items()}
    settings = read_settings(Settings, config, flags)

    from repotune.app import serving

    serving.serve(model, repo or [], settings, api_key)
