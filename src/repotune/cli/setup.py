"""`repotune setup` installs a plugin, or fills in an editor's configuration from `editors.yaml`."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from repotune.cli import options
from repotune.core.shell import REPOTUNE, command_line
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
    base: Annotated[str | None, typer.Option(help="Serve this model where a project has no run.")] = None,
    install: Annotated[bool, typer.Option("--install", help="Install in vscode, neovim or jetbrains.")] = False,
    uninstall: Annotated[bool, typer.Option("--uninstall", help="Undo --install.")] = False,
    program: Annotated[str | None, typer.Option(help="The editor's command, such as codium.")] = None,
) -> None:
    """Install our plugin in an editor, or else print an editor's configuration and write no file."""
    from repotune.app.editors.installing import uninstall_plugin
    from repotune.core.config.sections import ServeSettings
    from repotune.serve.remote_suggester import server_address

    editor = editor.strip().lower()
    recipe = _recipe_of(editor)
    if install and uninstall:
        raise ConfigError("Give either --install or --uninstall.")
    if uninstall:
        print(uninstall_plugin(editor, program))
        return
    if server and port:
        raise ConfigError("--server has its port in it. Leave --port out.")
    if base and (run or server):
        raise ConfigError("A run or a server has its own model. Leave --base out.")
    url = server_address(server or f"127.0.0.1:{port or ServeSettings().port}")
    if base and Path(base).expanduser().exists():
        base = str(Path(base).expanduser().resolve())
    model_arguments = ["--base", base] if base else _run_arguments(run)
    needs_server = bool(server or port or (recipe["protocol"] == "http" and not install))
    lsp_arguments = ["--server", url] if needs_server else model_arguments
    key = api_key if needs_server else None
    if install:
        _install(editor, program, lsp_arguments, key, base, needs_base=not (needs_server or run))
    else:
        print(_configuration(editor, recipe, lsp_arguments, url, key), end="")
        print(f"\nPut this in {recipe['where']}.", file=sys.stderr)
    if needs_server and not server:
        key_note = ", with the same key" if api_key else ""
        print(f"Start the server first{key_note}: {_serve_command(model_arguments, port)}", file=sys.stderr)


def _recipe_of(editor: str) -> dict[str, str]:
    import yaml

    recipes: dict[str, dict[str, str]] = yaml.safe_load(files(__package__).joinpath("editors.yaml").read_bytes())
    if editor not in recipes:
        raise ConfigError(f"There is no setup for {editor!r}. Choose {_EDITORS}.")
    return recipes[editor]


def _install(
    editor: str, program: str | None, lsp_arguments: list[str], key: str | None, base: str | None, needs_base: bool
) -> None:
    from repotune.app.editors.installing import install_plugin, plan_install, prepare_base
    from repotune.app.editors.installs import PluginInstall

    planned = plan_install(editor, program, PluginInstall(command=list(REPOTUNE), arguments=lsp_arguments), key)
    if needs_base:
        prepare_base(base)
    print(install_plugin(editor, planned, key))


def _configuration(editor: str, recipe: dict[str, str], lsp_arguments: list[str], url: str, key: str | None) -> str:
    from repotune.app.editors.installs import PluginInstall
    from repotune.app.editors.neovim import loader

    if editor == "neovim":
        return loader(PluginInstall(command=list(REPOTUNE), arguments=lsp_arguments), key)
    return _filled(recipe["text"], [*REPOTUNE, "lsp", *lsp_arguments], url, key)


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


def _serve_command(model_arguments: list[str], port: int | None) -> str:
    arguments = model_arguments if "--repo" in model_arguments else [*model_arguments, "--repo", "."]
    port_arguments = ["--port", str(port)] if port else []
    return command_line("repotune", "serve", *arguments, *port_arguments)


def _filled(template: str, command: list[str], url: str, key: str | None) -> str:
    """Return the template with its values in place. Without a key, the lines that would give one are left out."""
    lines = [line for line in template.splitlines(keepends=True) if key or "$key" not in line]
    return Template("".join(lines)).substitute(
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
