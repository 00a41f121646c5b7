"""What follows from the verdict: whether the run serves its tuned model, or falls back on its base."""

from dataclasses import dataclass, replace
from pathlib import Path

from repotune.core.runs.run import Run
from repotune.evaluate.report import BASELINE, RunReport, TypingSection


@dataclass(frozen=True)
class ServingChoice:
    base: Path

    def add_to(self, report: RunReport) -> RunReport:
        untrained = report.training.best_step == 0
        if untrained:
            report = report.with_caveats("No checkpoint beat the untrained start on validation.")
        if untrained or report.verdict == "worse":
            report = replace(report, serves=BASELINE)
            report = report.with_caveats("This run serves the base with retrieval, not the tuned model.")
        if Run.exists(self.base.parent) and Run.open(self.base.parent).record.unmeasured:
            report = report.with_caveats("The base is a final run. It has learned its test files, which may be these.")
        return replace(report, typing=report.systems[report.serves].typing or TypingSection())
