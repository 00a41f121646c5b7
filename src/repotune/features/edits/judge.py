"""The next edit from a model that has not learned edits: rules propose, and the model's likelihoods weigh in."""

from collections.abc import Sequence

from repotune.core.engine.completer import Completion
from repotune.core.engine.engine import Engine
from repotune.core.engine.jobs import Steps
from repotune.core.engine.scheduler import run_one
from repotune.features.edits.changes import EditContext
from repotune.features.edits.likelihoods import Likelihoods
from repotune.features.edits.proposals import Proposal, chances, proposals, weighted
from repotune.features.edits.scopes import within_scope
from repotune.features.edits.weights import JUDGE_WEIGHTS

MAX_REGION_CHARACTERS = 4000

_REGION_LINES = 12  # on each side of the cursor
_MAX_JUDGED = 3
_MIN_JUDGED_CHANCE = 0.05  # by the rules alone; the model would hardly lift a less likely proposal to the threshold


class Judge:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def rewrite(self, context: EditContext, threshold: float) -> Completion:
        """Return the whole region as it should read. It is unchanged if there is nothing to suggest."""
        return run_one(self.rewrite_steps(context, threshold))

    def rewrite_steps(self, context: EditContext, threshold: float) -> Steps[Completion]:
        part = judged_part(context)
        judged = shortlist(proposals(part.history, part.region)) if part else []
        if part is None or not judged:
            return Completion(context.region)
        likelihoods = Likelihoods(self.engine, part, judged[0].text)
        log_odds = []
        for proposal in judged:
            features = yield from likelihoods.features_steps(proposal.text)
            log_odds.append(weighted(judged_features(proposal, features), JUDGE_WEIGHTS) + proposal.credit)
        confidence, best = max(zip(chances(log_odds), judged, strict=True), key=lambda pair: pair[0])
        if confidence < threshold:
            return Completion(context.region)
        return Completion(context.with_part(part, best.text), confidence)


def judged_part(context: EditContext) -> EditContext | None:
    """Return the context with its region cut to what may be rewritten, or None if that is empty or too long."""
    if context.region.count("\n") > 2 * _REGION_LINES + 1:
        context = context.narrowed(_REGION_LINES, _REGION_LINES)
    return within_scope(context) if 0 < len(context.region) <= MAX_REGION_CHARACTERS else None


def shortlist(ranked: Sequence[Proposal]) -> list[Proposal]:
    """Return the proposals that are worth the model's time. Most regions have none."""
    rule_chances = chances([proposal.log_odds + proposal.credit for proposal in ranked])
    likely = [proposal for proposal, chance in zip(ranked, rule_chances, strict=True) if chance >= _MIN_JUDGED_CHANCE]
    return likely[:_MAX_JUDGED]


def judged_features(proposal: Proposal, likelihoods: dict[str, float]) -> dict[str, float]:
    return {"bias": 1.0, "rules": proposal.log_odds, **likelihoods}
