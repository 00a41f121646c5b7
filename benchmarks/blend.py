"""Trains the blend's network on stored passes, and says what it gains on files that it was not trained on.

python benchmarks/blend.py runs/smolagents-342a8ea0 runs/go-sdk-bcbfe0c --write

Each run gives passes of its base over training and validation files. No test file is read. A third of the lines have
nothing below them, as in a new file. Passes are kept under runs/passes; delete those after a change to the prompt.
"""

import argparse
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np
import torch

from repotune.core.config.sections import Runtime
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.engine import blend
from repotune.core.engine.blend import Blend
from repotune.core.engine.completer import Completer
from repotune.core.engine.processors import TokenHealing
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.holes import HEADLINE, choose_holes, whole_line
from repotune.evaluate.passes import LinePass
from repotune.evaluate.systems import LocalSystems

_HIDDEN, _EPOCHS, _BATCH, _RATE, _WEIGHT_DECAY = 32, 12, 256, 3e-3, 0.05
_CANDIDATES = 11


@dataclass(frozen=True)
class Choices:
    """Padded to one number of candidates."""

    features: torch.Tensor
    logs: torch.Tensor
    truth: torch.Tensor
    lines: np.ndarray
    """The line that each choice is from, or -1 for one that starts within a token."""


def stored_passes(completer: Completer, corpus: Corpus, lines: int, kept: Path) -> list[tuple]:
    if not kept.exists():
        documents = [document for document in corpus.documents if document.split != "test" and document.code]
        passes = []
        for number, cluster in enumerate(choose_holes(documents, Languages(), lines, seed=7)):
            for hole in (whole_line(hole) for hole in cluster if hole.kind == HEADLINE):
                asked = hole if number % 3 else replace(hole, text=hole.text[: hole.end] + "\n")
                made = LinePass.over(completer, asked)
                logits = (made.logits - made.logits.max(1, keepdims=True)).astype(np.float16)
                passes.append((asked, made.prompt, made.tokens, logits))
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(passes))
    return pickle.loads(kept.read_bytes())


def choices_in(completer: Completer, passes: list[tuple]) -> Iterator[tuple]:
    """Each token once from its start, and once with some of it typed, as healing asks for it."""
    engine, random = completer.engine, Random(0)
    for number, (hole, prompt, tokens, logits) in enumerate(passes):
        counter, owed = completer.builder.window(hole).counter, prompt.typed
        for place, row in enumerate(logits.astype(np.float32)):
            piece, ids = engine.tokenizer.to_bytes(tokens[place : place + 1]), (*prompt.ids, *tokens[:place])
            starts = [(owed, number), (piece[: random.randint(1, len(piece))], -1)] if piece else [(b"", number)]
            for typed, line in starts:
                healing = TokenHealing(engine.tokenizer, Prompt(ids, typed))
                logs = torch.from_numpy(healing(row, ids)).log_softmax(0).numpy()
                found = Blend(counter, engine.tokenizer, engine.endings, healing).candidates(logs, ids)
                true = tokens[place] if piece else found.line_end
                yield found, [*found.tokens.tolist(), true].index(true), line
            owed = owed[len(piece) :]


def stacked(found: list[tuple]) -> Choices:
    features = np.zeros((len(found), _CANDIDATES, found[0][0].features.shape[1]), np.float32)
    logs = np.full((len(found), _CANDIDATES), -1e4, np.float32)
    for number, (candidates, *_) in enumerate(found):
        features[number, : len(candidates.logs)] = candidates.features
        logs[number, : len(candidates.logs)] = candidates.logs
    truth, lines = (np.array(column) for column in [*zip(*found, strict=True)][1:])
    return Choices(torch.from_numpy(features), torch.from_numpy(logs), torch.from_numpy(truth), lines)


def train(sets: list[Choices]) -> dict[str, np.ndarray]:
    features, logs, truth = (torch.cat([vars(own)[name] for own in sets]) for name in ("features", "logs", "truth"))
    torch.manual_seed(0)
    hidden, output = torch.nn.Linear(features.shape[-1], _HIDDEN), torch.nn.Linear(_HIDDEN, 1, bias=False)
    network = torch.nn.Sequential(hidden, torch.nn.ReLU(), output)
    optimizer = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_WEIGHT_DECAY)
    batches = [batch for _ in range(_EPOCHS) for batch in torch.randperm(len(truth)).split(_BATCH)]
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for batch in batches:
        torch.nn.functional.cross_entropy(logs[batch] + network(features[batch])[..., 0], truth[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    weights = {"hidden_weight": hidden.weight.T, "hidden_bias": hidden.bias, "output_weight": output.weight[0]}
    return {name: weight.detach().contiguous().numpy() for name, weight in weights.items()}


def scores(choices: Choices, network: dict[str, np.ndarray] | None) -> str:
    """The rest of the line exactly right, over all cursors between tokens, and the loss."""
    logs, rest = choices.logs.numpy(), choices.features[..., 2].numpy() > 0
    logs = logs + blend.correction(choices.features.numpy(), network) if network else logs
    right = np.where(rest, -np.inf, logs).argmax(1) == choices.truth.numpy()
    lines = (right[choices.lines == line][::-1] for line in np.unique(choices.lines[choices.lines >= 0]))
    exact = np.mean([np.logical_and.accumulate(line)[1:].mean() for line in lines])
    return f"{exact:.1%}, loss {torch.nn.functional.cross_entropy(torch.from_numpy(logs), choices.truth):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--lines", type=int, default=420, help="of each repository")
    parser.add_argument("--write", action="store_true", help="replace the network that the package ships")
    arguments = parser.parse_args()
    sets = {}
    for run in map(Run.open, arguments.runs):
        corpus = load_corpus(run.corpus)
        completer = LocalSystems.of(run, Runtime()).completer("base", Codebase(corpus.documents))
        passes = stored_passes(completer, corpus, arguments.lines, Path("runs/passes", f"{run.name}.pickle"))
        sets[run.name] = stacked(list(choices_in(completer, passes)))
    for name, choices in sets.items():
        if others := [other for other in sets.values() if other is not choices]:
            print(f"{name}: {scores(choices, None)}; with the others' network {scores(choices, train(others))}")
    if arguments.write:
        np.savez(Path(blend.__file__).with_name("blend.npz"), **train(list(sets.values())))


if __name__ == "__main__":
    main()
