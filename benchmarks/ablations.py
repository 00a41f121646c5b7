"""Which settings of `fit` matter? Many are varied at once in a few short runs, and scored on validation files.

The runs follow a Plackett-Burman design: each setting is changed in half of them, and any two together in a quarter.
An effect is then the difference between two means of several runs, where changing one setting at a time would compare
two single runs. Budgets are in tokens, since a shared machine's speed drifts by more than these settings change it.
The budget is itself varied, which says what a setting's extra seconds are worth.

python benchmarks/ablations.py wide path/to/smolagents
python benchmarks/ablations.py close path/to/smolagents path/to/go-sdk
"""

import argparse
import json
import multiprocessing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from common import BASE, trained

from repotune.app.scoring import open_eval_set
from repotune.core import storage
from repotune.core.config.reading import read_settings
from repotune.core.config.sections import ExampleSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import line_start
from repotune.core.engine.assembly import make_completer
from repotune.core.model.loading import load_model
from repotune.core.model.pretrained import PreparedBase, prepare_base
from repotune.core.prompt.families import markers_of
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.verdict import bootstrap
from repotune.export.exporting import merge_run


@torch.no_grad()
def with_average_markers(*arguments: object) -> PreparedBase:
    """Those before the middle are moved from halfway to a line break back to the average token."""
    base = prepare_base(*arguments)
    rows, markers = base.model.get_input_embeddings().weight, markers_of(base.tokenizer, base.family)
    line_break = rows[base.tokenizer.encode("\n")].float().mean(0)
    back = (rows.mean(0, dtype=torch.float32) - line_break) / 2
    for token in set(base.taught) & set(markers.opening) - {markers.middle}:
        rows[token] += back
    return base


# What holds unless a round varies it. `budget` and `markers` are no settings of the product.
START = {"budget": 1, "markers": prepare_base, "examples.mix": {}, "prompt.whole_lead": False}
# Each setting's two levels.
WIDE = {
    "half as many tokens again": {"budget": (1, 1.5)},
    "rate 2e-3, not 1e-3": {"train.learning_rate": (1e-3, 2e-3)},
    "rank 32, not 16": {"train.rank": (16, 32), "train.alpha": (32, 45)},
    "Muon, not AdamW": {"train.optimizer": ("adamw", "muon")},
    "steps of 512 tokens, not 1,024": {"train.batch_tokens": (1024, 512)},
    "weight on context 0.15, not 0.5": {"train.context_weight": (0.5, 0.15)},
    "more holes of several lines": {"examples.mix": ({}, {"lines": 0.6, "siblings": 0.4})},
    "lead of 12 lines, not 6": {"prompt.lead_lines": (6, 12)},
    "prefix 704 and suffix 128, not 512 and 320": {
        "prompt.prefix_tokens": (512, 704),
        "prompt.suffix_tokens": (320, 128),
    },
    "no retrieval": {"prompt.retrieved_tokens": (256, 0)},
    "opening markers start at the average token": {"markers": (prepare_base, with_average_markers)},
}
CLOSE = {
    "rate 4e-4, not 1e-3": {"train.learning_rate": (1e-3, 4e-4)},
    "twice the tokens": {"budget": (0.75, 1.5)},
    "weight on context 1, not 0.5": {"train.context_weight": (0.5, 1.0)},
    "the whole prefix as the lead, not 6 lines": {"prompt.whole_lead": (False, True)},
    "rank 32, not 16": WIDE["rank 32, not 16"],
    "Muon, not AdamW": WIDE["Muon, not AdamW"],
    "another seed": {"seed": (0, 1)},
}
# For a --base with FIM training.
NATIVE = {
    "rate 6e-4, not 2e-4": {"train.learning_rate": (2e-4, 6e-4)},
    "weight on context 1, not 0": {"train.context_weight": (0.0, 1.0)},
    "twice the tokens": CLOSE["twice the tokens"],
}
ROUNDS = {
    "wide": (WIDE, [1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 0]),
    "close": (CLOSE, [1, 1, 1, 0, 1, 0, 0]),
    "native": (NATIVE, [1, 1, 0]),
}
PASSAGE_LINES = 5


def design(name: str) -> np.ndarray:
    """[runs, settings]: the level of each."""
    first = ROUNDS[name][1]
    return np.array([*(np.roll(first, shift) for shift in range(len(first))), [0] * len(first)])


def trial(arguments: argparse.Namespace, job: tuple[Path, int]) -> dict:
    """Train, and give each validation line's loss, and that of the passage which it ends."""
    repository, number = job
    kept = arguments.out / f"{arguments.round}-{repository.resolve().name}-{number}.json"
    if kept.exists():
        return json.loads(kept.read_text())
    torch.set_num_threads(1)
    levels = zip(ROUNDS[arguments.round][0].values(), design(arguments.round)[number], strict=True)
    chosen = START | {key: pair[level] for factor, level in levels for key, pair in factor.items()}
    chosen["examples.mix"] = ExampleSettings().mix | chosen["examples.mix"]
    fixed = {"base": arguments.base, "device": "cpu", "train.validations": 1}
    fixed["train.tokens"], markers = int(arguments.tokens * chosen.pop("budget")), chosen.pop("markers")
    settings = read_settings(Settings, None, fixed | chosen)
    with mock.patch("repotune.finetune.backends.local.prepare_base", markers), trained([repository], settings) as run:
        merge_run(run)
        eval_set, device = (
            open_eval_set(load_corpus(run.corpus), settings.model_copy(update={"seed": 0})),
            torch.device("cpu"),
        )
        completer = make_completer(load_model(run.model, device, "auto"), run.plan.layout, eval_set.codebase)
        result = {"seconds": run.training.seconds, "line": [], "passage": []}
        for hole in (drawn for drawn in chain(*eval_set.draw("validation", arguments.lines)) if drawn.kind == HEADLINE):
            start = line_start(hole.text, hole.start)
            for score, above in (("line", 0), ("passage", PASSAGE_LINES - 1)):
                for _ in range(above):
                    start = line_start(hole.text, max(0, start - 1))
                whole = replace(hole, start=start)
                tokens = len(completer.engine.tokenizer.encode(whole.middle))
                result[score].append((completer.engine.nll(completer.prompt(whole), whole.middle), tokens))
    storage.write_text(kept, json.dumps(result))
    return result


def show(name: str, repository: Path, results: list[dict]) -> None:
    """Intervals are over lines. They leave out the luck of the seed."""
    contrasts, seconds = (2 * design(name).T - 1) * 2 / len(results), np.log([result["seconds"] for result in results])
    scores = {score: np.array([result[score] for result in results]) for score in ("line", "passage")}
    losses = {score: pairs[..., 0] / pairs[..., 1].mean() for score, pairs in scores.items()}
    print(f"\n{repository.resolve().name}:", *(f"{score} {loss.mean():.3f}" for score, loss in losses.items()))
    for factor, contrast in zip(ROUNDS[name][0], contrasts, strict=True):
        cells = []
        for loss in losses.values():
            change = bootstrap(contrast @ loss, list(map(str, range(loss.shape[1]))))
            cells.append(f"{change.difference:+.3f} ({change.low:+.3f} to {change.high:+.3f})")
        print(f"  {factor:44}", *cells, f"time {np.expm1(contrast @ seconds):+.0%}", sep="  ")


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
    runs = range(len(design(arguments.round)))
    with multiprocessing.get_context("spawn").Pool(arguments.workers, maxtasksperchild=1) as pool:
        jobs = [(repository, number) for repository in arguments.repositories for number in runs]
        results = pool.imap(partial(trial, arguments), jobs)
        for repository in arguments.repositories:
            show(arguments.round, repository, [next(results) for _ in runs])


if __name__ == "__main__":
    main()
