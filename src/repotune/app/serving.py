"""`serve` and `lsp`: load the model, watch the repository, and hand both to a front end."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

from repotune.app import wiring
from repotune.app.services import Served, load_service
from repotune.core.config.sections import CorpusSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.git import Git
from repotune.core.corpus.roots import resolve_roots
from repotune.core.engine.upstream import Upstream
from repotune.core.runs.bases import base_name
from repotune.core.runs.opening import model_folder
from repotune.core.runs.registry import run_for
from repotune.core.runs.run import Run
from repotune.errors import ConfigError
from repotune.serve.local_suggester import LocalSuggester
from repotune.serve.protocols.lsp import EditorServer, serve_stdio
from repotune.serve.service import Service
from repotune.serve.web import listen, serve_http


def serve(
    name: str | None,
    repositories: Sequence[Path],
    settings: Settings,
    keys: Mapping[str, str],
    projects: Mapping[str, Path],
    upstream: Upstream | None = None,
) -> None:
    if upstream and not (name and Run.exists(Path(name))):
        raise ConfigError("--upstream needs the RUN whose model it serves, for its tokenizer and its prompts.")
    for path in projects.values():
        resolve_roots([path], CorpusSettings())
    name = name or (base_name(settings.base, settings.device) if projects else None)
    served = Served(_model_name(name, repositories, settings), repositories, projects, upstream)
    routers = [extension.router for extension in wiring.server_extensions()]
    with listen(settings.serve, keys) as listener:  # before the model loads, so that a mistake shows at once
        service = _load_aside(served, settings)
        serve_http(service, listener, settings.serve, keys, routers)
    if service.done():
        service.result().close()


def serve_lsp(name: str | None, repositories: Sequence[Path], settings: Settings) -> None:
    """Given neither a model nor a repository, it goes by the workspace that the editor names."""
    loading: list[Future[Service]] = []
    if name:  # a mistake in it ends the command, which it cannot once an editor is answered
        model_folder(name)
    if name or repositories:
        loading.append(_load_aside(Served(_model_name(name, repositories, settings), repositories), settings))

    def open_suggester(folders: Sequence[Path]) -> LocalSuggester:
        if not loading:
            loading.append(_load_aside(_for_workspace(folders, settings), settings))
        return LocalSuggester(loading[0])

    server = EditorServer(open_suggester, repositories)
    serve_stdio(server, [extension.extend_lsp for extension in wiring.server_extensions()])
    if loading and loading[0].done():
        loading[0].result().close()


def _for_workspace(folders: Sequence[Path], settings: Settings) -> Served:
    """Its run or else the base, and what to index. A folder that is no project, such as a home folder, is not."""
    if run := next(filter(None, map(run_for, folders)), None):
        return Served.run(run.folder)
    projects = [folder for folder in folders if folder.is_dir() and not Git(folder).lack()]
    return Served(base_name(settings.base, settings.device), projects)


def open_service(name: str, repositories: Sequence[Path], settings: Settings) -> Service:
    return _load_aside(Served(name, repositories), settings).result()


def _model_name(name: str | None, repositories: Sequence[Path], settings: Settings) -> str:
    if name is None and not (repositories or settings.base):
        raise ConfigError("Name a repository with --repo PATH, or a MODEL, or both.")
    if repositories:  # before a base is downloaded for nothing
        resolve_roots(repositories, CorpusSettings())
    return name or base_name(settings.base, settings.device)


def _load_aside(served: Served, settings: Settings) -> Future[Service]:
    """In a thread that then ends, and that Ctrl-C does not wait for.

    Each thread that computes keeps a team of OpenMP threads, and once those outnumber the cores they sleep at every
    barrier. This way the worker's team is the only one.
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
