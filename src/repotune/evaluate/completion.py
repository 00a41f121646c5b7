"""Asking the systems for the same held-out holes. Fixed lines go in, and scores come out."""

from dataclasses import dataclass, replace
from statistics import fmean

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import BatchCompleter, Completer
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.runs.open_model import threshold_of
from repotune.evaluate.calibration import calibrate
from repotune.evaluate.comparison import AnyReport, SystemResults, with_results
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.report import BASELINE
from repotune.evaluate.scoring import Answer, answer_holes
from repotune.evaluate.slices import with_nothing_below
from repotune.evaluate.systems import ModelName, Systems

_LISTED_ORDER = ("base", BASELINE, "tuned", "exported", "base_exported")


@dataclass(frozen=True)
class CompletionScorer:
    systems: Systems
    eval_set: EvalSet

    def add_to(self, report: AnyReport) -> AnyReport:
        log.info("Scoring on %d held-out lines. --holes sets how many.", self.eval_set.lines)
        results: dict[str, SystemResults] = {}
        for model in self.systems.models:
            if model == "exported":
                results[model] = self._score_export(model)
            elif model == "tuned":
                results[model] = self._score_servable(model, model)
            else:
                results[BASELINE] = self._score_servable(BASELINE, model)
                results[model] = self._score_base()
        # `base` has our healing and trimming, so an export that falls short of it gets a fair rival.
        if "exported" in results and _falls_short(results["exported"], results["base"]):
            results["base_exported"] = self._score_export("base_exported")
        listed = {name: results[name] for name in _LISTED_ORDER if name in results}
        return with_results(report, listed, self.eval_set.corpus)

    def _score_servable(self, name: str, model: ModelName) -> SystemResults:
        """Score a system with retrieval, with the options that validation chooses for it."""
        eval_set = self.eval_set
        completer = self.systems.completer(model, eval_set.codebase)
        if not isinstance(completer, Completer):  # a hosted sampler gives no logits
            return self._score_plain(name, completer, eval_set.clusters)
        options = calibrate(name, completer, eval_set.validation_lines)
        layout = replace(completer.builder.layout, blend=options.blend)
        calibrated = Completer(completer.engine, PromptBuilder(completer.builder.tokenizer, layout, eval_set.codebase))

        typed: list[TypedLine] = []
        answers = answer_holes(
            name, calibrated, eval_set.clusters, eval_set.languages, lambda line: typed.append(TypedLine.of(line))
        )
        typing = replay_typing(typed, threshold_of(options))
        typing = replace(typing, threshold_is_default=options.threshold is None)
        return SystemResults(answers, self._with_nothing_below(name, calibrated), options.blend, typing)

    def _score_base(self) -> SystemResults:
        """Score the base without retrieval. It needs every line only if there is no tuned model to compare."""
        clusters = self.eval_set.sample if "tuned" in self.systems.models else self.eval_set.clusters
        return self._score_plain("base", self.systems.completer("base", None), clusters)

    def _score_plain(self, name: str, completer: BatchCompleter, clusters: list[list[Hole]]) -> SystemResults:
        answers = answer_holes(name, completer, clusters, self.eval_set.languages)
        return SystemResults(answers, self._with_nothing_below(name, completer))

    def _score_export(self, model: ModelName) -> SystemResults:
        completer = self.systems.completer(model, None)
        return SystemResults(answer_holes(model, completer, self.eval_set.sample, self.eval_set.languages))

    def _with_nothing_below(self, name: str, completer: BatchCompleter) -> list[Answer]:
        """Ask for one line of each cluster of the sample again, as if its file ended there."""
        lines = self.eval_set.first_lines(len(self.eval_set.sample))
        clusters = [[with_nothing_below(line)] for line in lines]
        return answer_holes(f"{name}, nothing below", completer, clusters, self.eval_set.languages)


def _falls_short(ours: SystemResults, theirs: SystemResults) -> bool:
    """Return whether `ours` is lower over all of the lines' cursors, or at the one that each was asked at."""
    return any(
        fmean(getattr(answer, score) for answer in ours.lines)
        < fmean(getattr(answer, score) for answer in theirs.lines)
        for score in ("share_exact", "exact_match")
    )
