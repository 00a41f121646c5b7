"""Which of the two ways to the next edit a model takes."""

from repotune.core.runs.open_model import OpenModel
from repotune.features.edits.judge import Judge
from repotune.features.edits.rewriter import Rewriter
from repotune.features.edits.weights import THRESHOLD


def rewriter_for(model: OpenModel) -> Rewriter | Judge:
    return Rewriter(model.completer) if model.knows_edits else Judge(model.completer.engine)


def threshold_for(model: OpenModel) -> float:
    """A run's threshold was chosen for its tuned weights, whose confidence has another scale than the judge's."""
    return model.edit_threshold if model.knows_edits else THRESHOLD
