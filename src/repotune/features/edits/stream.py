"""An endless, seeded stream of edits to learn. A window is a few steps of one commit, which share their history."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random

from rapidfuzz.distance import Indel

from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.features.edits.history import Commit
from repotune.features.edits.prompt import EditBuilder
from repotune.features.edits.replays import has_replay
from repotune.features.edits.steps import CommitSteps, EditCase
from repotune.features.edits.synthetic import SyntheticCommits
from repotune.finetune.packing import Example
from repotune.finetune.stream import Stream, without_masks

_STEPS, _LONGEST_PAST = 3, 4
_QUIET_SHARE, _HALF_TYPED_SHARE = 0.3, 0.15
_ECHO_WEIGHT = 6  # a step that nothing before it hints at teaches little but caution
_ENOUGH_STEPS = 2000  # a shorter history is filled up with synthetic commits, so that it is not learned by heart
# A few tokens of a rewrite decide everything, and the rest are copied.
_CHANGED_WEIGHT, _UNFORESEEN_WEIGHT, _HISTORY_WEIGHT = 4.0, 0.5, 0.25
_CUT_SHARE, _TAIL = 0.6, 8  # of the rewrites end this many tokens after their last change


class EditStream(Stream):
    windows_per_pass: int
    barren = "The files offer no edits to learn. Add more source code, or leave --edits out."

    def __init__(
        self,
        commits: Sequence[Commit],
        documents: Sequence[Document],
        languages: Languages,
        builder: EditBuilder,
        synthetic_share: float,
        seed: int,
        context_weight: float = 0.0,
    ) -> None:
        self._builder, self._seed, self._context_weight = builder, seed, context_weight
        self._commits, self._weights, count = commits, [], 0
        for steps in map(CommitSteps, commits):
            self._weights.append(sum(step_weights(steps)) ** 0.5)
            count += len(steps.askable)
        self._real_share = (1 - synthetic_share) * min(1, count / _ENOUGH_STEPS) ** 0.5
        self._documents = [document for document in documents if document.code] or list(documents)
        self._sizes = [(len(document.text) - document.start) ** 0.5 + 1 for document in self._documents]
        self._maker = lru_cache(64)(lambda document: SyntheticCommits(document, languages))
        self.windows_per_pass = max(32, count // _STEPS)

    def examples(self, position: int) -> list[Example]:
        random = Random(f"{self._seed}/edits/{position}")
        commit: Commit | None
        if random.random() < self._real_share:
            commit = random.choices(self._commits, self._weights)[0]
        else:
            commit = self._maker(random.choices(self._documents, self._sizes)[0]).draw(random)
        return edit_examples(commit, self._builder, random, self._context_weight) if commit else []


def step_weights(steps: CommitSteps) -> list[int]:
    return [_ECHO_WEIGHT if steps.echoes(step) else 1 for step in steps.askable]


def edit_examples(commit: Commit, builder: EditBuilder, random: Random, context_weight: float = 0.0) -> list[Example]:
    """Their code is learned as a hole's context is, once a step, so that time on edits is not lost to completion."""
    steps = CommitSteps(commit, backwards=random.random() < 0.25)
    if not steps.askable:
        return []
    [start] = random.choices(steps.askable, step_weights(steps))
    first, examples = max(0, start - random.randint(1, _LONGEST_PAST)), list[Example]()
    for step in (askable for askable in steps.askable if start <= askable < start + _STEPS):
        chance, edits = random.random(), [steps.draw(step, True, random, first)]
        if chance < _HALF_TYPED_SHARE:
            edits = [steps.half_typed(step, random, first) or edits[0]]
        elif chance > 1 - _QUIET_SHARE or step == start:
            edits.append(_tempting(steps, min(step + random.randrange(2), len(steps.changes) - 1), random, first))
        weight = _CHANGED_WEIGHT if chance < _HALF_TYPED_SHARE or steps.echoes(step) else _UNFORESEEN_WEIGHT
        for edit, on_code in zip(edits, (context_weight, 0.0), strict=False):
            if edit and builder.fits(edit.context):
                examples.append(
                    _edit_example(edit, builder, random, weight, 0.0 if examples else _HISTORY_WEIGHT, on_code)
                )
    return [
        without_masks(example, builder.tokenizer) for example in examples if len(example.ids) <= builder.layout.limit
    ]


def _tempting(steps: CommitSteps, step: int, random: Random, first: int) -> EditCase | None:
    """A quiet case, if possible one where an earlier edit could be made again."""
    drawn = list(filter(None, (steps.draw(step, False, random, first) for _ in range(3))))
    return max(drawn, key=lambda edit: has_replay(edit.context.history, edit.context.region), default=None)


def _edit_example(
    edit: EditCase, builder: EditBuilder, random: Random, weight: float, on_history: float, on_code: float
) -> Example:
    prompt = builder.prompt(edit.context, random.random() ** 3)
    answer = builder.answer(prompt, edit.target)
    weights, last = [float(place >= prompt.given) for place in range(len(answer))], 0
    for block in Indel.opcodes(prompt.unchanged, answer):
        if block.tag != "equal":  # with the token after it, which finds the way back
            last = min(len(answer), block.dest_end + 1)
            weights[block.dest_start : last] = [weight] * (last - block.dest_start)
    kept = last + _TAIL if last and random.random() < _CUT_SHARE else len(answer)
    before = [0.0] * len(prompt.ids)
    for runs, own in ((prompt.answers[1:], on_history), (prompt.code, on_code)):
        for run in runs:
            before[run.start : run.stop] = [own] * len(run)
    return Example((*prompt.ids, *answer[:kept]), (*before, *weights[:kept]))
