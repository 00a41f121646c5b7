"""Fit the weights that rank replayed edits, and say what they reach on a repository that they were not fitted on.

python benchmarks/replay_ranking.py smolagents@342a8ea0 go-sdk@bcbfe0c

Only training files are read, and only up to the commit that is named. Copy the weights into `replays.py`.
"""

import argparse
from dataclasses import dataclass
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

PADDING_LOG_ODDS = -1e4
NO_REPLAY_LOG_ODDS = -100.0
L2_WEIGHT = 1e-3

Weights = dict[str, float]


@dataclass(frozen=True)
class Case:
    edit: EditCase
    replays: list[Replay]

    @property
    def right_choice(self) -> int:
        """The number of the first right replay, from 1. TokenChoice 0 is "none of them"."""
        for number, replay in enumerate(self.replays, 1):
            if replay.text == self.edit.target:
                return number
        return 0

    def log_odds(self, weights: Weights) -> list[float]:
        return [sum(weights[name] * value for name, value in replay.features.items()) for replay in self.replays]

    def top_log_odds(self, weights: Weights) -> float:
        return max(self.log_odds(weights), default=NO_REPLAY_LOG_ODDS)

    def top_is_right(self, weights: Weights) -> bool:
        if not self.replays:
            return False
        return self.replays[np.argmax(self.log_odds(weights))].text == self.edit.target


def cases_of(path_at_commit: str, count: int) -> list[Case]:
    path, _, commit = path_at_commit.rpartition("@")
    paths = [Path(path)]
    settings = CorpusSettings(until=commit)
    history = mine(paths, scan(paths, settings), settings, EditSettings().max_commits)
    edits = real_edits(history.commits["train"], count, seed=1)
    return [Case(edit, replays(edit.context.history, edit.context.region)) for edit in edits]


def fit(cases: list[Case]) -> Weights:
    """Fit a softmax over each case's replays and "none of them", whose log-odds are 0."""
    cases = [case for case in cases if case.replays]
    names = list(cases[0].replays[0].features)
    num_choices = 1 + max(len(case.replays) for case in cases)
    features = torch.zeros(len(cases), num_choices, len(names))
    padding = torch.zeros(len(cases), num_choices)
    for row, case in enumerate(cases):
        end = 1 + len(case.replays)
        features[row, 1:end] = torch.tensor([list(replay.features.values()) for replay in case.replays])
        padding[row, end:] = PADDING_LOG_ODDS
    right_choices = torch.tensor([case.right_choice for case in cases])
    weights = torch.zeros(len(names), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(features @ weights + padding, right_choices)
        loss = loss + L2_WEIGHT * weights[1:].square().sum()  # the first weight is the bias
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return {name: round(weight, 1) for name, weight in zip(names, weights.tolist(), strict=True)}


def describe(cases: list[Case], weights: Weights) -> str:
    due = [case for case in cases if case.edit.due]
    quiet = [case for case in cases if not case.edit.due]
    repeat_right = fmean(repeat_last(case.edit.context) == case.edit.target for case in due)
    repeat_alarms = fmean(repeat_last(case.edit.context) != case.edit.target for case in quiet)
    # Above this threshold, the first replay has as few false alarms as `repeat_last`.
    threshold = np.quantile([case.top_log_odds(weights) for case in quiet], 1 - repeat_alarms)
    top_right = fmean(case.top_is_right(weights) for case in due)
    shown_right = fmean(case.top_is_right(weights) and case.top_log_odds(weights) > threshold for case in due)
    any_right = fmean(case.right_choice > 0 for case in due)
    return (
        f"repeat_last {repeat_right:.1%}, with {repeat_alarms:.1%} false alarms; "
        f"the first replay {top_right:.1%}, or {shown_right:.1%} with as few; any replay {any_right:.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", metavar="PATH@COMMIT")
    parser.add_argument("--edits", type=int, default=1600, help="of each")
    arguments = parser.parse_args()
    sets = {name: cases_of(name, arguments.edits) for name in arguments.repositories}
    for name, cases in sets.items():
        others = [case for other in sets.values() if other is not cases for case in other]
        if others:
            print(f"{name}: {describe(cases, fit(others))}")
    print(fit([case for cases in sets.values() for case in cases]))


if __name__ == "__main__":
    main()
