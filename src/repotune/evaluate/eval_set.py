"""The held-out holes that every system is asked."""

import math
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain

from repotune.core.corpus.document import Corpus, Hole, Split
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import BatchCompleter
from repotune.core.progress import log
from repotune.core.prompt.context.codebase import Codebase
from repotune.errors import CorpusError
from repotune.evaluate.holes import choose_holes, headline_holes, spread, whole_line
from repotune.evaluate.passes import LinePass
from repotune.evaluate.scoring import Answer, answer_holes
from repotune.evaluate.slices import with_nothing_below

_HOLES_PER_MINUTE, _FEWEST_HOLES, _MOST_HOLES = 40, 40, 500
# Shares of the time for the first system. What it gets through in them is what every system is asked.
_VALIDATION_SHARE, _TEST_SHARE = 0.04, 0.23
_FEWEST_CLUSTERS = 5  # in a hurry
_FEWEST_VALIDATION_LINES, _VALIDATION_LINES_PER_HOLE = 16, 0.25


def holes_for(training_minutes: float | None) -> int:
    """How many to score where the user does not say."""
    return max(_FEWEST_HOLES, min(_MOST_HOLES, int((training_minutes or 10) * _HOLES_PER_MINUTE)))


class EvalSet:
    def __init__(
        self,
        corpus: Corpus,
        languages: Languages,
        count: int,
        seed: int,
        minutes: float = math.inf,
        fresh: dict[str, set[int]] | None = None,
    ) -> None:
        """`fresh` names lines of any file, which are then asked about in place of the test files."""
        self.corpus, self.languages, self.count, self.seed = corpus, languages, count, seed
        self._seconds, self._hurried, self._settled = minutes * 60, False, False
        if fresh is None:
            self.clusters = self.draw("test", count)
        else:
            changed = [document for document in corpus.documents if document.path in fresh and document.code]
            self.clusters = choose_holes(changed, languages, count, seed, fresh)
            if not self.clusters:
                raise CorpusError(
                    "No line of code is both newer than --since and new to the model. Name an earlier commit, and fit "
                    "with that as --until."
                )
        if not self.clusters:
            raise CorpusError(
                "The test files hold no line of code to ask about, so there could be no verdict. Add more source "
                "code, or name a folder with --test."
            )

    @cached_property
    def codebase(self) -> Codebase:
        return Codebase(self.corpus.documents)

    def draw(self, split: Split, count: int) -> list[list[Hole]]:
        return choose_holes(self.corpus.part(split), self.languages, count, self.seed)

    def hurry(self, seconds: float) -> None:
        """Ask only as many holes as fit. Time alone ends the scoring, never a result, so the interval stays valid."""
        if seconds < self._seconds:
            self._seconds, self._hurried, self.clusters = seconds, True, spread(self.clusters)

    def describe(self) -> str:
        lines = len(headline_holes(*self.clusters))
        if self._hurried:
            return f"Scoring as many of {lines} held-out lines as there is time for. --holes fixes the number."
        return f"Scoring each system on {lines} held-out lines. --holes sets how many."

    def validation_lines(self) -> Iterator[Hole]:
        """The first to go through them is timed, and those that it does not reach are dropped for all."""
        deadline = time.monotonic() + (math.inf if self._settled else self._seconds * _VALIDATION_SHARE)
        for number, line in enumerate(self._validation_lines, 1):
            yield line
            if number >= _FEWEST_CLUSTERS and time.monotonic() > deadline:
                del self._validation_lines[number:]

    @cached_property
    def _validation_lines(self) -> list[Hole]:
        clusters = self.draw("validation", max(_FEWEST_VALIDATION_LINES, int(self.count * _VALIDATION_LINES_PER_HOLE)))
        return [whole_line(hole) for hole in headline_holes(*clusters)]

    def score(
        self, name: str, completer: BatchCompleter, after_pass: Callable[[LinePass], object] = lambda line: None
    ) -> list[Answer]:
        """The first system is timed, and the holes that it does not reach are dropped for all."""
        deadline = time.monotonic() + (math.inf if self._settled else self._seconds * _TEST_SHARE)

        def is_enough(clusters_done: int) -> bool:
            return time.monotonic() > deadline and not (self._hurried and clusters_done < _FEWEST_CLUSTERS)

        answers = answer_holes(name, completer, self.clusters, self.languages, is_enough, after_pass)
        if len(answers) < len(self.clusters) and not self._hurried:
            log.warning("There is time for %d holes only. Raise `eval.minutes` for more.", sum(map(len, answers)))
        self.clusters, self._settled = self.clusters[: len(answers)], True
        return list(chain(*answers))

    def score_with_nothing_below(self, name: str, completer: BatchCompleter) -> list[Answer]:
        """One line of each cluster again, as if its file ended there."""
        clusters = [[with_nothing_below(hole)] for hole in self.headline(len(self.clusters))]
        return list(chain(*answer_holes(f"{name}, nothing below", completer, clusters, self.languages)))

    def headline(self, count: int) -> list[Hole]:
        """One hole from each of the first clusters."""
        return [headline_holes(cluster)[0] for cluster in self.clusters[:count]]
