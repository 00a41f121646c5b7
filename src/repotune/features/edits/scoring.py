"""The verdict on next edits: held-out contexts, two baselines, and the scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, zip_longest
from random import Random
from statistics import fmean

import numpy as np

from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.progress import bar
from repotune.evaluate.report import EditComparison, EditScores
from repotune.evaluate.verdict import bootstrap
from repotune.features.edits.changes import EditContext
from repotune.features.edits.history import Commit
from repotune.features.edits.replays import replays
from repotune.features.edits.rewriter import LEAST_CONFIDENCE, Rewriter
from repotune.features.edits.rules import replacement
from repotune.features.edits.steps import CommitSteps, EditCase
from repotune.features.edits.synthetic import SyntheticCommits

_FALSE_ALARM_SHARE = 0.08  # the threshold allows this many on validation
_LOST_RIGHT_SHARE = 0.05  # and may cost this many of the right answers
_JUST_ABOVE = 1.001
_CHANGES_PER_QUIET_CASE = 2
_SYNTHETIC_DRAWS_PER_CHANGE = 10


@dataclass(frozen=True)
class Rewrite:
    edit: EditCase
    text: str
    confidence: float = 1.0

    @property
    def right(self) -> bool:
        return self.text == self.edit.target

    @property
    def changes(self) -> bool:
        return self.text != self.edit.context.region


def real_edits(commits: Sequence[Commit], count: int, seed: int) -> list[EditCase]:
    """Draw `count` changes and half as many quiet cases. Commits take turns, so that no large one decides the score."""
    random = Random(f"{seed}/scenes")
    by_commit = []
    for commit in random.sample(list(commits), len(commits)):
        steps = CommitSteps(commit)
        shuffled = random.sample(steps.askable, len(steps.askable))
        by_commit.append([(steps, step) for step in shuffled])
    in_turns = filter(None, chain.from_iterable(zip_longest(*by_commit)))
    return _draw_cases(in_turns, count, random)


def synthetic_edits(documents: Sequence[Document], languages: Languages, count: int, seed: int) -> list[EditCase]:
    if not documents:
        return []
    random = Random(f"{seed}/made up")
    code = [document for document in documents if document.code] or list(documents)
    commits_for = lru_cache(64)(lambda document: SyntheticCommits(document, languages))

    def draw_steps() -> Iterator[tuple[CommitSteps, int]]:
        for _ in range(_SYNTHETIC_DRAWS_PER_CHANGE * count):
            commit = commits_for(random.choice(code)).draw(random)
            if commit is None:
                continue
            steps = CommitSteps(commit)
            if steps.askable:
                yield steps, random.choice(steps.askable)

    return _draw_cases(draw_steps(), count, random)


def _draw_cases(candidates: Iterable[tuple[CommitSteps, int]], count: int, random: Random) -> list[EditCase]:
    cases = []
    num_changes = 0
    for steps, step in candidates:
        if num_changes == count:
            break
        due = steps.draw(step, True, random)
        if due is None:
            continue
        cases.append(due)
        if num_changes % _CHANGES_PER_QUIET_CASE == 0:
            quiet = steps.draw(step, False, random)
            if quiet is not None:
                cases.append(quiet)
        num_changes += 1
    return cases


def answer_edits(name: str, rewriter: Rewriter, edits: Sequence[EditCase], threshold: float) -> list[Rewrite]:
    answers = []
    with bar(f"Scoring {name}", len(edits)) as advance:
        for edit in edits:
            completion = rewriter.rewrite(edit.context, threshold)
            answers.append(Rewrite(edit, completion.text, completion.confidence))
            advance(len(answers), "")
    return answers


def choose_edit_threshold(answers: Sequence[Rewrite]) -> float:
    """Return the highest threshold that loses almost no right answer, or a higher one if false alarms call for it."""
    threshold = LEAST_CONFIDENCE
    alarms = [answer.confidence if answer.changes else 0.0 for answer in answers if not answer.edit.due]
    if alarms:
        highest_unwanted = float(np.quantile(alarms, 1 - _FALSE_ALARM_SHARE, method="higher"))
        threshold = max(threshold, highest_unwanted * _JUST_ABOVE)
    right = [answer.confidence for answer in answers if answer.edit.due and answer.right]
    if right:
        threshold = max(threshold, float(np.quantile(right, _LOST_RIGHT_SHARE, method="lower")))
    return min(1.0, threshold)


def repeat_last(context: EditContext) -> str:
    """Return the baseline's rewrite: the last edit's replacement, made wherever the region has the same words."""
    if not context.history:
        return context.region
    rule = replacement(context.history[-1])
    return rule(context.region)


def first_replay(context: EditContext) -> str:
    """Return the rewrite that the rules which give the model its candidates would choose without the model."""
    ranked = replays(context.history, context.region)
    return ranked[0].text if ranked else context.region


def score_edits(ours: Sequence[Rewrite], languages: Languages) -> EditComparison | None:
    """Compare the model's rewrites with the baselines'. Return None if no case has a change due."""
    due = [answer for answer in ours if answer.edit.due]
    if not due:
        return None

    @lru_cache(8)
    def parses(language: str, text: str) -> bool:
        tree = languages.parse(language, text)
        return tree is not None and not tree.root_node.has_error

    def scores(answers: Sequence[Rewrite]) -> EditScores:
        shown = [answer for answer in answers if answer.changes]
        parsed = []
        for answer in shown:
            edit = answer.edit
            # Halfway through a commit a file may not parse, so a rewrite is only held to what the truth does.
            if parses(edit.language, edit.context.rewritten(edit.target)):
                parsed.append(parses(edit.language, edit.context.rewritten(answer.text)))
        return EditScores(
            exact_match=_share([answer.right for answer in answers if answer.edit.due]),
            false_alarms=_share([answer.changes for answer in answers if not answer.edit.due]),
            share_right=_share([answer.right for answer in shown]),
            parse_rate=_share(parsed),
        )

    def baseline(rewrite: Callable[[EditContext], str]) -> list[Rewrite]:
        return [Rewrite(answer.edit, rewrite(answer.edit.context)) for answer in ours]

    systems = {
        "tuned": ours,
        "rules_alone": baseline(first_replay),
        "repeat_last": baseline(repeat_last),
        "no_change": baseline(lambda context: context.region),
    }
    repeated = [answer for answer in systems["repeat_last"] if answer.edit.due]
    gains = [int(answer.right) - int(other.right) for answer, other in zip(due, repeated, strict=True)]
    return EditComparison(
        due=len(due),
        quiet=len(ours) - len(due),
        commits=len({answer.edit.commit for answer in ours}),
        systems={name: scores(answers) for name, answers in systems.items()},
        versus_repeat_last=bootstrap(gains, [answer.edit.commit for answer in due]),
    )


def _share(outcomes: Sequence[bool]) -> float | None:
    return fmean(outcomes) if outcomes else None
