"""This module scores next edits for the report: it chooses a threshold on validation, and then runs the test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from repotune.core.corpus.replay import held_out_files
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.snapshot import corpus_fingerprint
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import EditComparison, EditSection, RunReport
from repotune.evaluate.systems import LocalSystems
from repotune.features.edits.history import EditHistory
from repotune.features.edits.rewriter import Rewriter
from repotune.features.edits.scoring import (
    answer_edits,
    choose_edit_threshold,
    real_edits,
    score_edits,
    synthetic_edits,
)
from repotune.features.edits.steps import EditCase

_FEWEST_QUIET = 20  # real cases with no change due, to choose a threshold on those alone


@dataclass(frozen=True)
class EditScorer:
    systems: LocalSystems
    eval_set: EvalSet
    generation: RunGeneration
    count: int | None
    """The number of real edits to score. None means as many as there are holes."""
    until: str | None

    def add_to(self, report: RunReport) -> RunReport:
        corpus = self.eval_set.corpus
        languages = self.eval_set.languages
        seed = self.eval_set.seed
        if corpus_fingerprint(corpus) != self.generation.record.fingerprints["corpus"]:
            return report  # the run's history is of other files
        history = EditHistory.load(self.generation.history)
        rewriter = Rewriter(self.systems.completer("tuned", None))
        count = self.count or self.eval_set.count
        threshold = self._choose_threshold(history, rewriter, count // 2 + 1)

        def score(title: str, cases: Sequence[EditCase]) -> EditComparison | None:
            return score_edits(answer_edits(title, rewriter, cases, threshold), languages)

        real = score("real edits", real_edits(history.commits["test"], count, seed))
        test_files = held_out_files(corpus, "test")
        synthetic = score("synthetic edits", synthetic_edits(test_files, languages, count // 4 + 1, seed))
        caveats = list(history.lacks)
        if real is None:
            caveats.append("No held-out commit has a small edit, so there is no figure for real edits.")
        newest = "the newest commits" if corpus.history else "the newest commits to the test files"
        held_out = f"the commits after {self.until}" if self.until else newest
        return replace(report, edits=EditSection(threshold, held_out, tuple(caveats), real, synthetic))

    def _choose_threshold(self, history: EditHistory, rewriter: Rewriter, count: int) -> float:
        eval_set = self.eval_set
        cases = real_edits(history.commits["validation"], count, eval_set.seed)
        quiet_cases = [case for case in cases if not case.due]
        if len(quiet_cases) < _FEWEST_QUIET:
            files = held_out_files(eval_set.corpus, "validation")
            cases += synthetic_edits(files, eval_set.languages, count, eval_set.seed)
        return choose_edit_threshold(answer_edits("edits, for a threshold", rewriter, cases, 0))
