"""From a report to the assessment that a decision rests on, and from the decision back into the report's words."""

from dataclasses import replace
from statistics import fmean

from repotune.core.runs.assessment import Assessment, Contest, ScoringConditions, ServingOptions
from repotune.core.runs.decision import Choice, export_objection, objection
from repotune.core.runs.generation import RunGeneration
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.report import BASELINE, RunReport, SystemScores
from repotune.export.writing import Exportable


def assess(report: RunReport, validation_loss: Contest | None, conditions: ScoringConditions) -> Assessment:
    tuned = report.systems["tuned"]
    baseline = report.systems[BASELINE]
    assessment = Assessment(validation_loss=validation_loss, lines=tuned.n, scored_with=conditions)
    if report.reply_loss:
        assessment.reply_loss = Contest(tuned=report.reply_loss.difference, rival=0.0)
        return assessment
    assessment.exact_match = Contest(tuned=tuned.exact_match, rival=baseline.exact_match)
    assessment.tuned = _options(tuned)
    assessment.base = _options(baseline)
    if "exported" in report.systems:
        assessment.export_exact_match = _export_contest(report)
        assessment.export_ran_on = report.systems["exported"].ran_on
    if report.edits:
        assessment.edit_threshold = report.edits.threshold
    return assessment


def with_choice(report: RunReport, choice: Choice, generation: RunGeneration) -> RunReport:
    """Say in a report on `generation` what its run serves, and how to have the other. This may be done again."""
    assessment = generation.assessment or Assessment()
    why_served = choice.reason
    if objection(assessment):
        why_served += f" To use the tuned model all the same, name {generation.numbered_folder} in place of the run."

    recommended = not (objection(assessment) or export_objection(assessment))
    export = replace(report.export, recommended=recommended)
    if generation.has_gguf:
        is_published = choice.export == "tuned" and choice.generation == generation.record.number
        folder = generation.run_folder if is_published else generation.numbered_folder
        export = replace(export, command=Exportable.tuned(generation).command(folder))
    return replace(
        report,
        folder=str(generation.run_folder),
        serves=choice.system,
        serves_another=choice.system == "tuned" and choice.generation != generation.record.number,
        why_served=why_served,
        summary=f"{report.summary.removesuffix(report.why_served).rstrip()} {why_served}",
        typing=report.systems[choice.system].typing or report.typing,
        export=export,
    )


def _options(scores: SystemScores) -> ServingOptions:
    if scores.typing is None:  # a hosted sampler is not calibrated
        return ServingOptions()
    threshold = None if scores.typing.threshold_is_default else scores.typing.threshold
    return ServingOptions(blend=scores.blend, threshold=threshold)


def _export_contest(report: RunReport) -> Contest:
    """Set the export against the base as llama-server runs it, or against `base` if it has beaten even that."""
    rival = "base_exported" if "base_exported" in report.systems else "base"
    ours = report.systems["exported"]
    theirs = report.systems[rival]
    if ours.cursors > ours.n and theirs.cursors > theirs.n:
        return Contest(tuned=ours.exact_match, rival=theirs.exact_match)
    # One of them was asked at one cursor a line, so both are taken at that cursor.
    lines = [hole.answers for hole in report.holes if hole.kind == HEADLINE and rival in hole.answers]
    return Contest(
        tuned=fmean(answers["exported"].exact_match for answers in lines),
        rival=fmean(answers[rival].exact_match for answers in lines),
    )
