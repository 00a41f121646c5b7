"""Putting a server's services together, and keeping each on the newest generation of its run."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from repotune.app import wiring
from repotune.app.loading import open_model, open_upstream
from repotune.core.config.sections import CorpusSettings
from repotune.core.config.settings import Settings
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import DEFAULT_CONTEXT
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.upstream import Upstream
from repotune.core.model.device import choose_device
from repotune.core.model.native.library import why_no_kernel
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.generations import current
from repotune.core.runs.opening import OpenModel, chat_style
from repotune.core.runs.run import Run
from repotune.errors import RepotuneError
from repotune.serve.service import Service
from repotune.serve.watcher import Watcher

_SECONDS_BETWEEN_LOOKS = 2


@dataclass(frozen=True)
class Served:
    """A model, and the working trees that it follows."""

    name: str
    repositories: Sequence[Path] = ()
    projects: Mapping[str, Path] = field(default_factory=dict)
    """Further runs or repositories, each with an index of its own."""
    upstream: Upstream | None = None

    @classmethod
    def run(cls, folder: Path) -> "Served":
        return cls(str(folder), Run.open(folder).repositories)


def load_service(served: Served, settings: Settings, beside: Service | None = None) -> Service:
    model = _open(served, settings)
    service = _service(model, served.repositories, _corpus_rules(model.run, settings.corpus), settings, beside)
    if not (beside or served.upstream) and choose_device(settings.device).type == "cpu" and (why := why_no_kernel()):
        log.warning("Suggestions will be slow without the CPU kernel: %s.", why)
    sharing = []
    for name, path in served.projects.items():
        if Run.exists(path):
            service.projects[name] = load_service(Served.run(path), settings, service)
        else:
            service.projects[name] = _service(
                _with_own_index(service.model), [path], settings.corpus, settings, service
            )
            sharing.append(service.projects[name])
    if service.model.run and not served.upstream:
        arguments = (served, settings, service, sharing, (beside or service).closed)
        threading.Thread(target=_follow_generations, args=arguments, name="generations", daemon=True).start()
    return service


def _open(served: Served, settings: Settings) -> OpenModel:
    if served.upstream:
        return open_upstream(served.name, served.upstream)
    model = open_model(served.name, settings, DEFAULT_CONTEXT)
    model.complete("def main():\n    re", "\n", max_tokens=4)  # so that the first key press finds everything built
    return model


def _service(
    model: OpenModel, repositories: Sequence[Path], rules: CorpusSettings, settings: Settings, beside: Service | None
) -> Service:
    watcher = Watcher(model, repositories, rules) if repositories else None
    if watcher:
        watcher.start()
    handlers = [extension.handle_prompt for extension in wiring.server_extensions()]
    style = chat_style(model.run, settings.sample.prompt_format)
    return Service(model, settings.serve, style, handlers, watcher, beside)


def _with_own_index(model: OpenModel) -> OpenModel:
    """The same weights and caches, with none of the code that the model was opened with."""
    builder, lookup = model.completer.builder, LookupDrafter()
    completer = Completer(model.completer.engine, PromptBuilder(builder.tokenizer, builder.layout, Codebase()), lookup)
    return replace(model, completer=completer, lookup=lookup, sources=[], known_paths=set())


def _follow_generations(
    served: Served, settings: Settings, service: Service, sharing: Sequence[Service], closed: threading.Event
) -> None:
    """A generation that fails to load is tried once, and the old one goes on."""
    seen = _identity(service.model.run) if service.model.run else None
    while not closed.wait(_SECONDS_BETWEEN_LOOKS):
        try:
            run = Run.open(wanted := current(served.name))
        except RepotuneError:  # as while the run is being replaced
            continue
        if run.record.under_way or not run.record.has_threshold or _identity(run) == seen:
            continue
        seen = _identity(run)
        try:
            with ThreadPoolExecutor(1) as loader:  # whose end takes its OpenMP threads along
                model = loader.submit(_open, served, settings).result()
            if model.completer.engine.tokenizer.fingerprint != service.engine.tokenizer.fingerprint:
                raise RepotuneError("It has another tokenizer. Start the server again.")
        except (RepotuneError, OSError) as error:
            log.warning("%s is not served. %s", wanted, error)
            continue
        for other in sharing:
            other.switch_to(_with_own_index(model))
        service.switch_to(model)
        log.info("Serving generation %s of %s.", model.origin["generation"], model.name)


def _identity(run: Run) -> object:
    """`fit --fresh` makes another model in the same folder."""
    return run.folder, run.record.training


def _corpus_rules(run: Run | None, asked: CorpusSettings) -> CorpusSettings:
    """The run's own. This command's config replaces the keys that it sets, but only adds to `exclude`."""
    if run is None:
        return asked
    own, given = run.record.settings.corpus, {key: getattr(asked, key) for key in asked.model_fields_set}
    return own.model_copy(update=given | {"exclude": own.exclude + asked.exclude})
