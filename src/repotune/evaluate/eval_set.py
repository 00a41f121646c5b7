"""The lines that every system is asked. They are fixed before any scoring starts."""

from dataclasses import dataclass, replace

from repotune.core.corpus.document import Corpus, Hole
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.context.codebase import Codebase
from repotune.errors import CorpusError
from repotune.evaluate.holes import choose_holes, headline_holes, whole_line

_HOLES_PER_MINUTE = 40
_FEWEST_HOLES = 40
_MOST_HOLES = 500
_USUAL_MINUTES = 10
_FEWEST_VALIDATION_LINES = 16
_VALIDATION_LINES_PER_HOLE = 0.25


@dataclass(frozen=True)
class EvalSet:
    corpus: Corpus
    languages: Languages
    codebase: Codebase
    count: int
    """How many lines were asked for. The clusters may hold fewer."""
    seed: int
    clusters: list[list[Hole]]
    """The test holes. Those of one cluster share much of their prompts."""
    validation_lines: list[Hole]

    @classmethod
    def draw(
        cls, corpus: Corpus, languages: Languages, count: int, seed: int, fresh: dict[str, set[int]] | None = None
    ) -> "EvalSet":
        """`fresh` names lines of any file, which are then asked about in place of the test files."""
        if fresh is None:
            clusters = _test_holes(corpus, languages, count, seed)
        else:
            clusters = _fresh_holes(corpus, languages, count, seed, fresh)
        validation_count = max(_FEWEST_VALIDATION_LINES, int(count * _VALIDATION_LINES_PER_HOLE))
        validation = choose_holes(corpus.part("validation"), languages, validation_count, seed)
        validation_lines = [whole_line(hole) for hole in headline_holes(*validation)]
        return cls(corpus, languages, Codebase(corpus.documents), count, seed, clusters, validation_lines)

    @property
    def lines(self) -> int:
        return len(headline_holes(*self.clusters))

    @property
    def holes(self) -> int:
        return sum(map(len, self.clusters))

    def shortened(self, clusters: int, validation_lines: int) -> "EvalSet":
        return replace(
            self, clusters=self.clusters[:clusters], validation_lines=self.validation_lines[:validation_lines]
        )

    def first_lines(self, count: int) -> list[Hole]:
        """Return one line from each of the first `count` clusters."""
        return [headline_holes(cluster)[0] for cluster in self.clusters[:count]]


def holes_for(training_minutes: float | None) -> int:
    """Return how many lines to score where the user does not say."""
    holes = int((training_minutes or _USUAL_MINUTES) * _HOLES_PER_MINUTE)
    return max(_FEWEST_HOLES, min(_MOST_HOLES, holes))


def _test_holes(corpus: Corpus, languages: Languages, count: int, seed: int) -> list[list[Hole]]:
    clusters = choose_holes(corpus.part("test"), languages, count, seed)
    if not clusters:
        raise CorpusError(
            "The test files hold no line of code to ask about, so there could be no verdict. Add more source code, or "
            "name a folder with --test."
        )
    return clusters


def _fresh_holes(
    corpus: Corpus, languages: Languages, count: int, seed: int, fresh: dict[str, set[int]]
) -> list[list[Hole]]:
    changed = [document for document in corpus.documents if document.path in fresh and document.code]
    clusters = choose_holes(changed, languages, count, seed, fresh)
    if not clusters:
        raise CorpusError(
            "No line of code is both newer than --since and new to the model. Name an earlier commit, and fit with "
            "that as --until."
        )
    return clusters
