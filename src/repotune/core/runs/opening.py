"""Opening a run folder, a model folder or a hub model for use."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from repotune.app.start import base_of
from repotune.core.config.settings import PromptFormat, Settings
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.engine.completer import MAX_TOKENS, Completer, Completion, Options
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.lookup import LookupDrafter, LookupIndex
from repotune.core.model.device import choose_device
from repotune.core.model.folders import locate, model_fingerprint
from repotune.core.model.loading import Model, load_model
from repotune.core.progress import log
from repotune.core.prompt.context.retrieval import Retriever
from repotune.core.prompt.families import edit_markers
from repotune.core.prompt.layout import Layout
from repotune.core.runs.run import DRAFT, Run
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import ConfigError, ModelError, RepotuneError, StorageError
from repotune.features.draft.drafter import HeadDrafter, expected_gain
from repotune.features.draft.head import RECORD, Head
from repotune.features.edits.rewriter import Rewriter

UNMEASURED_THRESHOLD, UNMEASURED_EDIT_THRESHOLD = 0.25, 0.8
"""For a model that no run has chosen a threshold for."""

# Times plain decoding's speed that a head must give alone. Lookup gives about as much, and costs less.
_HEAD_PAYS, _HEAD_PAYS_BESIDE_AN_INDEX = 1.2, 1.6


@dataclass
class OpenModel:
    name: str
    completer: Completer
    lookup: LookupDrafter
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

    @cached_property
    def rewriter(self) -> Rewriter:
        if self.run and self.run.record.settings.edits.learn and not self.knows_edits:
            raise ModelError(
                f"{self.name} serves its base, since tuning did not help. For edits, name {self.run.model}."
            )
        return Rewriter(self.completer)

    @property
    def knows_edits(self) -> bool:
        return edit_markers(self.completer.engine.tokenizer) is not None

    @property
    def edit_threshold(self) -> float:
        return (self.run.record.edit_threshold if self.run else None) or UNMEASURED_EDIT_THRESHOLD

    def corpus_path(self, path: str | Path) -> str:
        return _path_in_corpus(path, self.sources, self.known_paths) if path else ""


def model_folder(name: str | Path) -> tuple[Path, Run | None]:
    """The folder with the weights that `name` stands for. A run whose tuning lost stands for its base."""
    if not Run.exists(Path(name)):
        return locate(name, "Give a run folder, a model folder or a hub name."), None
    run = Run.open(Path(name))
    run.check_local()
    if run.record.serves != "tuned":
        log.info("Tuning did not help in this run, so it answers with %s and retrieval.", run.record.base)
        return base_of(run), run
    if not run.model.is_dir():
        raise StorageError(f"{name} has no model yet. Run the same `repotune fit` again to finish it.")
    if run.record.unmeasured:
        log.info("This model is unmeasured: it has learned the held-out files too.")
    return run.model, run


def home_of(name: str | Path, flag: str) -> Path:
    """Where a model's triples and head lie unless the user says otherwise."""
    if not (folder := Path(name).expanduser()).is_dir():
        raise ConfigError(f"{name} has no folder of its own, so name one with {flag}.")
    return folder


def chat_style(run: Run | None, settings: Settings) -> PromptFormat | None:
    """The one that is asked for, or else the one that the run learned in."""
    return settings.sample.prompt_format or (run.record.settings.dataset.prompt_format if run else None)


def layout_for(name: str | Path, model: Model, run: Run | None, device: torch.device) -> Layout:
    if run is None:
        return untuned_layout(model, str(name), device)
    tuned = run.record.serves == "tuned"
    return run.plan.layout if tuned else untuned_layout(model, run.record.base, device, run.plan.layout)


def open_model(name: str | Path, settings: Settings, context: int = 0) -> OpenModel:
    device, (folder, run) = choose_device(settings.device), model_folder(name)
    model = load_model(folder, device, settings.dtype)
    # Someone who shares a run may well delete these two, since they hold its source code.
    documents = load_corpus(run.corpus).documents if run and run.corpus.is_file() else ()
    lookup = LookupDrafter(LookupIndex.load(run.lookup) if run and run.lookup.is_file() else None)
    layout, drafter = layout_for(name, model, run, device), drafter_for(name, folder, model, lookup, settings)
    completer = make_completer(
        model, layout, Retriever(documents) if run else None, drafter, context, settings.cache_megabytes
    )
    threshold = (
        run.record.threshold if run and (run.record.evaluated or run.record.unmeasured) else UNMEASURED_THRESHOLD
    )
    sources, known = run.record.sources if run else [], {document.path for document in documents}
    return OpenModel(run.name if run else Path(name).resolve().name, completer, lookup, threshold, run, sources, known)


def drafter_for(name: str | Path, folder: Path, model: Model, lookup: LookupDrafter, settings: Settings) -> Drafter:
    """Lookup, together with the model's head if it has one that pays."""
    draft, own = settings.draft, Path(name).expanduser() / DRAFT
    if draft.use == "never" or not (draft.head or (own / RECORD).is_file()):
        return lookup
    try:
        head = Head.load(draft.head or own, model_fingerprint(folder))
    except RepotuneError as error:
        if draft.head:
            raise
        log.warning("%s Going on without it.", error)
        return lookup
    drafter = HeadDrafter(head, model, choose_device(settings.device), lookup)
    needed = _HEAD_PAYS if lookup.index is None else _HEAD_PAYS_BESIDE_AN_INDEX
    if draft.use == "auto" and (gain := expected_gain(drafter, head.record.acceptance, model.decoder)) < needed:
        log.info(
            "The draft head is left off: on this device it would give %.2f times the speed of plain decoding, and "
            "lookup alone gives more. `draft.use: always` turns it on.",
            gain,
        )
        return lookup
    return drafter


def _path_in_corpus(file: str | Path, sources: list[str], known: set[str]) -> str:
    """The corpus's name for an editor's file, so that retrieval can leave that file out."""
    path = Path(file)
    for source in map(Path, sources):
        if path.is_absolute() and path.is_relative_to(source):
            relative = path.relative_to(source).as_posix()
            return f"{source.name}/{relative}" if len(sources) > 1 else relative
    # A checkout elsewhere: the longest end of the path that the corpus knows.
    ends = ("/".join(path.parts[start:]) for start in range(len(path.parts)))
    return next((end for end in ends if end in known), path.name)
