"""Next edits from a base that has not learned them: the scores on later commits, or the fit with its ablation.

python benchmarks/untuned_edits.py score smolagents@342a8ea0 go-sdk@bcbfe0c ripgrep@cddb5f57
python benchmarks/untuned_edits.py fit smolagents@342a8ea0 go-sdk@bcbfe0c --edits 600

`score` reads the commits after the one that is named, and `fit` only those before it. Copy the fit into `weights.py`.
"""

import argparse
import shelve
import time
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from common import BASE

import repotune
from repotune.core import storage
from repotune.core.config.sections import CorpusSettings, EditSettings
from repotune.core.corpus.document import Split
from repotune.core.corpus.scan import scan
from repotune.core.engine.engine import Engine
from repotune.core.engine.scheduler import run_one
from repotune.evaluate.verdict import bootstrap
from repotune.features.edits.changes import EditContext
from repotune.features.edits.history import mine
from repotune.features.edits.judge import Judge, judged_features, judged_part, shortlist
from repotune.features.edits.likelihoods import Likelihoods
from repotune.features.edits.proposals import FURTHER_RULES, Proposal, chances, proposals, weighted
from repotune.features.edits.scoring import real_edits, repeat_last
from repotune.features.edits.steps import EditCase
from repotune.features.edits.weights import RULE_WEIGHTS, THRESHOLD

FALSE_ALARMS = 0.05  # which a fitted threshold allows
RULES_THRESHOLD = 0.15  # what `fit` gives for the rules without the model
RANKED_EDITS = 1600
L2_WEIGHT = 1.0
NEWTON_STEPS = 16

Weights = dict[str, float]


@dataclass(frozen=True)
class Choice:
    proposal: Proposal
    features: Mapping[str, float]
    is_right: bool
    credit: float


@dataclass(frozen=True)
class Case:
    repository: str
    edit: EditCase
    choices: list[Choice]


def edits_of(path_at_commit: str, side: Split, count: int) -> list[EditCase]:
    path, _, commit = path_at_commit.rpartition("@")
    paths = [Path(path)]
    settings = CorpusSettings(until=commit)
    history = mine(paths, scan(paths, settings), settings, EditSettings().max_commits)
    return real_edits(history.commits[side], count, seed=1)


def share(outcomes: Sequence[float], edits: Sequence[EditCase], sign: str = "") -> str:
    """Return a mean in percent, with its 95% interval over commits."""
    interval = bootstrap(outcomes, [edit.commit for edit in edits])
    mean, low, high = (100 * value for value in vars(interval).values())
    return f"{mean:{sign}.1f} ({low if sign else max(0, low):{sign}.1f} to {high:{sign}.1f})"


def rules_alone(context: EditContext) -> str:
    part = judged_part(context)
    ranked = proposals(part.history, part.region) if part else []
    rule_chances = chances([proposal.log_odds + proposal.credit for proposal in ranked])
    if part is None or not ranked or rule_chances[0] < RULES_THRESHOLD:
        return context.region
    return context.with_part(part, ranked[0].text)


def print_scores(title: str, edits: Sequence[EditCase], answers: Mapping[str, Sequence[str]]) -> None:
    is_due = np.array([edit.due for edit in edits])
    due = [edit for edit in edits if edit.due]
    quiet = [edit for edit in edits if not edit.due]
    print(f"{title}: {len(due)} edits and {len(quiet)} quiet cases in {len({edit.commit for edit in edits})} commits")
    right = {name: np.equal(texts, [edit.target for edit in edits]).astype(float) for name, texts in answers.items()}
    for name, texts in answers.items():
        is_shown = np.not_equal(texts, [edit.context.region for edit in edits])
        print(
            f"  {name}: exact match {share(right[name][is_due], due)}, "
            f"false alarms {share(1 - right[name][~is_due], quiet)}, "
            f"right when shown {right[name][is_shown].sum() / max(1, is_shown.sum()):.0%}"
        )
    for name in ("repeat_last", "rules alone"):
        gains = right["with the model"] - right[name]
        print(f"  against {name}: {share(gains[is_due], due, '+')}, false alarms {share(-gains[~is_due], quiet, '+')}")


def score(repositories: Sequence[str], engine: Engine, count: int) -> None:
    judge = Judge(engine)
    seconds = []

    def with_the_model(context: EditContext) -> str:
        started = time.perf_counter()
        text = judge.rewrite(context, THRESHOLD).text
        seconds.append(time.perf_counter() - started)
        return text

    systems = {"repeat_last": repeat_last, "rules alone": rules_alone, "with the model": with_the_model}
    all_edits = []
    all_answers: dict[str, list[str]] = {name: [] for name in systems}
    for repository in repositories:
        edits = edits_of(repository, "test", count)
        answers = {name: [system(edit.context) for edit in edits] for name, system in systems.items()}
        print_scores(repository, edits, answers)
        all_edits += edits
        for name, texts in answers.items():
            all_answers[name] += texts
    print_scores("all", all_edits, all_answers)
    print(
        "A request takes {:.0f} ms at the median, and {:.0f} at p95.".format(*1000 * np.percentile(seconds, [50, 95]))
    )


def fit_weights(cases: Sequence[Case], names: Sequence[str]) -> Weights:
    """Fit a softmax over each case's choices and "none of them", whose log odds are 0, by Newton's method."""
    choices = [case.choices for case in cases if case.choices]
    features = np.array([[choice.features[name] for name in names] for rivals in choices for choice in rivals])
    is_right = np.array([choice.is_right for rivals in choices for choice in rivals])
    sizes = [len(rivals) for rivals in choices]
    starts = np.cumsum([0, *sizes[:-1]])
    penalty = np.diag([0.0 if name == "bias" else L2_WEIGHT for name in names])
    weights = np.zeros(len(names))
    for step in range(NEWTON_STEPS):
        odds = np.exp(features @ weights)
        probabilities = odds / np.repeat(1 + np.add.reduceat(odds, starts), sizes)
        expected = np.add.reduceat(features * probabilities[:, None], starts)  # [cases, names]
        hessian = (features.T * probabilities) @ features - expected.T @ expected + penalty
        gradient = features.T @ (probabilities - is_right) + penalty @ weights
        weights -= min(1, (step + 1) / 4) * np.linalg.solve(hessian, gradient)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def top_choices(cases: Sequence[Case], weights: Mapping[str, Weights]) -> tuple[np.ndarray, float]:
    """Return whether each due case is answered right at the threshold that `FALSE_ALARMS` allows, and that threshold.

    `weights` are by repository.
    """
    confidences = np.zeros(len(cases))
    is_right = np.zeros(len(cases))
    for number, case in enumerate(cases):
        log_odds = [weighted(choice.features, weights[case.repository]) + choice.credit for choice in case.choices]
        if log_odds:
            confidences[number] = max(chances(log_odds))
            is_right[number] = case.choices[np.argmax(log_odds)].is_right
    is_due = np.array([case.edit.due for case in cases])
    threshold = float(np.quantile(confidences[~is_due], 1 - FALSE_ALARMS))
    return (is_right * (confidences > threshold))[is_due], threshold


def across_repositories(cases: Sequence[Case], names: Sequence[str]) -> np.ndarray:
    """Return whether each due case is answered right, with the weights that the other repositories give."""
    weights = {}
    for repository in {case.repository for case in cases}:
        others = [case for case in cases if case.repository != repository]
        weights[repository] = fit_weights(others or cases, names)
    return top_choices(cases, weights)[0]


def changed(cases: Sequence[Case], change: Callable[[list[Choice]], list[Choice]]) -> list[Case]:
    return [replace(case, choices=change(case.choices)) for case in cases]


def print_ablation(cases: Sequence[Case], names: Sequence[str]) -> None:
    due = [case.edit for case in cases if case.edit.due]
    whole = across_repositories(cases, names)
    print(f"Exact match at {FALSE_ALARMS:.0%} false alarms: {share(whole, due)}")

    def compare(title: str, other_cases: Sequence[Case], *left_out: str) -> None:
        kept = [name for name in names if name not in left_out]
        print(f"  without {title}: {share(across_repositories(other_cases, kept) - whole, due, '+')}")

    compare("the model", cases, "gain", "kept_gain")
    compare("the rules' ranking", cases, "rules")
    compare("the credits", changed(cases, lambda choices: [replace(choice, credit=0) for choice in choices]))
    for kind in FURTHER_RULES:
        others = changed(
            cases, lambda choices, kind=kind: [choice for choice in choices if choice.proposal.kinds != {kind}]
        )
        compare(f"the rule `{kind}`", others)


def proposed(repository: str, edit: EditCase) -> Case:
    part = judged_part(edit.context)
    if part is None:
        return Case(repository, edit, [])
    choices = []
    for proposal in proposals(part.history, part.region):
        is_right = edit.context.with_part(part, proposal.text) == edit.target
        choices.append(Choice(proposal, proposal.features, is_right, proposal.credit))
    return Case(repository, edit, choices)


def judged(case: Case, engine: Engine, store: MutableMapping[str, Weights]) -> Case:
    """Return a case with only the choices that the model judges, and with their features for that."""
    part = judged_part(case.edit.context)
    if part is None or not case.choices:
        return case
    ranked = sorted(case.choices, key=lambda choice: -choice.proposal.log_odds - choice.credit)
    likelihoods = Likelihoods(engine, part, ranked[0].proposal.text)
    choices = []
    for proposal, choice in zip(shortlist([choice.proposal for choice in ranked]), ranked, strict=False):
        key = storage.fingerprint([case.edit.commit, len(part.history), part.region, proposal.text])
        if key not in store:
            store[key] = run_one(likelihoods.features_steps(proposal.text))
        choices.append(replace(choice, features=judged_features(proposal, store[key])))
    return replace(case, choices=choices)


def print_fit(title: str, cases: Sequence[Case]) -> Weights:
    names = list(next(case for case in cases if case.choices).choices[0].features)
    weights = fit_weights(cases, names)
    threshold = top_choices(cases, {case.repository: weights for case in cases})[1]
    print(f"{title} = {weights}, with a threshold of {threshold:.2f}", flush=True)
    return weights


def fit(repositories: Sequence[str], engine: Engine, count: int, store: MutableMapping[str, Weights]) -> None:
    """The ranking is fitted on `RANKED_EDITS` of each repository, and the judge on the first `count` of those."""
    cases = [[proposed(name, edit) for edit in edits_of(name, "train", RANKED_EDITS)] for name in repositories]
    RULE_WEIGHTS.update(print_fit("RULE_WEIGHTS", list(chain(*cases))))
    due = [case for case in chain(*cases) if case.edit.due]
    has_right_choice = [any(choice.is_right for choice in case.choices) for case in due]
    print(f"Some proposal is right: {share(has_right_choice, [case.edit for case in due])}")
    judged_cases = [judged(case, engine, store) for own in cases for case in own[: count * 3 // 2]]
    print_ablation(judged_cases, list(print_fit("JUDGE_WEIGHTS", judged_cases)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("score", "fit"))
    parser.add_argument("repositories", nargs="+", metavar="PATH@COMMIT")
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--edits", type=int, default=300, help="of each repository, which the model judges")
    parser.add_argument("--store", default="likelihoods", help="keeps one base's likelihoods")
    arguments = parser.parse_args()
    engine = repotune.load(arguments.base, device="cpu").completer.engine
    if arguments.task == "score":
        score(arguments.repositories, engine, arguments.edits)
    else:
        with shelve.open(arguments.store) as store:
            fit(arguments.repositories, engine, arguments.edits, store)


if __name__ == "__main__":
    main()
