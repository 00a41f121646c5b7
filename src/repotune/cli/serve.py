"""`repotune serve` starts the HTTP server."""

import re
from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.core.config.paths import expand_home
from repotune.errors import ConfigError

_PROJECT = re.compile(r"(?P<name>[A-Za-z0-9][A-Za-z0-9_.-]*)=(?P<path>.+)")


def serve(
    model: options.ServedModel = None,
    repo: options.Repo = None,
    base: options.Base = None,
    host: Annotated[str | None, typer.Option(help="127.0.0.1 by default. Any other needs --api-key.")] = None,
    port: Annotated[int | None, typer.Option(help="8012 by default.")] = None,
    api_key: Annotated[str | None, typer.Option(envvar="REPOTUNE_API_KEY", help="Clients must send this.")] = None,
    keys: Annotated[Path | None, typer.Option(help="A file with a name, a key and its projects on each line.")] = None,
    project: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="Also serve this run or repository, under /projects/NAME. Repeatable."),
    ] = None,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="Have this vLLM or llama-server run the model.")
    ] = None,
    upstream_key: Annotated[str | None, typer.Option(envvar="REPOTUNE_UPSTREAM_KEY", help="The key for it.")] = None,
    allow_host: Annotated[list[str] | None, typer.Option(help="Another name that clients reach this by.")] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(help="An editor's own origin, such as 'vscode-webview://*'. Repeatable.")
    ] = None,
    threshold: options.Threshold = None,
    draft: options.Draft = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
) -> None:
    """Answer editors over HTTP, in the protocols of llama-server, OpenAI, Ollama and Tabby."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.serve.keys import AccessKey, read_keys

    flags = {
        "base": options.base_unless(model, base),
        "device": device,
        "dtype": dtype,
        "draft.head": draft,
        "serve.host": host,
        "serve.port": port,
        "serve.allow_hosts": allow_host or None,
        "serve.allow_origins": allow_origin or None,
        "serve.threshold": threshold,
    }
    settings = read_settings(Settings, config, flags)
    projects = _parse_projects(project or [])
    access_keys = read_keys(keys, projects) if keys else []
    if api_key and all(key.secret != api_key for key in access_keys):  # a line of the file limits this key too
        access_keys.append(AccessKey("", api_key))

    from repotune.app.serving import front_ends

    upstream_server = None
    if upstream:
        from repotune.core.engine.upstream_link import Upstream
        from repotune.serve.remote_suggester import server_address

        upstream_server = Upstream(server_address(upstream, "--upstream"), upstream_key)
    front_ends.serve(model, repo or [], settings, access_keys, projects, upstream_server)


def _parse_projects(arguments: list[str]) -> dict[str, Path]:
    projects: dict[str, Path] = {}
    for text in arguments:
        match = _PROJECT.fullmatch(text)
        if not match or match["name"] in projects:
            raise ConfigError(f"--project {text!r} needs a name of its own and a path, as in billing=runs/billing.")
        projects[match["name"]] = Path(expand_home(match["path"]))
    return projects
