"""`repotune serve`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from repotune.cli import options
from repotune.core.config.paths import expand_home
from repotune.errors import ConfigError


def serve(
    model: options.ServedModel = None,
    repo: options.Repo = None,
    base: options.Base = None,
    host: Annotated[str | None, typer.Option(help="127.0.0.1 by default. Any other needs --api-key.")] = None,
    port: Annotated[int | None, typer.Option(help="8012 by default.")] = None,
    api_key: Annotated[str | None, typer.Option(envvar="REPOTUNE_API_KEY", help="Clients must send this.")] = None,
    keys: Annotated[Path | None, typer.Option(help="A file with a name and a key on each line.")] = None,
    project: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="Also serve this run or repository, under /projects/NAME. Repeatable."),
    ] = None,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="Have this vLLM or llama-server run the model.")
    ] = None,
    upstream_key: Annotated[str | None, typer.Option(envvar="REPOTUNE_UPSTREAM_KEY", help="The key for it.")] = None,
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
    from repotune.serve.keys import read_keys
    from repotune.serve.remote_suggester import server_address

    own = {"host": host, "port": port, "allow_hosts": allow_host or None, "threshold": threshold}
    flags: dict[str, object] = {
        "base": options.base_unless(model, base),
        "device": device,
        "dtype": dtype,
        "draft.head": draft,
    }
    flags |= {f"serve.{name}": value for name, value in own.items()}
    settings = read_settings(Settings, config, flags)
    users = ({"": api_key} if api_key else {}) | (read_keys(keys) if keys else {})
    projects = _projects(project or [])
    address = upstream and server_address(upstream, "--upstream")

    from repotune.app import serving
    from repotune.core.engine.upstream import Upstream

    serving.serve(model, repo or [], settings, users, projects, Upstream(address, upstream_key) if address else None)


def _projects(given: list[str]) -> dict[str, Path]:
    projects: dict[str, Path] = {}
    for text in given:
        if not (match := re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9_.-]*)=(.+)", text)) or match[1] in projects:
            raise ConfigError(f"--project {text!r} needs a name of its own and a path, as in billing=runs/billing.")
        projects[match[1]] = Path(expand_home(match[2]))
    return projects
