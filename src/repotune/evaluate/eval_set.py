"""The lines that the systems are asked. They are fixed before any scoring starts."""

from dataclasses import dataclass, replace
from itertools import islice

from repotune.core.corpus.document import Corpus, Hole
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.replay import CommitReplay
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.replayed import ReplayedCodebase
from repotune.errors import CorpusError
from repotune.evaluate.holes import choose_holes, choose_passages, headline_holes, whole_line
from repotune.evaluate.replayed import choose_lines, choose_typed_passages

_HOLES_PER_MINUTE = 40
_FEWEST_HOLES = 40
_MOST_HOLES = 500
_USUAL_MINUTES = 10
_FEWEST_VALIDATION_LINES = 16
_VALIDATION_LINES_PER_HOLE = 0.25
_NO_TEST_LINES = (
    "The test files hold no line of code to ask about, so there could be no verdict. Add more source code, or name a "
    "folder with --test."
)
_NO_NEW_LINES = (
    "No line of code in the later commits is new to the model. Name an earlier commit with --since, and fit with that "
    "as --until."
)


@dataclass(frozen=True)
class EvalSet:
    corpus: Corpus
    languages: Languages
    replay: CommitReplay | None
    """The replay that the holes come from, or None if they come from held-out files."""
    codebase: Codebase
    count: int
    """How many lines were asked for. The clusters may hold fewer."""
    seed: int
    clusters: list[list[Hole]]
    """The test holes, for the two systems that a verdict compares. Those of one cluster share much of their prompts."""
    sample: list[list[Hole]]
    """The first of the clusters, for the other systems and slices. It is all of them if there is time."""
    validation_lines: list[Hole]

    @classmethod
    def draw(cls, corpus: Corpus, languages: Languages, count: int, seed: int) -> "EvalSet":
        validation_count = max(_FEWEST_VALIDATION_LINES, int(count * _VALIDATION_LINES_PER_HOLE))
        replay = CommitReplay(corpus) if corpus.history else None
        if replay:
            codebase: Codebase = ReplayedCodebase(replay)
            clusters = choose_lines(replay, "test", languages, count, seed)
            validation = choose_lines(replay, "validation", languages, validation_count, seed)
        else:
            codebase = Codebase(corpus.documents)
            clusters = choose_holes(corpus.part("test"), languages, count, seed)
            validation = choose_holes(corpus.part("validation"), languages, validation_count, seed)
        if not clusters:
            raise CorpusError(_NO_NEW_LINES if replay else _NO_TEST_LINES)
        validation_lines = [whole_line(hole) for hole in headline_holes(*validation)]
        return cls(corpus, languages, replay, codebase, count, seed, clusters, clusters, validation_lines)

    @property
    def lines(self) -> int:
        return len(headline_holes(*self.clusters))

    @property
    def holes(self) -> int:
        return sum(map(len, self.clusters))

    def shortened(self, clusters: int, sample: int, validation_lines: int) -> "EvalSet":
        """Keep so many of each. Past the sample, a cluster keeps only the holes that the verdict rests on."""
        kept = self.clusters[:clusters]
        return replace(
            self,
            clusters=[*kept[:sample], *map(headline_holes, kept[sample:])],
            sample=kept[:sample],
            validation_lines=self.validation_lines[:validation_lines],
        )

    def first_lines(self, count: int) -> list[Hole]:
        """Return one line from each of the first `count` clusters."""
        return [headline_holes(cluster)[0] for cluster in self.clusters[:count]]

    def validation_passages(self, count: int) -> list[Hole]:
        if self.replay:
            return list(islice(choose_typed_passages(self.replay, "validation", self.languages, self.seed), count))
        return choose_passages(self.corpus.part("validation"), self.languages, count, self.seed)


def holes_for(training_minutes: float | None) -> int:
    """Return how many lines to score where the user does not say."""
    holes = int((training_minutes or _USUAL_MINUTES) * _HOLES_PER_MINUTE)
    return max(_FEWEST_HOLES, min(_MOST_HOLES, holes))
