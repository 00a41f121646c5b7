"""Opening a run folder, a model folder or a hub model for use."""

from dataclasses import dataclass
from pathlib import Path

from repotune.config.settings import Settings
from repotune.corpus.retrieval import Retriever
from repotune.corpus.snapshot import load_corpus
from repotune.decode.completer import MAX_TOKENS, Completer, Completion, Options
from repotune.decode.lookup import LookupIndex
from repotune.errors import ConfigError, StorageError
from repotune.model.device import choose_device
from repotune.model.folders import locate
from repotune.model.loading import load_model
from repotune.pipeline.run import Run
from repotune.pipeline.start import base_of
from repotune.pipeline.systems import make_completer, path_in_corpus, untuned_layout
from repotune.progress import log

UNMEASURED_THRESHOLD = 0.25
"""For a model that no run has chosen a threshold for."""


@dataclass
class OpenModel:
    name: str
    completer: Completer
    threshold: float
    run: Run | None
    sources: list[str]
    known_paths: set[str]

    def complete(
        self,
        prefix: str,
        suffix: str = "",
        *,
        path: str | Path = "",
        max_tokens: int = MAX_TOKENS,
        single_line: bool = False,
        silent_when_unsure: bool = False,
    ) -> Completion:
        """What belongs between `prefix` and `suffix`. `path` names the file, so that retrieval leaves it out."""
        if max_tokens < 1:
            raise ConfigError(f"max_tokens is {max_tokens}. Ask for at least 1.")
        options = Options(max_tokens, "line" if single_line else "block", self.threshold * silent_when_unsure)
        return self.completer.complete(prefix, suffix, self.corpus_path(path), options)

    def corpus_path(self, path: str | Path) -> str:
        return path_in_corpus(path, self.sources, self.known_paths) if path else ""


def model_folder(name: str | Path) -> tuple[Path, Run | None]:
    """The folder with the weights that `name` stands for. A run whose tuning lost stands for its base."""
    if not Run.exists(Path(name)):
        return locate(name, "Give a run folder, a model folder or a hub name."), None
    run = Run.open(Path(name))
    if run.record.serves != "tuned":
        log.info("Tuning did not help in this run, so it answers with %s and retrieval.", run.record.base)
        return base_of(run), run
    if not run.model.is_dir():
        raise StorageError(f"{name} has no model yet. Run the same `repotune fit` again to finish it.")
    return run.model, run


def open_model(name: str | Path, settings: Settings, context: int = 0) -> OpenModel:
    chosen, cache_megabytes = choose_device(settings.device), settings.cache_megabytes
    folder, run = model_folder(name)
    model = load_model(folder, chosen, settings.dtype)
    if run is None:
        completer = make_completer(
            model, untuned_layout(model, str(name), chosen), None, None, context, cache_megabytes
        )
        return OpenModel(Path(name).resolve().name, completer, UNMEASURED_THRESHOLD, None, [], set())
    layout = run.plan.layout
    if run.record.serves != "tuned":
        layout = untuned_layout(model, run.record.base, chosen, layout)
    # Someone who shares a run may well delete these two, since they hold its source code.
    documents = load_corpus(run.corpus).documents if run.corpus.is_file() else ()
    index = LookupIndex.load(run.lookup) if run.lookup.is_file() else None
    completer = make_completer(model, layout, Retriever(documents), index, context, cache_megabytes)
    threshold = run.record.threshold if run.record.evaluated else UNMEASURED_THRESHOLD
    known = {document.path for document in documents}
    return OpenModel(run.folder.resolve().name, completer, threshold, run, run.record.sources, known)
