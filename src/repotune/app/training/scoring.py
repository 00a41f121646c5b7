"""Scoring a generation, storing the scores, and letting the run decide what it then serves."""

import math

from repotune.app.training import wiring
from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.migrations import formats
from repotune.core.runs.assessment import Assessment, Contest, ScoringConditions
from repotune.core.runs.damage import is_whole, needs_making
from repotune.core.runs.decision import Choice, decide
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.run import Run
from repotune.evaluate.assessing import assess, with_choice
from repotune.evaluate.eval_set import EvalSet, holes_for
from repotune.evaluate.pacing import within_time
from repotune.evaluate.page import render_page
from repotune.evaluate.report import RunReport
from repotune.evaluate.systems import Systems
from repotune.export.settling import settle


def lines_wanted(settings: Settings) -> int:
    return settings.eval.holes or holes_for(settings.train.minutes)


def draw_eval_set(corpus: Corpus, settings: Settings, count: int | None = None) -> EvalSet:
    return EvalSet.draw(corpus, Languages(settings.corpus.languages), count or lines_wanted(settings), settings.seed)


def score(
    generation: RunGeneration, systems: Systems, eval_set: EvalSet | None, settings: Settings, seconds: float = math.inf
) -> RunReport:
    """Have each scorer add its section to a report. Nothing is stored. `seconds` is what a fit has left."""
    if eval_set:
        most_seconds = settings.eval.minutes * 60
        eval_set = within_time(eval_set, systems, min(seconds, most_seconds), hurried=seconds < most_seconds)
    report = RunReport.blank(generation, systems.precision)
    for scorer in wiring.scorers(generation, systems, eval_set, settings):
        report = scorer.add_to(report)
    return report.with_caveats(*systems.caveats)


def conditions_of(generation: RunGeneration, settings: Settings) -> ScoringConditions:
    return ScoringConditions(
        eval=settings.eval.model_dump(),
        dtype=settings.dtype,
        seed=settings.seed,
        quantization=generation.record.exported,
        hosted=bool(generation.record.left_remote),
    )


def assessment_from(report: RunReport, generation: RunGeneration, settings: Settings) -> Assessment:
    """What the report has not measured stays as the generation had it."""
    earlier = generation.assessment or Assessment()
    validation_loss = earlier.validation_loss
    if generation.record.kind == "fit":
        losses = dict(generation.training.validations)
        validation_loss = Contest(tuned=losses[generation.training.best_step], rival=losses[0])
    assessment = assess(report, validation_loss, conditions_of(generation, settings))
    if assessment.tuned.threshold is None:
        assessment.tuned = assessment.tuned.model_copy(update={"threshold": earlier.tuned.threshold})
    return assessment


def store_scores(generation: RunGeneration, report: RunReport, assessment: Assessment) -> None:
    formats.REPORT.write(generation.report, report.to_json())
    generation.assess(assessment)


def conclude(run: Run, generation: RunGeneration) -> RunGeneration:
    """Add a scored generation to the run if it is pending, tell its report what is served, and settle the run."""
    if generation.is_pending:
        generation = run.accept(generation)
    try:
        if is_whole(generation.report):
            _tell_report(generation, decide(run.candidates))
    finally:  # a report that cannot be written must not keep a vetoed model in service
        settle(run)
    return generation


def _tell_report(generation: RunGeneration, choice: Choice) -> None:
    stored = read_report(generation)
    report = with_choice(stored, choice, generation)
    if report != stored:
        storage.remove(generation.page)
        formats.REPORT.write(generation.report, report.to_json())
    if needs_making(generation.page):
        storage.write_text(generation.page, render_page(report))


def read_report(generation: RunGeneration) -> RunReport:
    return RunReport.from_json(formats.REPORT.read(generation.report))
