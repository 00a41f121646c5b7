"""Putting a server's services together, and keeping each on what its run's pointer says."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from repotune.app.serving import wiring
from repotune.app.serving.loading import load, load_for_upstream, open_serving
from repotune.app.serving.sharing import SharedModels
from repotune.core.config.sections import CorpusSettings
from repotune.core.config.settings import Settings
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import DEFAULT_CONTEXT
from repotune.core.model.folders import locate
from repotune.core.model.native.library import why_no_kernel
from repotune.core.model.placement import is_cpu, serving_device
from repotune.core.model.shapes import SHAPES
from repotune.core.processes import give_back_memory
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.bases import CHOOSE_A_BASE
from repotune.core.runs.open_model import OpenModel
from repotune.core.runs.opening import Serving, serving_of
from repotune.core.runs.usage import UsageLog
from repotune.serve.service import Service
from repotune.serve.watcher import Watcher
from repotune.serve.worker import Worker

if TYPE_CHECKING:
    from repotune.core.engine.upstream_link import Upstream

_SECONDS_BETWEEN_LOOKS = 2
_PERSONAL_PROMPTS = 4  # room for the blocks of three files, the prompt at the cursor, and a guess at the next


@dataclass(frozen=True)
class Served:
    """A model, and the working trees that it follows."""

    name: str
    repositories: Sequence[Path] = ()
    projects: Mapping[str, Path] = field(default_factory=dict)
    """Further runs or repositories, each with an index of its own."""
    upstream: "Upstream | None" = None
    is_personal: bool = False
    """True for one person's editors, which need no room for chats and less for caches."""


@dataclass(frozen=True)
class Host:
    """What the services of one process share."""

    worker: Worker | None = None
    """Without one, the first service makes its own."""
    models: SharedModels = field(default_factory=SharedModels)


@dataclass(frozen=True)
class _WorkingTrees:
    """The working trees of one service, and the rules that they are read by."""

    repositories: Sequence[Path]
    rules: CorpusSettings
    starts_from_the_run: bool
    """True if the run's own code may answer until the trees are indexed. Another project must never see it."""

    def watch(self, model: OpenModel) -> Watcher | None:
        if not self.repositories:
            return None
        codebase = Codebase(index=model.index) if self.starts_from_the_run else Codebase()
        watcher = Watcher(codebase, model.completer.engine.tokenizer, self.repositories, self.rules)
        watcher.start()
        return watcher


def load_in_background(served: Served, settings: Settings, host: Host | None = None) -> Future[Service]:
    """Load in a thread that Ctrl-C does not wait for."""
    service: Future[Service] = Future()
    service.set_running_or_notify_cancel()

    def load() -> None:
        try:
            service.set_result(load_service(served, settings, host))
        except Exception as error:
            service.set_exception(error)
        give_back_memory()

    threading.Thread(target=load, name="loader", daemon=True).start()
    return service


def load_service(served: Served, settings: Settings, host: Host | None = None) -> Service:
    host = host or Host()
    serving = open_serving(served.name)
    model = _load_on(host, served, serving, settings)
    if served.upstream is None and is_cpu(serving_device(settings.device)):
        _warn_without_kernel()

    tree = _WorkingTrees(served.repositories, _corpus_rules(serving, settings.corpus), starts_from_the_run=True)
    service = _service(model, tree, settings, host)
    host = replace(host, worker=service.worker)
    sharing_the_model = [(service, tree)]
    for name, path in served.projects.items():
        if project_run := serving_of(path):
            project = Served(str(path), project_run.generation.repositories)
            service.projects[name] = load_service(project, settings, host)
        else:
            tree = _WorkingTrees([path], settings.corpus, starts_from_the_run=False)
            counted_apart = replace(model, usage=UsageLog.of_repository(path))
            service.projects[name] = _service(counted_apart, tree, settings, host)
            sharing_the_model.append((service.projects[name], tree))

    if serving:
        arguments = (served, settings, serving, sharing_the_model, host)
        threading.Thread(target=_follow_pointer, args=arguments, name="pointer", daemon=True).start()
    return service


def _load(served: Served, serving: Serving | None, settings: Settings, shared: SharedModels) -> OpenModel:
    if serving and served.upstream:
        return load_for_upstream(serving, served.upstream)
    if served.is_personal:
        model = load(served.name, serving, settings, shared, max_prompts=_PERSONAL_PROMPTS)
    else:
        model = load(served.name, serving, settings, shared, DEFAULT_CONTEXT)
    shared.warm_up(model)
    return model


def _load_on(host: Host, served: Served, serving: Serving | None, settings: Settings) -> OpenModel:
    """Load a model, perhaps while the worker serves others. On a GPU its requests wait meanwhile.

    Loading and serving both capture CUDA graphs, and only one capture may be under way. MPS is not thread-safe either.
    """
    is_on_gpu = served.upstream is None and not is_cpu(serving_device(settings.device))
    if serving is None and served.name in (*SHAPES, settings.base):
        locate(served.name, CHOOSE_A_BASE)  # a download must not hold the worker up
    load_model = partial(_load, served, serving, settings, host.models)
    if host.worker and is_on_gpu:
        return host.worker.call_between_steps(load_model)
    return load_model()


@cache
def _warn_without_kernel() -> None:
    if reason := why_no_kernel():
        log.warning("Suggestions will be slow without the CPU kernel: %s.", reason)


def _service(model: OpenModel, tree: _WorkingTrees, settings: Settings, host: Host) -> Service:
    watcher = tree.watch(model)
    handlers = [extension.handle_prompt for extension in wiring.server_extensions()]
    fed = _fed_by(watcher, model, tree.rules)
    return Service(fed, settings.serve, settings.sample.prompt_format, handlers, watcher, host.worker)


def _fed_by(watcher: Watcher | None, model: OpenModel, rules: CorpusSettings) -> OpenModel:
    """Return the same weights and caches, drawing on the watcher's index and on the files that `rules` allow."""
    model = replace(model, corpus_rules=rules)
    if watcher is None:
        return model
    builder = PromptBuilder(model.completer.builder.tokenizer, model.completer.builder.layout, watcher.codebase)
    return replace(model, completer=Completer(model.completer.engine, builder), sources=watcher.sources)


def _follow_pointer(
    served: Served,
    settings: Settings,
    loaded: Serving,
    services: Sequence[tuple[Service, _WorkingTrees]],
    host: Host,
) -> None:
    """Switch whenever the pointer moves. A choice that fails to load is tried once, and the old model goes on."""
    first_service, _ = services[0]
    while not first_service.closed.wait(_SECONDS_BETWEEN_LOOKS):
        try:
            serving = serving_of(served.name)
        except Exception:  # as while the run is being moved or restored
            continue
        if serving is None or serving.answers_like(loaded):
            continue
        loaded = serving
        if served.upstream:
            log.warning("%s Start the upstream and this server again to follow that.", serving.choice.reason)
            continue
        try:
            model = _load_on(host, served, serving, settings)
            for service, tree in services:
                if tree.starts_from_the_run:
                    tree = replace(tree, rules=_corpus_rules(serving, settings.corpus))
                _switch(service, tree, model)
        except CancelledError:  # the server is stopping
            return
        except Exception as error:  # such as a GPU without room for both models
            log.warning("The run has changed, but the earlier model goes on answering. %s", error)
        else:
            log.info("Switched the model of %s. %s", model.name, serving.choice.reason)


def _switch(service: Service, tree: _WorkingTrees, model: OpenModel) -> None:
    """The index of the working tree is kept, unless the new model has another tokenizer or other rules."""
    old_watcher = service.watcher
    tokenizer = model.completer.engine.tokenizer
    has_new_rules = tree.rules != service.model.corpus_rules
    if old_watcher and (has_new_rules or tokenizer.fingerprint != service.engine.tokenizer.fingerprint):
        service.watcher = tree.watch(model)
        old_watcher.stop()
    service.switch_to(_fed_by(service.watcher, model, tree.rules))


def _corpus_rules(serving: Serving | None, asked: CorpusSettings) -> CorpusSettings:
    """Return a run's own rules. This command's config replaces the keys that it sets, but only adds to `exclude`."""
    if serving is None:
        return asked
    own = serving.generation.record.settings.corpus
    given = {key: getattr(asked, key) for key in asked.model_fields_set}
    return own.model_copy(update=given | {"exclude": own.exclude + asked.exclude})
