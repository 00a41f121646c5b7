"""`serve` and `lsp`: load the model, watch the repository, and hand both to a front end."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from repotune.app import wiring
from repotune.app.loading import open_model
from repotune.core.config.sections import CorpusSettings
from repotune.core.config.settings import Settings
from repotune.core.engine.engine import DEFAULT_CONTEXT
from repotune.core.runs.opening import chat_style
from repotune.core.runs.run import Run
from repotune.serve.protocols.lsp import serve_stdio
from repotune.serve.service import Service
from repotune.serve.watcher import Watcher
from repotune.serve.web import listen, serve_http


def serve(name: str, repositories: Sequence[Path], settings: Settings, api_key: str | None) -> None:
    routers = [extension.router for extension in wiring.server_extensions()]
    # The port is taken before the model loads, so that a mistake shows at once.
    with listen(settings.serve, api_key) as listener, closing(open_service(name, repositories, settings)) as service:
        serve_http(service, listener, settings.serve, api_key, routers)


def serve_lsp(name: str, repositories: Sequence[Path], settings: Settings) -> None:
    with closing(open_service(name, repositories, settings)) as service:
        serve_stdio(service, [extension.extend_lsp for extension in wiring.server_extensions()])


def open_service(name: str, repositories: Sequence[Path], settings: Settings) -> Service:
    # Each thread that computes keeps a team of OpenMP threads, and once those outnumber the cores they sleep at every
    # barrier. So the model is loaded by a thread that then ends, and the worker's team is the only one.
    with ThreadPoolExecutor(1) as loader:
        return loader.submit(_load_service, name, repositories, settings).result()


def _load_service(name: str, repositories: Sequence[Path], settings: Settings) -> Service:
    model, watcher = open_model(name, settings, DEFAULT_CONTEXT), None
    if repositories:
        watcher = Watcher(model, repositories, _corpus_rules(model.run, settings.corpus))
        watcher.start()
    model.complete("def main():\n    re", "\n", max_tokens=4)  # so that the first key press finds everything built
    handlers = [extension.handle_prompt for extension in wiring.server_extensions()]
    return Service(model, settings.serve, chat_style(model.run, settings.sample.prompt_format), handlers, watcher)


def _corpus_rules(run: Run | None, asked: CorpusSettings) -> CorpusSettings:
    """What a run was told to leave out stays out, whatever else this command's config adds."""
    if run is None:
        return asked
    own, given = run.record.settings.corpus, {key: getattr(asked, key) for key in asked.model_fields_set}
    return own.model_copy(update=given | {"exclude": own.exclude + asked.exclude})
