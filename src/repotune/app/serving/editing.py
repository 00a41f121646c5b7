"""`lsp`: the language server of one editor, in the daemon or in a process of its own."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from operator import call
from pathlib import Path
from typing import Any
from uuid import uuid4

from repotune.app.serving import wiring
from repotune.app.serving.choosing import for_workspace, model_name
from repotune.app.serving.services import Served, load_in_background
from repotune.core.config.reading import read_settings
from repotune.core.config.settings import Settings
from repotune.core.runs.opening import model_folder
from repotune.serve.daemon.messages import EditorOptions
from repotune.serve.local_suggester import LocalSuggester
from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.service import Service
from repotune.serve.suggester import ModelChoice

OpenProject = Callable[[Served, Settings], Future[Service]]
"""A function that opens a project for an editor, in place of any that it had."""
Undisturbed = Callable[[Callable[[], Any]], Any]
"""A way to call a function while no model computes. Choosing the default base times the machine."""


def editor_server(options: EditorOptions, open_project: OpenProject, undisturbed: Undisturbed = call) -> EditorServer:
    """Given neither a model nor a repository, the server goes by the workspace that the editor names."""
    settings = _settings_of(options)
    name = _from_folder(options.model, options.folder)
    repositories = [Path(options.folder, path) for path in options.repositories]
    editor = uuid4().hex
    named: Served | None = None
    opened: tuple[Served, LocalSuggester] | None = None

    def open_suggester(folders: Sequence[Path]) -> LocalSuggester:
        nonlocal opened
        served = named or undisturbed(partial(for_workspace, folders, settings))
        if opened is None or opened[0] != served:
            choice = ModelChoice(served.name, served.repositories)
            opened = served, LocalSuggester(open_project(served, settings), editor, choice)
        return opened[1]

    if name:  # a mistake in the name ends the command, which is not possible once an editor has been answered
        model_folder(name)
    if name or repositories:
        chosen = undisturbed(partial(model_name, name, repositories, settings))
        named = Served(chosen, repositories, is_personal=True)
        open_suggester(())

    server = EditorServer(open_suggester, repositories)
    for extension in wiring.server_extensions():
        extension.extend_lsp(server)
    return server


def serve_alone(options: EditorOptions) -> None:
    services: list[Future[Service]] = []

    def close_project() -> None:
        while services:
            service = services.pop()
            if service.done() and not service.exception():
                service.result().close()

    def open_project(served: Served, settings: Settings) -> Future[Service]:
        close_project()
        services.append(load_in_background(served, settings))
        return services[-1]

    editor_server(options, open_project).start_io()
    close_project()


def _settings_of(options: EditorOptions) -> Settings:
    config = Path(options.folder, options.config) if options.config else None
    settings = read_settings(Settings, config, options.flags)
    head = settings.draft.head and Path(options.folder, settings.draft.head)
    draft = settings.draft.model_copy(update={"head": head})
    return settings.model_copy(update={"base": _from_folder(settings.base, options.folder), "draft": draft})


def _from_folder(name: str | None, folder: str) -> str | None:
    """Return a model's name as it is meant in the editor's folder, which is not the daemon's."""
    if name and (name.startswith(".") or Path(folder, name).exists()):
        return str(Path(folder, name).resolve())
    return name
