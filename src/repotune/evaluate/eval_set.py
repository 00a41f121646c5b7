"""The held-out holes that every system is asked."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import chain

from repotune.core.corpus.document import Corpus, Hole, Split
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import BatchCompleter
from repotune.core.progress import log
from repotune.core.prompt.context.codebase import Codebase
from repotune.errors import CorpusError
from repotune.evaluate.holes import HEADLINE, choose_holes
from repotune.evaluate.scoring import Answer, answer_holes
from repotune.evaluate.slices import with_nothing_below

_HOLES_PER_MINUTE, _FEWEST_HOLES, _MOST_HOLES = 40, 40, 500
_FIRST_SYSTEM_SHARE = 0.28  # of the time; what it gets through in that time is what every system is asked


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
        self._seconds = minutes * 60 * _FIRST_SYSTEM_SHARE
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

    def score(
        self, name: str, completer: BatchCompleter, after_hole: Callable[[Hole], object] | None = None
    ) -> list[Answer]:
        """The first system is timed, and the holes that it does not reach are dropped for all."""
        answers = answer_holes(name, completer, self.clusters, self.languages, self._seconds, after_hole)
        if len(answers) < len(self.clusters):
            log.warning("There is time for %d holes only. Raise `eval.minutes` for more.", sum(map(len, answers)))
        self.clusters, self._seconds = self.clusters[: len(answers)], math.inf
        return list(chain(*answers))

    def score_with_nothing_below(self, name: str, completer: BatchCompleter) -> list[Answer]:
        """One line of each cluster again, as if its file ended there."""
        clusters = [[with_nothing_below(hole)] for hole in self.headline(len(self.clusters))]
        return list(chain(*answer_holes(f"{name}, nothing below", completer, clusters, self.languages)))

    def headline(self, count: int) -> list[Hole]:
        """One hole from each of the first clusters."""
        return [next(hole for hole in cluster if hole.kind == HEADLINE) for cluster in self.clusters[:count]]
