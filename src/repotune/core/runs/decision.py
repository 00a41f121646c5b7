"""The one rule for what a run serves: validation chooses, and a test score below the base's can only veto."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

from repotune.core.runs.assessment import Assessment, ServingOptions

System = Literal["tuned", "base_retrieval"]

_MOST_RUNNING_ON = 0.05  # of an export's answers


class Choice(BaseModel, frozen=True):
    generation: int
    """Where the base is served, this generation still supplies the code to retrieve from."""
    system: System
    export: Literal["tuned", "base"]
    """Whose weights `model.gguf` holds."""
    options: ServingOptions
    edit_threshold: float | None
    reason: str


def decide(candidates: Mapping[int, Assessment]) -> Choice:
    """Choose the newest generation against which there is no objection, and the base if there is none.

    `candidates` are the run's generations by number, without those that were replaced or rolled back.
    """
    newest, *older = sorted(candidates, reverse=True)
    fault = objection(candidates[newest])
    if fault is None:
        return choose_tuned(newest, candidates[newest])
    refusal = f"Generation {newest} is not served, since {fault}."
    for number in older:
        if objection(candidates[number]) is None:
            choice = choose_tuned(number, candidates[number])
            return choice.model_copy(update={"reason": f"{refusal} {choice.reason}"})
    reason = f"{refusal} The run serves the base with retrieval, and its model/ and model.gguf hold the base."
    conditions = candidates[newest].scored_with
    return Choice(
        generation=newest,
        system="base_retrieval",
        export="base",
        options=candidates[newest].base,
        edit_threshold=None,
        reason=f"{refusal} Use the base in its place." if conditions and conditions.hosted else reason,
    )


def objection(assessment: Assessment) -> str | None:
    """Return why a generation's tuned weights must not be served, or None if they may be."""
    validation = assessment.validation_loss
    if validation and validation.tuned >= validation.rival:
        return f"training did not lower the loss in validation ({validation.rival:.3f} to {validation.tuned:.3f})"
    subject = "the generation that it goes on from" if assessment.inherited else "it"
    if assessment.vetoed:
        return f"{subject} lost to the base in a report that can no longer be read"
    test = assessment.exact_match
    if test and test.tuned < test.rival:
        return f"{subject} finished {test.tuned:.1%} of the test lines, and the base with retrieval {test.rival:.1%}"
    replies = assessment.reply_loss
    if replies and replies.tuned > replies.rival:
        return f"{subject} has a higher loss on the test replies than the base"
    return None


def export_objection(assessment: Assessment) -> str | None:
    """Return why a generation's GGUF file must not be the one that users pick up, or None if it may be."""
    if assessment.export_ran_on > _MOST_RUNNING_ON:
        return f"{assessment.export_ran_on:.0%} of the tuned export's answers never ended"
    test = assessment.export_exact_match
    if test and test.tuned < test.rival:
        return f"the tuned export finished {test.tuned:.1%} of the test lines, and the base {test.rival:.1%}"
    return None


def choose_tuned(number: int, assessment: Assessment) -> Choice:
    reason = f"The run serves the tuned model of generation {number}."
    export_fault = export_objection(assessment)
    if export_fault:
        reason += f" Its model.gguf holds the base, since as llama-server and Ollama run them, {export_fault}."
    return Choice(
        generation=number,
        system="tuned",
        export="base" if export_fault else "tuned",
        options=assessment.tuned,
        edit_threshold=assessment.edit_threshold,
        reason=reason,
    )
