"""A repository's edits are a training source that is mixed in among its holes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repotune.core.config.sections import CorpusSettings, EditSettings
from repotune.core.corpus.document import Corpus, Split
from repotune.core.corpus.replay import held_out_files
from repotune.core.prompt.families import MarkerKind
from repotune.core.runs.generation import RunGeneration
from repotune.features.edits.history import EditHistory, mine
from repotune.features.edits.prompt import EditBuilder
from repotune.features.edits.stream import EditStream
from repotune.finetune.source import Streams, StreamSetup
from repotune.finetune.stream import MixedStream


@dataclass(frozen=True)
class EditSource:
    history: EditHistory
    corpus: Corpus
    settings: EditSettings
    markers: MarkerKind = MarkerKind.FIM | MarkerKind.EDIT
    tokens: float = 0

    @classmethod
    def read(cls, paths: Sequence[Path], corpus: Corpus, rules: CorpusSettings, settings: EditSettings) -> "EditSource":
        return cls(mine(paths, corpus, rules, settings.max_commits), corpus, settings)

    @classmethod
    def load(cls, generation: RunGeneration, corpus: Corpus, settings: EditSettings) -> "EditSource":
        return cls(EditHistory.load(generation.history), corpus, settings)

    @property
    def fingerprints(self) -> dict[str, str]:
        return {"history": self.history.fingerprint}

    def describe(self) -> str:
        counts = (
            f"Its history has {self._count_hunks('train'):,} edits to train on, "
            f"{self._count_hunks('validation'):,} for validation and {self._count_hunks('test'):,} for the test."
        )
        return " ".join([counts, *self.history.lacks])

    def save(self, generation: RunGeneration) -> None:
        self.history.save(generation.history)

    def add_to(self, streams: Streams | None, setup: StreamSetup) -> Streams:
        train = self._stream("train", setup)
        validation = self._stream("validation", setup)
        if streams is None:
            return Streams(train, validation)
        return replace(
            streams,
            train=MixedStream(streams.train, train, self.settings.share),
            validation=MixedStream(streams.validation, validation, self.settings.share),
        )

    def _count_hunks(self, side: Split) -> int:
        return sum(len(revision.hunks) for commit in self.history.commits[side] for revision in commit.revisions)

    def _stream(self, side: Split, setup: StreamSetup) -> EditStream:
        documents = held_out_files(self.corpus, side)
        commits = self.history.of_files(side, {document.path for document in documents})
        builder = EditBuilder(setup.builder)
        share = self.settings.made_up_share
        return EditStream(commits, documents, setup.languages, builder, share, setup.seed, setup.context_weight)
