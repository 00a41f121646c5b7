"""What was measured of a generation: all that the decision to serve it rests on."""

from typing import Any

from pydantic import BaseModel


class Contest(BaseModel):
    """One score of the tuned model, and the same score of its rival on the same lines."""

    tuned: float
    rival: float


class ServingOptions(BaseModel, frozen=True):
    """What validation has chosen for one system."""

    blend: bool = True
    threshold: float | None = None
    """The confidence below which an editor is shown nothing. None means the default."""


class ScoringConditions(BaseModel):
    """All that a report depends on, apart from the weights and the files."""

    eval: dict[str, Any]
    dtype: str
    seed: int
    quantization: str | None
    hosted: bool


class Assessment(BaseModel):
    validation_loss: Contest | None = None
    """The rival is what the generation would replace: the untrained start of a fit, or what a refreshed run served."""
    exact_match: Contest | None = None
    """The share of test lines that came back exactly. The rival is the base with retrieval."""
    reply_loss: Contest | None = None
    """For a run that learned only conversations, the loss on test replies, counted from that of the base."""
    export_exact_match: Contest | None = None
    """The same share for the GGUF file, as llama-server runs it. The rival is the base."""
    export_ran_on: float = 0.0
    """The share of the GGUF file's answers that never ended."""
    vetoed: bool = False
    """True if the tuned model is known to have lost to the base, although the scores are gone."""
    lines: int = 0
    """How many test lines the scores rest on."""
    scored_with: ScoringConditions | None = None
    """None if the generation has no report of its own."""
    inherited: bool = False
    """True if the test scores are those of the generation that this one goes on from."""
    tuned: ServingOptions = ServingOptions()
    base: ServingOptions = ServingOptions()
    edit_threshold: float | None = None

    def handed_on(self) -> "Assessment":
        """Return the assessment of a generation that goes on from this one, and has no held-out files of its own."""
        return self.model_copy(update={"inherited": True, "scored_with": None})
