"""`repotune setup` fills in an editor's configuration from the templates in `editors.yaml`."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from repotune.cli import options
from repotune.core.shell import command_line
from repotune.errors import ConfigError

_EDITORS = "neovim, helix, emacs, vim, minuet, vscode, jetbrains, tabby, zed, continue or continue-jetbrains"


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

    entries = yaml.safe_load(files(__package__).joinpath("editors.yaml").read_bytes())
    entry = entries.get(editor.strip().lower())
    if entry is None:
        raise ConfigError(f"There is no setup for {editor!r}. Choose {_EDITORS}.")
    if server and port:
        raise ConfigError("--server has its port in it. Leave --port out.")
    url = server_address(server or f"127.0.0.1:{port or ServeSettings().port}")
    run_arguments = _run_arguments(run)
    needs_server = bool(entry["protocol"] == "http" or server or port)
    lsp_arguments = ["--server", url] if needs_server else run_arguments
    lsp_command = [sys.executable, "-P", "-m", "repotune", "lsp", *lsp_arguments]
    print(_filled(entry["text"], lsp_command, url, api_key if needs_server else None), end="")
    print(f"\nPut this in {entry['where']}.", file=sys.stderr)
    if needs_server and not server:
        key_note = ", with the same key" if api_key else ""
        print(f"Start the server first{key_note}: {_serve_command(run_arguments, port)}", file=sys.stderr)


def _run_arguments(folder: Path | None) -> list[str]:
    """Return the arguments with which `serve` or `lsp` takes this run and follows its repositories."""
    from repotune.core.runs.naming import parse_run_name
    from repotune.core.runs.run import Run

    if folder is None:
        return []
    run_name = parse_run_name(folder)
    run = Run.named(run_name.folder if run_name else folder, optional=True)
    arguments = [str(folder.resolve())]
    for repository in run.latest.repositories:
        arguments += ["--repo", str(repository)]
    return arguments


def _serve_command(run_arguments: list[str], port: int | None) -> str:
    arguments = run_arguments or ["--repo", "."]
    port_arguments = ["--port", str(port)] if port else []
    return command_line("repotune", "serve", *arguments, *port_arguments)


def _filled(template: str, command: list[str], url: str, key: str | None) -> str:
    """Return the template with its values in place. Without a key, the lines that would give one are left out."""
    lines = [line for line in template.splitlines(keepends=True) if key or "$key" not in line]
    return Template("".join(lines)).substitute(
        command=_quoted(*command),
        spaced_command=_quoted(*command, separator=" "),
        program=_quoted(command[0]),
        arguments=_quoted(*command[1:]),
        url=_quoted(url),
        infill=_quoted(f"{url}/infill"),
        completions=_quoted(f"{url}/v1/completions"),
        key=_quoted(key or ""),
        any_key=_quoted(key or "none"),
    )


def _quoted(*texts: str, separator: str = ", ") -> str:
    """Return the texts as JSON strings, which Lua, TOML, YAML, Vim and Emacs all read."""
    return separator.join(json.dumps(text, ensure_ascii=False) for text in texts)
