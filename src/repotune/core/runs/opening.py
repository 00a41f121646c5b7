"""Opening a run folder, a model folder or a hub model for use."""

from dataclasses import dataclass
from pathlib import Path

import torch

from repotune.core.config.sections import PromptFormat, PromptSettings
from repotune.core.corpus.roots import path_in_corpus
from repotune.core.engine.assembly import untuned_layout
from repotune.core.engine.completer import MAX_TOKENS, Completer, Completion, Options
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.folders import locate
from repotune.core.model.loading import Model
from repotune.core.progress import log
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.families import edit_markers
from repotune.core.prompt.layout import Layout
from repotune.core.runs.bases import base_of
from repotune.core.runs.damage import damage_in_model
from repotune.core.runs.generations import servable
from repotune.core.runs.layouts import trained_layout
from repotune.core.runs.run import Run
from repotune.errors import ConfigError, StorageError

UNMEASURED_THRESHOLD, UNMEASURED_EDIT_THRESHOLD = 0.6, 0.8
"""For a model that no run has chosen a threshold for."""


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
        threshold = self.threshold if silent_when_unsure else 0.0
        options = Options(max_tokens, "line" if single_line else "block", threshold, part_of_line=self.cuts_lines)
        return self.completer.complete(prefix, suffix, self.corpus_path(path), options)

    @property
    def cuts_lines(self) -> bool:
        """Whether an editor is shown the sure part of a doubtful line. The threshold must be meant for that."""
        record = self.run.record if self.run else None
        return record is None or record.cuts_lines or not record.has_threshold

    @property
    def knows_edits(self) -> bool:
        return edit_markers(self.completer.engine.tokenizer) is not None

    @property
    def edit_threshold(self) -> float:
        return (self.run.record.edit_threshold if self.run else None) or UNMEASURED_EDIT_THRESHOLD

    @property
    def origin(self) -> dict[str, str | int | None]:
        """What a client is told about where the weights come from."""
        record = self.run.record if self.run else None
        return {"commit": record.commit if record else None, "generation": record.generation if record else None}

    @property
    def index(self) -> RepoIndex | None:
        builder = self.completer.builder
        return builder.codebase.index(builder.tokenizer) if builder.codebase else None

    def corpus_path(self, path: str | Path) -> str:
        return path_in_corpus(path, self.sources, self.known_paths) if path else ""


def model_folder(name: str | Path) -> tuple[Path, Run | None]:
    """The folder with the weights that `name` stands for. A run whose tuning lost stands for its base."""
    if not Run.exists(Path(name)):
        return locate(name, "Give a run folder, a model folder or a hub name."), None
    run = Run.open(servable(name))
    run.check_local()
    if run.record.serves != "tuned":
        log.info("Tuning did not help in this run, so it answers with %s and retrieval.", run.record.base)
        return base_of(run), run
    if not run.model.is_dir():
        raise StorageError(f"{name} has no model yet. Run the same `repotune fit` again to finish it.")
    if damaged := damage_in_model(run.model):
        raise StorageError(f"{damaged} is damaged or missing. `repotune export {name}` makes it again.")
    if run.record.unmeasured:
        log.info("This model is unmeasured: it has learned the held-out files too.")
    return run.model, run


def home_of(name: str | Path, flag: str) -> Path:
    """Where a model's triples and head lie unless the user says otherwise."""
    if not (folder := Path(name)).is_dir():
        raise ConfigError(f"{name} has no folder of its own, so name one with {flag}.")
    return folder


def chat_style(run: Run | None, asked: PromptFormat | None) -> PromptFormat | None:
    """The one that is asked for, or else the one that the run learned in."""
    return asked or (run.chat_style if run else None)


def layout_for(name: str | Path, model: Model, run: Run | None, device: torch.device, asked: PromptSettings) -> Layout:
    """A run keeps the layout that it was trained with, whatever is `asked`."""
    if run is None:
        return untuned_layout(model, str(name), device, trained=trained_layout(locate(name)), asked=asked)
    if run.record.serves == "tuned":
        return run.plan.layout
    return untuned_layout(model, run.record.base, device, run.plan.layout, trained_layout(base_of(run)))
