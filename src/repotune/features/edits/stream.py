"""An endless, seeded stream of edits to learn. A window is a few steps of one commit, which share their history."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from random import Random

from rapidfuzz.distance import Indel

from repotune.core.corpus.diffs import lines_of
from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.secrets import withhold
from repotune.core.corpus.secrets.documents import for_learning
from repotune.features.edits.history import Commit, Revision
from repotune.features.edits.prompt import EditBuilder
from repotune.features.edits.replays import has_replay
from repotune.features.edits.steps import CommitSteps, EditCase
from repotune.features.edits.synthetic import SyntheticCommits
from repotune.finetune.packing import Example
from repotune.finetune.stream import Stream, without_masks

_STEPS_PER_WINDOW = 3
_MIN_WINDOWS_PER_PASS = 32
_MAX_HISTORY_STEPS = 4
_ENOUGH_STEPS = 2000  # a shorter history is filled up with synthetic commits, so that it is not learned by heart
_ECHO_WEIGHT = 6  # a step that nothing before it hints at teaches little but caution
_BACKWARDS_SHARE = 0.25
_HALF_TYPED_SHARE = 0.15
_QUIET_SHARE = 0.3
_QUIET_DRAWS = 3

# A few tokens of a rewrite decide everything, and the rest are copied.
_CHANGED_WEIGHT = 4.0
_UNFORESEEN_WEIGHT = 0.5
_HISTORY_WEIGHT = 0.25
_CUT_SHARE = 0.6  # of the rewrites end `_TAIL_TOKENS` after their last change
_TAIL_TOKENS = 8


class EditStream(Stream):
    windows_per_pass: int
    empty_message = "The files offer no edits to learn. Add more source code, or leave --edits out."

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
        self._commits = commits
        self._builder = builder
        self._seed = seed
        self._context_weight = context_weight

        self._commit_weights = []
        num_steps = 0
        for steps in map(CommitSteps, commits):
            self._commit_weights.append(sum(_step_weights(steps)) ** 0.5)
            num_steps += len(steps.askable)
        self._real_share = (1 - synthetic_share) * min(1, num_steps / _ENOUGH_STEPS) ** 0.5
        self.windows_per_pass = max(_MIN_WINDOWS_PER_PASS, num_steps // _STEPS_PER_WINDOW)

        self._documents = [document for document in documents if document.code] or list(documents)
        self._document_weights = [(len(document.text) - document.start) ** 0.5 + 1 for document in self._documents]
        self._synthetic_commits = lru_cache(64)(lambda document: SyntheticCommits(for_learning(document), languages))

    def examples(self, position: int) -> list[Example]:
        random = Random(f"{self._seed}/edits/{position}")
        commit = self._draw_commit(random)
        return edit_examples(commit, self._builder, random, self._context_weight) if commit else []

    def _draw_commit(self, random: Random) -> Commit | None:
        if random.random() < self._real_share:
            return random.choices(self._commits, self._commit_weights)[0]
        [document] = random.choices(self._documents, self._document_weights)
        return self._synthetic_commits(document).draw(random)


def edit_examples(commit: Commit, builder: EditBuilder, random: Random, context_weight: float = 0.0) -> list[Example]:
    """Draw the examples of one window of a commit.

    Their code is learned as a hole's context is, once a step, so that time on edits is not lost to completion.
    """
    commit = replace(commit, revisions=tuple(map(_without_withheld, commit.revisions)))
    steps = CommitSteps(commit, backwards=random.random() < _BACKWARDS_SHARE)
    if not steps.askable:
        return []
    [start] = random.choices(steps.askable, _step_weights(steps))
    history_start = max(0, start - random.randint(1, _MAX_HISTORY_STEPS))
    window = [step for step in steps.askable if start <= step < start + _STEPS_PER_WINDOW]

    examples: list[Example] = []
    for step in window:
        chance = random.random()
        is_half_typed = chance < _HALF_TYPED_SHARE
        due = steps.draw(step, True, random, history_start)
        quiet = None
        if is_half_typed:
            due = steps.half_typed(step, random, history_start) or due
        elif chance > 1 - _QUIET_SHARE or step == start:
            quiet = _draw_quiet_case(steps, step, random, history_start)

        change_weight = _CHANGED_WEIGHT if is_half_typed or steps.echoes(step) else _UNFORESEEN_WEIGHT
        for edit, code_weight in ((due, context_weight), (quiet, 0.0)):
            if edit and builder.fits(edit.context):
                history_weight = 0.0 if examples else _HISTORY_WEIGHT
                examples.append(_edit_example(edit, builder, random, change_weight, history_weight, code_weight))
    fitting = [example for example in examples if len(example.ids) <= builder.layout.limit]
    return [without_masks(example, builder.tokenizer) for example in fitting]


def _without_withheld(revision: Revision) -> Revision:
    """Return the revision with a mask for each withheld literal, and without the hunks that then change nothing."""
    # The new lines are judged together with the file, which tells its names from literals.
    text = "".join([*revision.lines, *(line for hunk in revision.hunks for line in hunk.new)])
    masked = withhold(text)
    if masked == text:
        return revision
    lines = iter(lines_of(masked))
    before = list(islice(lines, len(revision.lines)))
    hunks = [hunk._replace(new=tuple(islice(lines, len(hunk.new)))) for hunk in revision.hunks]
    changing = tuple(hunk for hunk in hunks if list(hunk.new) != before[hunk.start : hunk.end])
    return replace(revision, before="".join(before), hunks=changing)


def _step_weights(steps: CommitSteps) -> list[int]:
    return [_ECHO_WEIGHT if steps.echoes(step) else 1 for step in steps.askable]


def _draw_quiet_case(steps: CommitSteps, step: int, random: Random, history_start: int) -> EditCase | None:
    """Draw a quiet case at this step or the next, if possible one where an earlier edit could be made again."""
    step = min(step + random.randrange(2), len(steps.changes) - 1)
    drawn = [steps.draw(step, False, random, history_start) for _ in range(_QUIET_DRAWS)]
    return max(
        filter(None, drawn), key=lambda edit: has_replay(edit.context.history, edit.context.region), default=None
    )


def _edit_example(
    edit: EditCase,
    builder: EditBuilder,
    random: Random,
    change_weight: float,
    history_weight: float,
    code_weight: float,
) -> Example:
    prompt = builder.prompt(edit.context, scale=random.random() ** 3)
    prompt_weights = [0.0] * len(prompt.ids)
    for runs, weight in ((prompt.answers[1:], history_weight), (prompt.code, code_weight)):
        for run in runs:
            prompt_weights[run.start : run.stop] = [weight] * len(run)

    answer = builder.answer(prompt, edit.target)
    answer_weights = [0.0 if position < prompt.given else 1.0 for position in range(len(answer))]
    change_end = 0
    for block in Indel.opcodes(prompt.unchanged, answer):
        if block.tag != "equal":
            change_end = min(len(answer), block.dest_end + 1)  # with the token after it, which finds the way back
            answer_weights[block.dest_start : change_end] = [change_weight] * (change_end - block.dest_start)

    num_kept = len(answer)
    if change_end and random.random() < _CUT_SHARE:
        num_kept = change_end + _TAIL_TOKENS
    return Example((*prompt.ids, *answer[:num_kept]), (*prompt_weights, *answer_weights[:num_kept]))
