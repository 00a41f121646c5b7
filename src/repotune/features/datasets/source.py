"""Datasets are a training source. Beside a repository all of their rows are learned; alone, some are held out."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random

from repotune.core.config.sections import ChatStyle, CorpusSettings, DatasetSettings
from repotune.core.corpus.data_files import data_files_of
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.records import is_hub_name, is_readable_as_rows
from repotune.core.corpus.roots import is_folder
from repotune.core.migrations.conversations import match_conversations
from repotune.core.model.pretrained import PreparedBase
from repotune.core.model.tensors import as_array
from repotune.core.model.untrained import untrained_chat_token, untrained_tokens
from repotune.core.prompt.chat import ChatFormat
from repotune.core.prompt.families import MarkerKind
from repotune.core.runs.changes import listed
from repotune.core.runs.damage import is_whole
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.snapshot import corpus_fingerprint, save_corpus
from repotune.errors import CorpusError, ModelError
from repotune.features.datasets.rows import DatasetRow
from repotune.features.datasets.stream import RowStream
from repotune.features.datasets.tables import Tables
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
        sources = list(dict.fromkeys(chain(*datasets.values())))
        return cls(Tables.survey(sources, corpus, holding_out=alone), settings, no_lead_share)

    @classmethod
    def load(cls, generation: RunGeneration, settings: DatasetSettings, no_lead_share: float) -> "DatasetSource":
        return cls(Tables.load(generation.tables), settings, no_lead_share)

    def continuing(self, generation: RunGeneration) -> "DatasetSource":
        """Return the source with a generation's own split, which today's rules and masks might not choose."""
        today = self.tables
        if not is_whole(generation.tables):
            return self
        match_conversations(generation.folder, today.model_dump(mode="json"), today.raw_rows())
        stored = Tables.load(generation.tables)
        if stored.fingerprint != today.fingerprint or bool(stored.held_out) != bool(today.held_out):
            return self
        return replace(self, tables=stored.model_copy(update={"files": today.files, "hub_names": today.hub_names}))

    @property
    def corpus(self) -> Corpus:
        return Corpus(tuple(self.tables.documents()))

    @property
    def markers(self) -> MarkerKind:
        return MarkerKind.FIM if self.tables.has_holes else MarkerKind.NONE

    @property
    def fingerprints(self) -> dict[str, str]:
        fingerprints = {"dataset": self.tables.fingerprint}
        if self.tables.held_out:
            fingerprints["corpus"] = corpus_fingerprint(self.corpus)
        return fingerprints

    def describe(self) -> str:
        tables = self.tables
        size = "is streamed from the hub" if tables.rows is None else f"has {tables.rows:,} rows"
        names = listed([f"{tables.files[number].name} ({side})" for number, side in tables.set_aside.items()])
        own_split = f" Its own split is kept, so these are not trained on: {names}." if names else ""
        if not tables.held_out:
            return f"The dataset {size}.{own_split}"
        held_out = " and ".join(f"{len(rows)} for {side}" for side, rows in tables.held_out.items())
        left = f" That leaves {tables.num_training_rows:,} to train on." if tables.rows else ""
        return f"The dataset {size}; held out are {held_out}.{left}{own_split}"

    def save(self, generation: RunGeneration) -> None:
        self.tables.save(generation.tables)
        if self.tables.held_out:
            save_corpus(self.corpus, generation.corpus)

    def add_to(self, streams: Streams | None, setup: StreamSetup) -> Streams:
        tables = self.tables
        if tables.has_chats and setup.base.model is not None:
            _check_chat_tokens(setup.base, self.settings.prompt_format)

        def stream(rows: Callable[[Random], Iterable[DatasetRow]], count: int | None) -> RowStream:
            return RowStream(
                rows, count, setup.builder, self.settings, self.no_lead_share, setup.context_weight, setup.seed
            )

        train = stream(partial(tables.training_rows, setup.languages), tables.num_training_rows)
        if streams is None:
            held_out = tables.held_out["validation"]
            validation = stream(lambda _: held_out, len(held_out))
            return Streams(train, validation)
        mixed = MixedStream(streams.train, train, self.settings.share, streams.examples_per_window)
        return replace(streams, train=mixed)


def _tables_at(path: Path, settings: CorpusSettings) -> list[Path | str]:
    if is_folder(path):
        return data_files_of(path, settings)
    if is_readable_as_rows(path):
        return [path]
    if os.path.isfile(path):  # noqa: PTH113 - Path's raises on a name that the system refuses
        raise CorpusError(
            f"{path} is a file. Name a repository, a folder of source code, or examples as JSONL, Parquet, CSV or TSV."
        )
    if is_hub_name(path.as_posix()):
        return [path.as_posix()]
    return []


def _check_chat_tokens(base: PreparedBase, style: ChatStyle | None) -> None:
    """Refuse a chat template whose tokens the base has never seen. That is common, and LoRA cannot teach them."""
    if ChatFormat(base.tokenizer, style).style != "template":
        return
    untrained = untrained_tokens(base.tokenizer, as_array(base.model.get_input_embeddings().weight))
    if token := untrained_chat_token(base.tokenizer, untrained):
        raise ModelError(
            f"The chat template uses {token}, which this base was never trained on. Add "
            "--prompt-format sft, or choose its instruct version as --base."
        )
