"""What any model thinks of an edit, from its likelihoods for plain text. No marker is needed, and nothing is written.

The prompt shows the earlier edits that are most like the one in question, each as `Before:` and `After:`. The file
follows from a little above the region, once as it is and once with the edit.
"""

import math
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Indel, Postfix, Prefix

from repotune.core.engine.engine import Engine
from repotune.core.engine.jobs import Steps
from repotune.core.engine.sampler import log_softmax
from repotune.features.edits.changes import Change, EditContext
from repotune.features.edits.proposals import overlap, recent_changes

_NUM_EXAMPLES = 2
_EXAMPLE_CHARACTERS = 200  # of each side
_ABOVE_CHARACTERS = 600
_ABOVE_TOKENS = 48
_BELOW_CHARACTERS = 80
_MAX_SCORED_TOKENS = 100
_TAIL_TOKENS = 8  # which are scored after the stretch in which the two texts differ


class Likelihoods:
    """The likelihoods of the edits that are proposed for one region."""

    def __init__(self, engine: Engine, context: EditContext, likeliest: str) -> None:
        """The examples are chosen for the `likeliest` proposal, so that all proposals share one prompt."""
        self._engine = engine
        self._encode = engine.tokenizer.encode
        self._below = context.text[context.end : context.end + _BELOW_CHARACTERS]
        self._present = self._encode(context.region + self._below)
        self._known: dict[tuple[int, tuple[int, ...]], np.ndarray] = {}
        made = Change(context.region, likeliest)
        oldest_first = recent_changes(context.history)[::-1]
        examples = sorted(oldest_first, key=lambda change: overlap(made, change))
        above = context.text[max(0, context.start - _ABOVE_CHARACTERS) : context.start]
        self._prompt = [
            *engine.tokenizer.opening(),
            *self._encode("".join(map(_example, examples[-_NUM_EXAMPLES:]))),
            *self._encode(above)[-_ABOVE_TOKENS:],
        ]

    def features_steps(self, text: str) -> Steps[dict[str, float]]:
        """Return how much likelier the edit makes the stretch that it changes, and the tokens there that it keeps."""
        old = self._present
        new = self._encode(text + self._below)
        start = min(Prefix.similarity(old, new), len(old) - 1, len(new) - 1)
        num_skipped = max(0, Postfix.similarity(old[start:], new[start:]) - _TAIL_TOKENS)
        max_tokens = min(_MAX_SCORED_TOKENS, self._engine.context // 2)
        prompt = [*self._prompt, *old[:start]][max_tokens - self._engine.context :]
        old = old[start : len(old) - num_skipped][:max_tokens]
        new = new[start : len(new) - num_skipped][:max_tokens]
        old_logs = yield from self._log_probabilities(prompt, old)
        new_logs = yield from self._log_probabilities(prompt, new)
        kept_gain = 0.0
        for block in Indel.opcodes(old, new):
            if block.tag == "equal":
                kept_gain += new_logs[block.dest_start : block.dest_end].sum()
                kept_gain -= old_logs[block.src_start : block.src_end].sum()
        return {"gain": _squashed(new_logs.sum() - old_logs.sum()), "kept_gain": _squashed(kept_gain)}

    def _log_probabilities(self, prompt: Sequence[int], answer: Sequence[int]) -> Steps[np.ndarray]:
        ids = (*prompt, *answer)
        key = (len(prompt), ids)
        if key not in self._known:
            logits = yield from self._engine.logits_steps(ids[:-1], len(answer))
            self._known[key] = np.array([log_softmax(row)[token] for row, token in zip(logits, answer, strict=True)])
        return self._known[key]


def _example(change: Change) -> str:
    return f"Before:\n{change.old[:_EXAMPLE_CHARACTERS]}After:\n{change.new[:_EXAMPLE_CHARACTERS]}\n"


def _squashed(nats: float) -> float:
    """Return a signed logarithm, so that neither a long edit nor a surer model outweighs the rules."""
    return math.copysign(math.log1p(abs(nats)), nats)
