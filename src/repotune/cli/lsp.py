"""`repotune lsp` answers an editor, by way of the daemon unless told otherwise."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repotune.cli import options
from repotune.errors import ConfigError

if TYPE_CHECKING:
    from repotune.serve.daemon.messages import EditorOptions


def lsp(
    model: options.ServedModel = None,
    repo: options.Repo = None,
    base: options.Base = None,
    server: options.Server = None,
    api_key: options.ServersKey = None,
    api_key_file: Annotated[Path | None, typer.Option(help="A file that holds that key.")] = None,
    threshold: options.Threshold = None,
    draft: options.Draft = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    config: options.Config = None,
    refresh_when_idle: Annotated[
        bool, typer.Option("--refresh-when-idle", help="Learn new commits while you are away, on mains power.")
    ] = False,
    no_daemon: Annotated[bool, typer.Option("--no-daemon", help="Load the model in this process alone.")] = False,
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = False,  # some clients always pass it
) -> None:
    """Answer an editor as a language server, with the run for its workspace unless a MODEL is named."""
    if server:
        model_options = (model, repo or None, base, threshold, draft, device, dtype, config, refresh_when_idle or None)
        if any(value is not None for value in model_options):
            raise ConfigError("With --server, that server's own model and settings count. Give only --api-key too.")
        _relay_to_server(server, api_key, api_key_file)
        return

    from repotune.core.extras import has_torch, how_to_add_training
    from repotune.serve.daemon.messages import EditorOptions

    flags = {
        "base": options.base_unless(model, base),
        "device": device,
        "dtype": dtype,
        "draft.head": str(draft) if draft else None,
        "serve.threshold": threshold,
        "serve.refresh_when_idle": refresh_when_idle or None,
    }
    if refresh_when_idle and no_daemon:
        raise ConfigError("It is the daemon that refreshes a run. Leave out --no-daemon or --refresh-when-idle.")
    if refresh_when_idle and not has_torch():
        raise ConfigError(f"--refresh-when-idle trains, and this install only serves. {how_to_add_training()}")
    repositories = [str(path) for path in repo or []]
    editor_options = EditorOptions(str(Path.cwd()), model, repositories, str(config) if config else None, flags)
    if no_daemon or not _relay_to_daemon(editor_options):
        from repotune.app.serving.editing import serve_alone

        serve_alone(editor_options)


def _relay_to_daemon(editor_options: "EditorOptions") -> bool:
    """Return False at once if no daemon can be had."""
    from repotune.core.progress import log
    from repotune.serve.daemon.client import NoDaemon, open_editor
    from repotune.serve.daemon.relay import Relay

    try:
        relay = Relay(partial(open_editor, editor_options))
    except NoDaemon as error:
        log.warning("%s This editor gets a process of its own.", error)
        return False
    # The relay writes to a stream of its own, since Python's exit would fail on one that a thread is still using.
    relay.run(sys.stdin.buffer, os.fdopen(sys.stdout.fileno(), "wb", closefd=False))
    return True


def _relay_to_server(address: str, api_key: str | None, api_key_file: Path | None) -> None:
    """Answer the editor with the suggestions of a running `repotune serve`, and load no model here."""
    from repotune.serve.keys import read_own_key
    from repotune.serve.protocols.lsp import EditorServer
    from repotune.serve.remote_suggester import RemoteSuggester

    suggester = RemoteSuggester(address, read_own_key(api_key_file) if api_key_file else api_key)
    try:
        EditorServer(lambda folders: suggester).start_io()
    finally:
        suggester.usage.write()
