"""Datasets as a training source. Beside a repository all of their rows are learned; alone, some are held out."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random

from repotune.core.config.sections import CorpusSettings, DatasetSettings, PromptFormat
from repotune.core.corpus.data_files import data_files_of
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.records import is_data_file, is_hub_name
from repotune.core.corpus.roots import is_folder
from repotune.core.model.pretrained import PreparedBase, is_untrained
from repotune.core.progress import log
from repotune.core.prompt.chat import ChatFormat, Message
from repotune.core.prompt.families import MarkerKind
from repotune.core.runs.damage import is_whole
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import corpus_fingerprint, save_corpus
from repotune.errors import ModelError
from repotune.features.datasets.stream import RowStream
from repotune.features.datasets.tables import DatasetRow, Tables
from repotune.finetune.source import Streams, StreamSetup
from repotune.finetune.stream import MixedStream

Datasets = dict[Path, list[Path | str]]
"""The data files or the hub name that each of the user's paths stands for."""


def find_datasets(paths: Sequence[Path], settings: CorpusSettings) -> Datasets:
    found = {path: _tables_at(path, settings) for path in paths}
    return {path: tables for path, tables in found.items() if tables}


@dataclass(frozen=True)
class DatasetSource:
    tables: Tables
    settings: DatasetSettings
    no_lead_share: float
    tokens: float = math.inf

    @classmethod
    def read(
        cls, datasets: Datasets, corpus: CorpusSettings, settings: DatasetSettings, no_lead_share: float, alone: bool
    ) -> "DatasetSource":
        listed = list(dict.fromkeys(chain(*datasets.values())))
        return cls(Tables.survey(listed, corpus, holding_out=alone), settings, no_lead_share)

    @classmethod
    def load(cls, run: Run, settings: DatasetSettings, no_lead_share: float) -> "DatasetSource":
        return cls(Tables.load(run.tables), settings, no_lead_share)

    def continuing(self, run: Run) -> "DatasetSource":
        """With the run's own held-out conversations, if these are its rows. They may be masked otherwise by now."""
        today = self.tables
        if not (today.has_chats and run.record.plan and run.tables.is_file() and is_whole(run.tables)):
            return self
        stored = Tables.load(run.tables)
        if stored.fingerprint != run.record.fingerprints.get("dataset") or bool(stored.held_out) != bool(
            today.held_out
        ):
            return self
        if stored.fingerprint != today.fingerprint:
            if not stored.may_be(today):
                return self
            log.warning(
                "%s knows its conversations only as they were masked then. Their number and the held-out ones are "
                "the same, so it goes on. If you have edited others, add --fresh.",
                run.folder,
            )
        return replace(self, tables=stored.model_copy(update={"files": today.files, "hub_names": today.hub_names}))

    @property
    def corpus(self) -> Corpus:
        return Corpus(tuple(self.tables.documents()))

    @property
    def markers(self) -> MarkerKind:
        return MarkerKind.FIM if self.tables.has_holes else MarkerKind.NONE

    @property
    def fingerprints(self) -> dict[str, str]:
        own = {"dataset": self.tables.fingerprint}
        return own | {"corpus": corpus_fingerprint(self.corpus)} if self.tables.held_out else own

    def describe(self) -> str:
        tables = self.tables
        held = " and ".join(f"{len(rows)} for {side}" for side, rows in tables.held_out.items())
        size = "is streamed from the hub" if tables.rows is None else f"has {tables.rows:,} rows"
        return f"The dataset {size}; held out are {held}." if held else f"The dataset {size}."

    def save(self, run: Run) -> None:
        self.tables.save(run.tables)
        if self.tables.held_out:
            save_corpus(self.corpus, run.corpus)

    def add_to(self, streams: Streams | None, setup: StreamSetup) -> Streams:
        tables = self.tables
        if tables.has_chats and setup.base.model is not None:
            _check_chat_tokens(setup.base, self.settings.prompt_format)

        def stream(rows: Callable[[Random], Iterable[DatasetRow]], count: int | None) -> RowStream:
            how = (self.settings, self.no_lead_share, setup.context_weight, setup.seed)
            return RowStream(rows, count, setup.builder, *how)

        count = tables.rows and tables.rows - len(tables.held_out_keys)
        train = stream(partial(tables.training_rows, setup.languages), count)
        if streams is None:
            held_out = tables.held_out["validation"]
            return Streams(train, stream(lambda _: held_out, len(held_out)))
        mixed = MixedStream(streams.train, train, self.settings.share, streams.examples_per_window)
        return replace(streams, train=mixed)


def _tables_at(path: Path, settings: CorpusSettings) -> list[Path | str]:
    if is_folder(path):
        return data_files_of(path, settings)
    if is_data_file(path) or path.suffix.lower() == ".json":
        return [path]
    return [path.as_posix()] if is_hub_name(path.as_posix()) else []


def _check_chat_tokens(base: PreparedBase, style: PromptFormat | None) -> None:
    """A base model's tokenizer often has a template whose tokens the model has never seen. LoRA cannot mend those."""
    tokenizer, rows = base.tokenizer, base.model.get_input_embeddings().weight
    chat = ChatFormat(tokenizer, style)
    used = tokenizer.control_ids & {*chat.prompt([Message("user", "?")], tokenizer.size).ids, *chat.reply("!")}
    untrained = [token for token in sorted(used) if token >= len(rows) or is_untrained(rows, token)]
    if chat.style == "template" and untrained:
        raise ModelError(
            f"The chat template uses {tokenizer.spelling(untrained[0])}, which this base was never trained on. Add "
            "--prompt-format sft, or choose its instruct version as --base."
        )
