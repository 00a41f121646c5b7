"""The report's section on next edits: the threshold from validation, and then the test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from repotune.core.runs.run import Run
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
    run: Run
    count: int | None
    """Of real edits. By default as many as there are holes."""
    until: str | None

    def add_to(self, report: RunReport) -> RunReport:
        corpus, languages, seed = self.eval_set.corpus, self.eval_set.languages, self.eval_set.seed
        if corpus_fingerprint(corpus) != self.run.record.fingerprints["corpus"]:  # its history is of other files
            return report
        history, rewriter = EditHistory.load(self.run.history), Rewriter(self.systems.completer("tuned", None))
        count = self.count or self.eval_set.count

        validation = real_edits(history.commits["validation"], count // 2 + 1, seed)
        if sum(not case.due for case in validation) < _FEWEST_QUIET:
            validation += synthetic_edits(corpus.part("validation"), languages, count // 2 + 1, seed)
        threshold = choose_edit_threshold(answer_edits("edits, for a threshold", rewriter, validation, 0))

        def score(title: str, cases: Sequence[EditCase]) -> EditComparison | None:
            return score_edits(answer_edits(title, rewriter, cases, threshold), languages)

        real = score("real edits", real_edits(history.commits["test"], count, seed))
        synthetic = score("synthetic edits", synthetic_edits(corpus.part("test"), languages, count // 4 + 1, seed))
        caveats = list(history.lacks)
        if real is None:
            caveats.append("No held-out commit has a small edit, so there is no figure for real edits.")
        if report.serves != "tuned":
            caveats.append("The base cannot edit. For edits, name the run's `model` folder in its place.")
        held_out = f"the commits after {self.until}" if self.until else "the newest commits to the test files"
        return replace(report, edits=EditSection(threshold, held_out, tuple(caveats), real, synthetic))
