"""Train the blend's network on stored passes, and say what it gains on commits that it was not trained on.

python benchmarks/blend.py smolagents go-sdk --write

All lines come from before the commits that other benchmarks report on. Passes are kept under runs/passes, at about
1.4 MB a line; delete those after a change to the prompt.
"""

import argparse
import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from random import Random

import numpy as np
import torch
from commits import add_repositories, earlier_replay, open_completer, runs_of_lines, with_reading
from common import BASE
from torch.nn import functional

from repotune.core.corpus.document import Hole
from repotune.core.engine import blend
from repotune.core.engine.blend import SURE, Blend, Candidates
from repotune.core.engine.completer import Completer
from repotune.core.engine.processors import TokenHealing
from repotune.core.engine.sampler import log_softmax
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.replayed import ReplayedCodebase
from repotune.core.prompt.reading import IN_BLOCKS
from repotune.evaluate.passes import LinePass

KEPT_PASSES = Path("runs/passes")
HIDDEN_SIZE = 128
EPOCHS = 8
DROPOUT = 0.15
BATCH_SIZE = 128
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
PADDING_LOG = -1e4
HELD_OUT_SHARE = 1 / 3  # of --lines, from other commits

Network = dict[str, np.ndarray]


@dataclass(frozen=True)
class StoredPass:
    hole: Hole
    prompt: Prompt
    tokens: list[int]
    logits: np.ndarray  # [tokens + 1, vocabulary], in float16


@dataclass(frozen=True)
class Question:
    """One token that the blend has to choose."""

    candidates: Candidates
    truth: int
    """The position of the right candidate."""


class Questions:
    """Many questions, padded to one number of candidates."""

    def __init__(self, questions: list[Question]) -> None:
        width = max(len(question.candidates.logs) for question in questions)
        features = np.zeros((len(questions), width, questions[0].candidates.features.shape[1]), np.float32)
        logs = np.full((len(questions), width), PADDING_LOG, np.float32)
        for number, question in enumerate(questions):
            candidates = question.candidates
            features[number, : len(candidates.logs)] = candidates.features
            logs[number, : len(candidates.logs)] = candidates.logs
        self.features = torch.from_numpy(features)  # [questions, candidates, features]
        self.logs = torch.from_numpy(logs)  # [questions, candidates]
        self.truth = torch.tensor([question.truth for question in questions])

    def train(self) -> Network:
        torch.manual_seed(0)
        hidden = torch.nn.Linear(self.features.shape[-1], HIDDEN_SIZE)
        output = torch.nn.Linear(HIDDEN_SIZE, 1, bias=False)
        network = torch.nn.Sequential(hidden, torch.nn.ReLU(), torch.nn.Dropout(DROPOUT), output)
        optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(self.truth)).split(BATCH_SIZE)]
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
        for batch in batches:
            corrected = self.logs[batch] + network(self.features[batch])[..., 0]
            functional.cross_entropy(corrected, self.truth[batch]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        weights = {"hidden_weight": hidden.weight.T, "hidden_bias": hidden.bias, "output_weight": output.weight[0]}
        return {name: weight.detach().contiguous().numpy() for name, weight in weights.items()}

    def describe(self, network: Network | None) -> str:
        logs = self.logs + torch.from_numpy(blend.correction(self.features.numpy(), network)) if network else self.logs
        share_right = (logs.argmax(1) == self.truth).float().mean()
        return f"{share_right:.1%} right, loss {functional.cross_entropy(logs, self.truth):.3f}"


def passes_over(completer: Completer, lines: list[Hole], file: Path) -> Iterator[StoredPass]:
    """Yield a pass over each line. The file holds one pickle after another, and only what it lacks is computed."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b") as kept:
        kept.seek(0)
        for line in lines:
            if kept.peek(1):
                yield pickle.load(kept)
                continue
            made = LinePass.over(completer, line)
            logits = made.logits - made.logits.max(1, keepdims=True)
            stored = StoredPass(line, made.prompt, made.tokens, logits.astype(np.float16))
            pickle.dump(stored, kept)
            yield stored


def questions_in(completer: Completer, stored: StoredPass, random: Random) -> Iterator[Question]:
    """Yield each doubtful token once from its start, and once with some of it typed, as healing asks for it."""
    engine = completer.engine
    counter = completer.window(stored.hole).counter
    assert counter is not None

    def questions_at(place: int, *typed_starts: bytes) -> Iterator[Question]:
        ids = (*stored.prompt.ids, *stored.tokens[:place])
        logits = stored.logits[place].astype(np.float32)
        for typed in typed_starts:
            healing = TokenHealing(engine.tokenizer, Prompt(ids, typed))
            logs = log_softmax(healing(logits, ids))
            if logs.max() > math.log(SURE):
                continue
            candidates = Blend(counter, engine.tokenizer, engine.endings, healing).candidates(logs, ids)
            true_token = stored.tokens[place] if place < len(stored.tokens) else candidates.line_end
            if true_token is not None and true_token not in candidates.tokens:
                true_token = int(engine.endings.stems[true_token])
            # A token that is no candidate counts as the last one, which is all other tokens.
            yield Question(candidates, [*candidates.tokens.tolist(), true_token].index(true_token))

    pending = stored.prompt.typed  # the text that healing has taken back, and that is not written again yet
    for place, token in enumerate(stored.tokens):
        piece = engine.tokenizer.to_bytes([token])
        yield from questions_at(place, pending, piece[: random.randint(1, len(piece))])
        pending = pending[len(piece) :]
    yield from questions_at(len(stored.tokens), b"")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_repositories(parser)
    parser.add_argument("--lines", type=int, default=1000, help="of each repository, to train on")
    parser.add_argument("--write", action="store_true", help="replace the network that the package ships")
    arguments = parser.parse_args()
    loaded = open_completer(BASE, mapped=True)
    random = Random(0)
    # The larger side of a replay is the one to train on.
    by_side: dict[str, list[Question]] = {"test": [], "validation": []}
    for repository in arguments.repositories:
        replay = earlier_replay(repository, arguments.since)
        completer = with_reading(loaded, IN_BLOCKS, ReplayedCodebase(replay))
        for side, count in (("test", arguments.lines), ("validation", int(arguments.lines * HELD_OUT_SHARE))):
            lines = list(chain(*runs_of_lines(replay, side, count)))
            for stored in passes_over(completer, lines, KEPT_PASSES / f"{repository.name}-{side}.pickle"):
                by_side[side] += questions_in(completer, stored, random)

    network = Questions(by_side["test"]).train()
    held_out = Questions(by_side["validation"])
    print(f"Doubtful tokens of other commits: {held_out.describe(None)}; blended, {held_out.describe(network)}")
    if arguments.write:
        np.savez(Path(blend.__file__).with_name("blend.npz"), allow_pickle=False, **network)


if __name__ == "__main__":
    main()
