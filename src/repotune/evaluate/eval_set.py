"""The holes that every system is asked, and their answers."""

from itertools import chain

from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus, Hole, Split
from repotune.core.corpus.languages import Languages
from repotune.core.engine.assembly import make_completer
from repotune.core.engine.completer import Completer
from repotune.core.model.loading import Model
from repotune.core.progress import log
from repotune.core.prompt.context.retrieval import Retriever
from repotune.core.prompt.layout import Layout
from repotune.errors import CorpusError
from repotune.evaluate.holes import HEADLINE, choose_holes
from repotune.evaluate.report import BASELINE, Report, build_report
from repotune.evaluate.scoring import Answer, answer_holes

_HOLES_PER_MINUTE, _FEWEST_HOLES, _MOST_HOLES = 40, 40, 500
_FIRST_SYSTEM_SHARE = 0.28  # of the time; what it gets through in that time is what every system is asked


class EvalSet:
    """The holes of one corpus, and the answers given so far."""

    def __init__(self, corpus: Corpus, settings: Settings, fresh: dict[str, set[int]] | None = None) -> None:
        """`fresh` names lines of any file, which are then asked about in place of the test files."""
        self.corpus, self.settings = corpus, settings
        self.languages = Languages(settings.corpus.languages)
        self.retriever = Retriever(corpus.documents)
        by_budget = int((settings.train.minutes or 10) * _HOLES_PER_MINUTE)
        self.count = settings.eval.holes or max(_FEWEST_HOLES, min(_MOST_HOLES, by_budget))
        if fresh is None:
            self.clusters = self.draw("test", self.count)
        else:
            changed = [document for document in corpus.documents if document.path in fresh and document.code]
            self.clusters = choose_holes(changed, self.languages, self.count, settings.seed, fresh)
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
        self.answers: dict[str, list[Answer]] = {}

    def draw(self, split: Split, count: int) -> list[list[Hole]]:
        return choose_holes(self.corpus.part(split), self.languages, count, self.settings.seed)

    def score(self, name: str, completer: Completer) -> None:
        seconds = float("inf") if self.answers else self.settings.eval.minutes * 60 * _FIRST_SYSTEM_SHARE
        answers = answer_holes(name, completer, self.clusters, self.languages, seconds)
        if len(answers) < len(self.clusters):
            log.warning("There is time for %d holes only. Raise `eval.minutes` for more.", sum(map(len, answers)))
            self.clusters = self.clusters[: len(answers)]
        self.answers[name] = list(chain(*answers))

    def score_untuned(self, model: Model, layout: Layout) -> None:
        self.score(BASELINE, make_completer(model, layout, self.retriever))
        self.score("base", make_completer(model, layout))

    def report(self) -> Report:
        ordered = {name: self.answers[name] for name in ("base", BASELINE, "tuned", "exported") if name in self.answers}
        return build_report(ordered, self.corpus.split_within_files)

    def headline(self, count: int) -> list[Hole]:
        """One hole from each of the first clusters."""
        return [next(hole for hole in cluster if hole.kind == HEADLINE) for cluster in self.clusters[:count]]
