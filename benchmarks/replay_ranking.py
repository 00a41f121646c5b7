"""Fits the weights that rank replayed edits, and says what they reach on a repository that they were not fitted on.

python benchmarks/replay_ranking.py smolagents@342a8ea0 go-sdk@bcbfe0c

Only training files are read, and only up to the commit that is named. Copy the weights into `replays.py`.
"""

import argparse
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from repotune.core.config.sections import CorpusSettings, EditSettings
from repotune.core.corpus.scan import scan
from repotune.features.edits.history import mine
from repotune.features.edits.replays import Replay, replays
from repotune.features.edits.scoring import real_edits, repeat_last
from repotune.features.edits.steps import EditCase

Cases = list[tuple[EditCase, list[Replay]]]


def cases_of(repository: str, until: str, count: int) -> Cases:
    paths, settings = [Path(repository)], CorpusSettings(until=until)
    history = mine(paths, scan(paths, settings), settings, EditSettings().max_commits)
    cases = real_edits(history.commits["train"], count, seed=1)
    return [(case, replays(case.context.history, case.context.region)) for case in cases]


def fit(cases: Cases) -> dict[str, float]:
    cases = [(case, found) for case, found in cases if found]
    names, most = list(cases[0][1][0].features), max(len(found) for _, found in cases)
    features, absent = torch.zeros(len(cases), most + 1, len(names)), torch.zeros(len(cases), most + 1)
    for row, (_, found) in enumerate(cases):  # the first choice is "none of them"
        features[row, 1 : len(found) + 1] = torch.tensor([list(replay.features.values()) for replay in found])
        absent[row, len(found) + 1 :] = -1e4
    right = [next((n for n, own in enumerate(found, 1) if own.text == case.target), 0) for case, found in cases]
    weights = torch.zeros(len(names), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = torch.nn.functional.cross_entropy(features @ weights + absent, torch.tensor(right))
        (value := value + 1e-3 * weights[1:].square().sum()).backward()
        return value

    optimizer.step(loss)
    return {name: round(weight, 1) for name, weight in zip(names, weights.tolist(), strict=True)}


def describe(cases: Cases, weights: dict[str, float]) -> str:
    def best(case: EditCase, found: list[Replay]) -> tuple[float, bool]:
        odds = [sum(weights[name] * value for name, value in replay.features.items()) for replay in found]
        return (max(odds), found[np.argmax(odds)].text == case.target) if found else (-100.0, False)

    due, quiet = ([(case, found) for case, found in cases if case.due == wanted] for wanted in (True, False))
    repeats = fmean(repeat_last(case.context) == case.target for case, _ in due)
    alarms = fmean(repeat_last(case.context) != case.target for case, _ in quiet)
    least, chosen = np.quantile([best(*own)[0] for own in quiet], 1 - alarms), [best(*own) for own in due]
    return (
        f"repeat_last {repeats:.1%}, with {alarms:.1%} false alarms; "
        f"the first replay {fmean(right for _, right in chosen):.1%}, "
        f"or {fmean(right and odds > least for odds, right in chosen):.1%} with as few; "
        f"any replay {fmean(any(own.text == case.target for own in found) for case, found in due):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", metavar="PATH@COMMIT")
    parser.add_argument("--edits", type=int, default=1600, help="of each")
    arguments = parser.parse_args()
    sets = {name: cases_of(*name.rsplit("@", 1), arguments.edits) for name in arguments.repositories}
    for name, cases in sets.items():
        if others := [case for other in sets.values() if other is not cases for case in other]:
            print(f"{name}: {describe(cases, fit(others))}")
    print(fit([case for cases in sets.values() for case in cases]))


if __name__ == "__main__":
    main()
