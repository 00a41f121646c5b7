"""`repotune setup`."""

import json
import shlex
import sys
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from repotune.cli import options
from repotune.errors import ConfigError

_EDITORS = "neovim, helix, emacs, vim, minuet, vscode, jetbrains, tabby, zed or continue"


def setup(
    editor: Annotated[str, typer.Argument(metavar="EDITOR", help=f"{_EDITORS}.")],
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN]", help="A run folder. By default, each project's own.")
    ] = None,
    server: options.Server = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Of a server on this machine: 8012.")] = None,
    api_key: options.ServersKey = None,
) -> None:
    """Print an editor's configuration. No file is written."""
    import yaml

    from repotune.core.config.sections import ServeSettings
    from repotune.serve.remote_suggester import server_address

    known = yaml.safe_load(files(__package__).joinpath("editors.yaml").read_bytes())
    if (entry := known.get(editor.strip().lower())) is None:
        raise ConfigError(f"There is no setup for {editor!r}. Choose {_EDITORS}.")
    if server and port:
        raise ConfigError("--server has its port in it. Leave --port out.")
    url = server_address(server or f"127.0.0.1:{port or ServeSettings().port}")
    served, needs_server = _served(run), bool(entry["protocol"] == "http" or server or port)
    command = [sys.executable, "-P", "-m", "repotune", "lsp", *(["--server", url] if needs_server else served)]
    print(_filled(entry["text"], command, url, api_key if needs_server else None), end="")
    print(f"\nPut this in {entry['where']}.", file=sys.stderr)
    if needs_server and not server:
        serve = ["repotune", "serve", *(served or ["--repo", "."]), *(["--port", str(port)] if port else [])]
        print(f"Start the server first{', with the same key' if api_key else ''}: {shlex.join(serve)}", file=sys.stderr)


def _served(folder: Path | None) -> list[str]:
    """The arguments with which `serve` or `lsp` takes this run and follows its repositories."""
    from repotune.core.runs.run import Run

    if folder is None:
        return []
    repositories = Run.named(folder, optional=True).repositories
    return [str(folder.resolve()), *(word for source in repositories for word in ("--repo", str(source)))]


def _filled(template: str, command: list[str], url: str, key: str | None) -> str:
    def quoted(*texts: str, between: str = ", ") -> str:  # Lua, TOML, YAML, Vim and Emacs all read JSON's strings
        return between.join(json.dumps(text, ensure_ascii=False) for text in texts)

    lines = (line for line in template.splitlines(keepends=True) if key or "$key" not in line)
    return Template("".join(lines)).substitute(
        command=quoted(*command),
        spaced_command=quoted(*command, between=" "),
        program=quoted(command[0]),
        arguments=quoted(*command[1:]),
        url=quoted(url),
        infill=quoted(f"{url}/infill"),
        completions=quoted(f"{url}/v1/completions"),
        key=quoted(key or ""),
        any_key=quoted(key or "none"),
    )
