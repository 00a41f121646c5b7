"""`serve` and `lsp`: load the model, watch the repository, and hand both to a front end."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

from repotune.app.serving import wiring
from repotune.app.serving.services import Served, load_service
from repotune.core.config.sections import CorpusSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.git import Git
from repotune.core.corpus.roots import resolve_roots
from repotune.core.engine.upstream_link import Upstream
from repotune.core.progress import log
from repotune.core.runs.bases import base_name
from repotune.core.runs.naming import parse_run_name
from repotune.core.runs.opening import model_folder
from repotune.core.runs.registry import run_for
from repotune.errors import ConfigError
from repotune.serve.keys import EVERY_PROJECT, MAIN_PROJECT, AccessKey
from repotune.serve.local_suggester import LocalSuggester
from repotune.serve.protocols.lsp import EditorServer, serve_stdio
from repotune.serve.service import Service
from repotune.serve.web import listen, serve_http


def serve(
    name: str | None,
    repositories: Sequence[Path],
    settings: Settings,
    keys: Sequence[AccessKey],
    projects: Mapping[str, Path],
    upstream: Upstream | None = None,
) -> None:
    if upstream and not (name and parse_run_name(name)):
        raise ConfigError("--upstream needs the RUN whose model it serves, for its tokenizer and its prompts.")
    for path in projects.values():
        resolve_roots([path], CorpusSettings())
    if projects and not name:
        name = base_name(settings.base, settings.device)
    served = Served(_model_name(name, repositories, settings), repositories, projects, upstream)
    _check_access(served, keys)
    routers = [extension.router for extension in wiring.server_extensions()]
    with listen(settings.serve, keys) as listener:  # before the model loads, so that a mistake shows at once
        service = _load_in_background(served, settings)
        serve_http(service, listener, settings.serve, keys, routers)
    if service.done():
        service.result().close()


def serve_lsp(name: str | None, repositories: Sequence[Path], settings: Settings) -> None:
    """Given neither a model nor a repository, the server goes by the workspace that the editor names."""
    service: Future[Service] | None = None
    if name:  # a mistake in the name ends the command, which is not possible once an editor has been answered
        model_folder(name)
    if name or repositories:
        service = _load_in_background(Served(_model_name(name, repositories, settings), repositories), settings)

    def open_suggester(folders: Sequence[Path]) -> LocalSuggester:
        nonlocal service
        service = service or _load_in_background(for_workspace(folders, settings), settings)
        return LocalSuggester(service)

    server = EditorServer(open_suggester, repositories)
    serve_stdio(server, [extension.extend_lsp for extension in wiring.server_extensions()])
    if service and service.done():
        service.result().close()


def for_workspace(folders: Sequence[Path], settings: Settings) -> Served:
    """Choose the workspace's run, or else the base. A folder that is no project, like a home folder, is not indexed."""
    for folder in folders:
        if found := run_for(folder):
            log.info("Using the run %s.", found.folder)
            return Served(str(found.folder), found.repositories)
    projects = [folder for folder in folders if folder.is_dir() and not Git(folder).lack()]
    return Served(base_name(settings.base, settings.device), projects)


def open_service(name: str, repositories: Sequence[Path], settings: Settings) -> Service:
    return _load_in_background(Served(name, repositories), settings).result()


def _check_access(served: Served, keys: Sequence[AccessKey]) -> None:
    """A project that is no run answers with the main model, which must not have learned code that is closed to it."""
    has_learned_main_project = parse_run_name(served.name) is not None
    for name, path in served.projects.items():
        its_keys = [key for key in keys if key.opens(name)]
        if keys and not its_keys:
            log.warning(
                "No key opens the project %s. In --keys, write its name after a key, with %s for the main project, or "
                "write %s for all.",
                name,
                MAIN_PROJECT,
                EVERY_PROJECT,
            )
        outsiders = [key.user for key in its_keys if not key.opens(MAIN_PROJECT)]
        if outsiders and has_learned_main_project and parse_run_name(path) is None:
            raise ConfigError(
                f"The key of {outsiders[0]} opens {name} but not the main project, whose model would answer for {name} "
                f"with the code it has learned. Give {name} a run of its own, or write {MAIN_PROJECT} after the key."
            )


def _model_name(name: str | None, repositories: Sequence[Path], settings: Settings) -> str:
    if name is None and not (repositories or settings.base):
        raise ConfigError("Name a repository with --repo PATH, or a MODEL, or both.")
    if repositories:  # before a base is downloaded for nothing
        resolve_roots(repositories, CorpusSettings())
    return name or base_name(settings.base, settings.device)


def _load_in_background(served: Served, settings: Settings) -> Future[Service]:
    """Load in a thread that then ends, and that Ctrl-C does not wait for.

    Each thread that computes keeps a team of OpenMP threads, and once those outnumber the cores they sleep at every
    barrier. This way the engine's team is the only one.
    """
    service: Future[Service] = Future()
    service.set_running_or_notify_cancel()

    def load() -> None:
        try:
            service.set_result(load_service(served, settings))
        except Exception as error:
            service.set_exception(error)

    threading.Thread(target=load, name="loader", daemon=True).start()
    return service
