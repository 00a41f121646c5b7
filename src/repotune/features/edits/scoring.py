"""The verdict on next edits: held-out contexts, two baselines, and the scores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, zip_longest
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

_FALSE_ALARMS = 0.08  # that the threshold allows on validation
_QUIET_EVERY = 2  # changes bring one context where none is due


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
    """`count` changes and half as many quiet cases. Commits take turns, so that no large one decides the score."""
    random, turns = Random(f"{seed}/scenes"), []
    for steps in map(CommitSteps, random.sample(list(commits), len(commits))):
        turns.append([(steps, step) for step in random.sample(steps.askable, len(steps.askable))])
    return _cases(filter(None, chain(*zip_longest(*turns))), count, random)


def synthetic_edits(documents: Sequence[Document], languages: Languages, count: int, seed: int) -> list[EditCase]:
    random, code = Random(f"{seed}/made up"), [document for document in documents if document.code] or list(documents)
    maker = lru_cache(64)(lambda document: SyntheticCommits(document, languages))
    commits = (maker(random.choice(code)).draw(random) for _ in range(10 * count * bool(code)))
    places = (
        (steps, random.choice(steps.askable)) for steps in map(CommitSteps, filter(None, commits)) if steps.askable
    )
    return _cases(places, count, random)


def _cases(places: Iterator[tuple[CommitSteps, int]], count: int, random: Random) -> list[EditCase]:
    drawn = ((steps, step, edit) for steps, step in places if (edit := steps.draw(step, True, random)))
    edits: list[EditCase | None] = []
    for number, (steps, step, edit) in enumerate(islice(drawn, count)):
        edits += [edit, None if number % _QUIET_EVERY else steps.draw(step, False, random)]
    return list(filter(None, edits))


def answer_edits(name: str, rewriter: Rewriter, edits: Sequence[EditCase], threshold: float) -> list[Rewrite]:
    answers = []
    with bar(f"Scoring {name}", len(edits)) as advance:
        for edit in edits:
            completion = rewriter.rewrite(edit.context, threshold)
            answers.append(Rewrite(edit, completion.text, completion.confidence))
            advance(len(answers), "")
    return answers


def choose_edit_threshold(answers: Sequence[Rewrite]) -> float:
    """The highest that loses almost no right answer, or a higher one if false alarms call for it."""
    alarms = [answer.confidence * answer.changes for answer in answers if not answer.edit.due]
    right = [answer.confidence for answer in answers if answer.edit.due and answer.right]
    quiet = float(np.quantile(alarms, 1 - _FALSE_ALARMS, method="higher")) * 1.001 if alarms else 0.0
    return min(1.0, max(LEAST_CONFIDENCE, quiet, float(np.quantile(right, 0.05, method="lower")) if right else 0.0))


def repeat_last(context: EditContext) -> str:
    """The baseline: the last edit's replacement, made wherever the region has the same words."""
    return replacement(context.history[-1])(context.region) if context.history else context.region


def first_replay(context: EditContext) -> str:
    """What the rules that give the model its candidates would do without it."""
    return next((replay.text for replay in replays(context.history, context.region)), context.region)


def score_edits(ours: Sequence[Rewrite], languages: Languages) -> EditComparison | None:
    """None without a change to ask about."""
    if not (due := [number for number, answer in enumerate(ours) if answer.edit.due]):
        return None

    def baseline(rewrite: Callable[[EditContext], str]) -> list[Rewrite]:
        return [Rewrite(answer.edit, rewrite(answer.edit.context)) for answer in ours]

    @lru_cache(8)
    def parses(language: str, text: str) -> bool:
        return bool((tree := languages.parse(language, text)) and not tree.root_node.has_error)

    def scores(answers: Sequence[Rewrite]) -> EditScores:
        # Halfway through a commit a file may not parse, so a rewrite is only held to what the truth does.
        shown = ((answer.edit, answer.text) for answer in answers if answer.changes)
        held = [(edit, text) for edit, text in shown if parses(edit.language, edit.context.rewritten(edit.target))]
        return EditScores(
            exact_match=_share([answers[number].right for number in due]),
            false_alarms=_share([answer.changes for answer in answers if not answer.edit.due]),
            share_right=_share([answer.right for answer in answers if answer.changes]),
            parse_rate=_share([parses(edit.language, edit.context.rewritten(text)) for edit, text in held]),
        )

    rules = {"rules_alone": first_replay, "repeat_last": repeat_last, "no_change": lambda context: context.region}
    systems = {"tuned": ours} | {name: baseline(rule) for name, rule in rules.items()}
    gains = [ours[number].right - systems["repeat_last"][number].right for number in due]
    return EditComparison(
        due=len(due),
        quiet=len(ours) - len(due),
        commits=len({answer.edit.commit for answer in ours}),
        systems={name: scores(answers) for name, answers in systems.items()},
        versus_repeat_last=(bootstrap(gains, [ours[number].edit.commit for number in due])),
    )


def _share(outcomes: Sequence[bool]) -> float | None:
    return fmean(outcomes) if outcomes else None
