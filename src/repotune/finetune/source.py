"""The `TrainingSource` protocol: something to learn from, such as a repository's holes, its edits or a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.model.pretrained import PreparedBase
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.families import MarkerKind
from repotune.core.runs.run import Run
from repotune.finetune.stream import Stream


@dataclass(frozen=True)
class StreamSetup:
    base: PreparedBase
    builder: PromptBuilder
    """It retrieves from the training files alone, so that no held-out text is ever learned."""
    languages: Languages
    context_weight: float
    seed: int


@dataclass(frozen=True)
class Streams:
    train: Stream
    validation: Stream
    examples_per_window: int = 1


class TrainingSource(Protocol):
    @property
    def corpus(self) -> Corpus:
        """The files that it stands on. Those of a run's first source are what the verdict asks about."""

    @property
    def markers(self) -> MarkerKind:
        """Those that the base must have."""

    @property
    def tokens(self) -> float:
        """About how many it adds to one pass, which bounds the size of a step."""

    @property
    def fingerprints(self) -> dict[str, str]:
        """By their keys in `run.json`. A run resumes only while they stay the same."""

    def describe(self) -> str: ...

    def save(self, run: Run) -> None:
        """Store all that training needs, since it may go on in other processes."""

    def add_to(self, streams: Streams | None, setup: StreamSetup) -> Streams:
        """Its examples, mixed with those of the sources before it if there are any."""


def open_streams(sources: Sequence[TrainingSource], setup: StreamSetup) -> Streams:
    streams = sources[0].add_to(None, setup)
    for source in sources[1:]:
        streams = source.add_to(streams, setup)
    return streams
