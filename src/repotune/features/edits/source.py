"""A repository's edits as a training source, mixed in among its holes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repotune.core.config.sections import CorpusSettings, EditSettings
from repotune.core.corpus.document import Corpus, Split
from repotune.core.prompt.families import MarkerKind
from repotune.core.runs.run import Run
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
    def load(cls, run: Run, corpus: Corpus, settings: EditSettings) -> "EditSource":
        return cls(EditHistory.load(run.history), corpus, settings)

    @property
    def fingerprints(self) -> dict[str, str]:
        return {"history": self.history.fingerprint}

    def describe(self) -> str:
        hunks = [
            sum(len(revision.hunks) for commit in commits for revision in commit.revisions)
            for commits in self.history.commits.values()
        ]
        counts = "Its history has {:,} edits to train on, {:,} for validation and {:,} for the test.".format(*hunks)
        return " ".join([counts, *self.history.lacks])

    def save(self, run: Run) -> None:
        self.history.save(run.history)

    def add_to(self, streams: Streams | None, setup: StreamSetup) -> Streams:
        train, validation = self._stream("train", setup), self._stream("validation", setup)
        if streams is None:
            return Streams(train, validation)
        return replace(
            streams,
            train=MixedStream(streams.train, train, self.settings.share),
            validation=MixedStream(streams.validation, validation, self.settings.share),
        )

    def _stream(self, side: Split, setup: StreamSetup) -> EditStream:
        documents = self.corpus.part(side)
        commits = self.history.of_files(side, {document.path for document in documents})
        builder, share = EditBuilder(setup.builder), self.settings.made_up_share
        return EditStream(commits, documents, setup.languages, builder, share, setup.seed, setup.context_weight)
