"""Which settings of `fit` matter? Many are varied at once in a few short runs, and scored on validation files.

The runs follow a Plackett-Burman design: each setting is changed in half of them, and any two together in a quarter.
An effect is then the difference between two means of several runs, where changing one setting at a time would compare
two single runs. Budgets are in tokens, since a busy machine's speed drifts by more than these settings change it.
The budget is itself varied, which says what a setting's extra seconds are worth.

python benchmarks/ablations.py wide path/to/smolagents
python benchmarks/ablations.py close path/to/smolagents path/to/go-sdk
"""

import argparse
import json
import multiprocessing
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from common import BASE, trained
from headline import in_nats, validation_set

from repotune.core import storage
from repotune.core.config.reading import read_settings
from repotune.core.config.sections import ExampleSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Hole, line_start
from repotune.core.engine.assembly import make_completer
from repotune.core.model.loading import load_model
from repotune.core.model.pretrained import PreparedBase, prepare_base
from repotune.core.prompt.families import markers_of
from repotune.core.runs.generation import RunGeneration
from repotune.evaluate.holes import headline_holes
from repotune.evaluate.verdict import bootstrap
from repotune.export.building import build_model_folder

Factor = dict[str, tuple[Any, Any]]
"""The settings that change together, each with its two levels."""


@dataclass(frozen=True)
class Round:
    factors: dict[str, Factor]
    first_row: list[int]
    """The first row of the design. The other rows are its rotations, and one of zeros."""

    @property
    def design(self) -> np.ndarray:
        """The level of each factor in each run: [runs, factors]."""
        rotations = [np.roll(self.first_row, shift) for shift in range(len(self.first_row))]
        return np.array([*rotations, np.zeros_like(self.first_row)])[:, : len(self.factors)]

    def levels(self, run_number: int) -> dict[str, Any]:
        chosen = dict(START)
        for factor, level in zip(self.factors.values(), self.design[run_number], strict=True):
            chosen |= {key: both_levels[level] for key, both_levels in factor.items()}
        return chosen


# A `whole_lead` makes the base learn holes, which is what these rounds vary.
# These hold unless a round varies them. `budget` and `average_markers` are no settings of the product.
START = {"budget": 1, "average_markers": False, "examples.mix": {}, "prompt.whole_lead": False}
WIDE: dict[str, Factor] = {
    "half as many tokens again": {"budget": (1, 1.5)},
    "rate 2e-3, not 1e-3": {"train.learning_rate": (1e-3, 2e-3)},
    "rank 32, not 16": {"train.rank": (16, 32), "train.alpha": (32, 45)},
    "steps of 512 tokens, not 1,024": {"train.batch_tokens": (1024, 512)},
    "weight on context 0.15, not 0.5": {"train.context_weight": (0.5, 0.15)},
    "more holes of several lines": {"examples.mix": ({}, {"lines": 0.6, "siblings": 0.4})},
    "lead of 12 lines, not 6": {"prompt.lead_lines": (6, 12)},
    "prefix 704 and suffix 128, not 512 and 320": {
        "prompt.prefix_tokens": (512, 704),
        "prompt.suffix_tokens": (320, 128),
    },
    "no retrieval": {"prompt.retrieved_tokens": (256, 0)},
    "opening markers start at the average token": {"average_markers": (False, True)},
}
CLOSE: dict[str, Factor] = {
    "rate 4e-4, not 1e-3": {"train.learning_rate": (1e-3, 4e-4)},
    "twice the tokens": {"budget": (0.75, 1.5)},
    "weight on context 1, not 0.5": {"train.context_weight": (0.5, 1.0)},
    "the whole prefix as the lead, not 6 lines": {"prompt.whole_lead": (False, True)},
    "rank 32, not 16": WIDE["rank 32, not 16"],
    "another seed": {"seed": (0, 1)},
}
# This round is for a --base with FIM training.
NATIVE: dict[str, Factor] = {
    "rate 6e-4, not 2e-4": {"train.learning_rate": (2e-4, 6e-4)},
    "weight on context 1, not 0": {"train.context_weight": (0.0, 1.0)},
    "twice the tokens": CLOSE["twice the tokens"],
}
ROUNDS = {
    "wide": Round(WIDE, [1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 0]),
    "close": Round(CLOSE, [1, 1, 1, 0, 1, 0, 0]),
    "native": Round(NATIVE, [1, 1, 0]),
}
SCORED_LINES = {"line": 1, "passage": 5}
"""The loss is taken of each validation line, and of the passage that ends with it."""


@torch.no_grad()
def with_average_markers(*arguments: Any) -> PreparedBase:
    """Prepare a base, and move the markers before the middle from halfway to a line break back to the average token."""
    base = prepare_base(*arguments)
    assert base.family is not None
    rows = base.model.get_input_embeddings().weight
    markers = markers_of(base.tokenizer, base.family)
    line_break = rows[base.tokenizer.encode("\n")].float().mean(0)
    back = (rows.mean(0, dtype=torch.float32) - line_break) / 2
    for token in base.taught:
        if token in markers.opening and token != markers.middle:
            rows[token] += back
    return base


def last_lines(hole: Hole, num_lines: int) -> Hole:
    """Return the hole widened to whole lines, of which its own is the last."""
    start = line_start(hole.text, hole.start)
    for _ in range(num_lines - 1):
        start = line_start(hole.text, max(0, start - 1))
    return replace(hole, start=start)


def validation_losses(generation: RunGeneration, num_lines: int) -> dict[str, list[tuple[float, int]]]:
    """Return, for each kind of score, the loss and the number of tokens at each line."""
    build_model_folder(generation)
    eval_set = validation_set(generation, num_lines)
    model = load_model(generation.model, torch.device("cpu"), "auto")
    completer = make_completer(model, generation.plan.layout, eval_set.codebase)
    losses: dict[str, list[tuple[float, int]]] = {score: [] for score in SCORED_LINES}
    for hole in headline_holes(*eval_set.clusters):
        for score, length in SCORED_LINES.items():
            scored = last_lines(hole, length)
            nll = completer.engine.nll(completer.prompt(scored), scored.middle)
            losses[score].append((nll, len(model.tokenizer.encode(scored.middle))))
    return losses


def run_trial(arguments: argparse.Namespace, repository: Path, run_number: int) -> dict[str, Any]:
    """Train one run of the design, and return its validation losses and its seconds."""
    overrides = ROUNDS[arguments.round].levels(run_number)
    key = storage.fingerprint([overrides, arguments.base, arguments.tokens, arguments.lines])
    file = arguments.out / f"{repository.resolve().name}-{key}.json"
    if file.exists():
        return json.loads(file.read_text())

    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"
    prepare = with_average_markers if overrides.pop("average_markers") else prepare_base
    overrides["train.tokens"] = int(arguments.tokens * overrides.pop("budget"))
    overrides["examples.mix"] = ExampleSettings().mix | overrides["examples.mix"]
    overrides |= {"base": arguments.base, "device": "cpu", "train.validations": 1}
    settings = read_settings(Settings, None, overrides)
    with (
        mock.patch("repotune.finetune.backends.local.prepare_base", prepare),
        trained([repository], settings) as generation,
    ):
        result = {"seconds": generation.training.seconds, **validation_losses(generation, arguments.lines)}
    storage.write_text(file, json.dumps(result))
    return result


def show(chosen_round: Round, repository: Path, results: list[dict[str, Any]]) -> None:
    """Print each factor's effect. The intervals are over lines, and leave out the luck of the seed."""
    signs = 2 * chosen_round.design.T - 1  # [factors, runs]
    contrasts = signs / (len(results) / 2)
    log_seconds = np.log([result["seconds"] for result in results])
    losses = {}
    for score in SCORED_LINES:
        nll_and_tokens = np.array([result[score] for result in results])  # [runs, lines, 2]
        losses[score] = nll_and_tokens[..., 0] / nll_and_tokens[..., 1].mean()

    print(f"\n{repository.resolve().name}:", *(f"{score} {loss.mean():.3f}" for score, loss in losses.items()))
    for factor, contrast in zip(chosen_round.factors, contrasts, strict=True):
        cells = []
        for loss in losses.values():
            changes = contrast @ loss  # [lines]
            cells.append(in_nats(bootstrap(changes, [str(line) for line in range(len(changes))])))
        print(f"  {factor:44}", *cells, f"time {np.expm1(contrast @ log_seconds):+.0%}", sep="  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("round", choices=ROUNDS)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--tokens", type=int, default=24_000)
    parser.add_argument("--lines", type=int, default=64)
    parser.add_argument("--workers", type=int, default=2, help="each runs on one thread")
    parser.add_argument("--out", type=Path, default=Path("runs/ablations"), help="finished runs are not repeated")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    chosen_round = ROUNDS[arguments.round]
    run_numbers = range(len(chosen_round.design))
    with multiprocessing.get_context("spawn").Pool(arguments.workers, maxtasksperchild=1) as pool:
        for repository in arguments.repositories:
            results = pool.map(partial(run_trial, arguments, repository), run_numbers, chunksize=1)
            show(chosen_round, repository, results)


if __name__ == "__main__":
    main()
