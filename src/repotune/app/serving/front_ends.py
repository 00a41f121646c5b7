"""`serve`: load the model, watch the repository, and hand both to the HTTP server."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from repotune.app.serving import wiring
from repotune.app.serving.choosing import model_name
from repotune.app.serving.services import Served, load_in_background, load_service
from repotune.core.config.sections import CorpusSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.roots import resolve_roots
from repotune.core.progress import log
from repotune.core.runs.bases import base_name
from repotune.core.runs.naming import parse_run_name
from repotune.errors import ConfigError
from repotune.serve.keys import EVERY_PROJECT, MAIN_PROJECT, AccessKey
from repotune.serve.service import Service
from repotune.serve.web import listen, serve_http

if TYPE_CHECKING:
    from repotune.core.engine.upstream_link import Upstream


def serve(
    name: str | None,
    repositories: Sequence[Path],
    settings: Settings,
    keys: Sequence[AccessKey],
    projects: Mapping[str, Path],
    upstream: "Upstream | None" = None,
) -> None:
    if upstream and not (name and parse_run_name(name)):
        raise ConfigError("--upstream needs the RUN whose model it serves, for its tokenizer and its prompts.")
    for path in projects.values():
        resolve_roots([path], CorpusSettings())
    if projects and not name:
        name = base_name(settings.base, settings.device)
    served = Served(model_name(name, repositories, settings), repositories, projects, upstream)
    _check_access(served, keys)
    routers = wiring.feature_routers()
    with listen(settings.serve, keys) as listener:  # before the model loads, so that a mistake shows at once
        service = load_in_background(served, settings)
        serve_http(service, listener, settings.serve, keys, routers)
    if service.done():
        service.result().close()


def open_service(name: str, repositories: Sequence[Path], settings: Settings) -> Service:
    return load_service(Served(name, repositories), settings)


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
