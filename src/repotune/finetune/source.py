"""A `TrainingSource` is something to learn from, such as a repository's holes, its edits or a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.model.pretrained import PreparedBase
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.families import MarkerKind
from repotune.core.runs.generation import RunGeneration
from repotune.finetune.stream import Stream


@dataclass(frozen=True)
class StreamSetup:
    base: PreparedBase
    builder: PromptBuilder
    """The builder retrieves from the training files alone, so that no held-out text is ever learned."""
    languages: Languages
    context_weight: float
    seed: int
    boost: float = 1.0
    """The adapter's strength while passages are learned. Holes and edits are learned at the strength that is served."""


@dataclass(frozen=True)
class Streams:
    train: Stream
    validation: Stream
    examples_per_window: int = 1


class TrainingSource(Protocol):
    @property
    def corpus(self) -> Corpus:
        """The files behind this source. The verdict is measured on those of a run's first source."""

    @property
    def markers(self) -> MarkerKind:
        """The kinds of marker tokens that the base must have."""

    @property
    def tokens(self) -> float:
        """The approximate number of tokens that this source adds to one pass, which bounds the size of a step."""

    @property
    def fingerprints(self) -> dict[str, str]:
        """The source's fingerprints, by their keys in `run.json`. A run resumes only while they stay the same."""

    def describe(self) -> str: ...

    def save(self, generation: RunGeneration) -> None:
        """Store all that training needs, since training may go on in other processes."""

    def add_to(self, streams: Streams | None, setup: StreamSetup) -> Streams:
        """Return this source's streams, mixed with the `streams` of earlier sources if there are any."""


def open_streams(sources: Sequence[TrainingSource], setup: StreamSetup) -> Streams:
    streams = sources[0].add_to(None, setup)
    for source in sources[1:]:
        streams = source.add_to(streams, setup)
    return streams
