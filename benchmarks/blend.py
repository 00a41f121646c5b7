"""Train the blend's network on stored passes, and say what it gains on files that it was not trained on.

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
from headline import fit_of, validation_set
from torch.nn import functional

from repotune.core.config.sections import Runtime
from repotune.core.corpus.document import Hole
from repotune.core.engine import blend
from repotune.core.engine.blend import Blend, Candidates
from repotune.core.engine.completer import Completer
from repotune.core.engine.processors import TokenHealing
from repotune.core.prompt.builder import Prompt
from repotune.core.runs.generation import RunGeneration
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import headline_holes, whole_line
from repotune.evaluate.passes import LinePass
from repotune.evaluate.systems import LocalSystems

KEPT_PASSES = Path("runs/passes")
HIDDEN_SIZE = 32
EPOCHS = 12
BATCH_SIZE = 256
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
MAX_CANDIDATES = 11
PADDING_LOG = -1e4
IS_ALL_OTHER_TOKENS = 2  # the position of that feature
WITHIN_A_TOKEN = -1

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
    line: int
    """The number of the question's line, or `WITHIN_A_TOKEN` if a part of the token is typed."""


@dataclass(frozen=True)
class Questions:
    """Many questions, padded to one number of candidates."""

    features: torch.Tensor  # [questions, candidates, features]
    logs: torch.Tensor  # [questions, candidates]
    truth: torch.Tensor  # [questions]
    lines: np.ndarray  # [questions]

    @classmethod
    def of(cls, questions: list[Question]) -> "Questions":
        num_features = questions[0].candidates.features.shape[1]
        features = np.zeros((len(questions), MAX_CANDIDATES, num_features), np.float32)
        logs = np.full((len(questions), MAX_CANDIDATES), PADDING_LOG, np.float32)
        for number, question in enumerate(questions):
            candidates = question.candidates
            features[number, : len(candidates.logs)] = candidates.features
            logs[number, : len(candidates.logs)] = candidates.logs
        truth = torch.tensor([question.truth for question in questions])
        lines = np.array([question.line for question in questions])
        return cls(torch.from_numpy(features), torch.from_numpy(logs), truth, lines)


def make_passes(completer: Completer, eval_set: EvalSet) -> Iterator[StoredPass]:
    for number, cluster in enumerate(eval_set.clusters):
        for line in map(whole_line, headline_holes(cluster)):
            if number % 3 == 0:
                line = replace(line, text=line.text[: line.end] + "\n")
            line_pass = LinePass.over(completer, line)
            logits = line_pass.logits - line_pass.logits.max(1, keepdims=True)
            yield StoredPass(line, line_pass.prompt, line_pass.tokens, logits.astype(np.float16))


def questions_in(completer: Completer, stored: StoredPass, line: int, random: Random) -> Iterator[Question]:
    """Yield each token once from its start, and once with some of it typed, as healing asks for it."""
    engine = completer.engine
    counter = completer.window(stored.hole).counter
    if counter is None:
        raise SystemExit("The run has no blend. Name one that was fitted with the default `prompt.blend`.")

    def question(place: int, typed: bytes, line: int) -> Question:
        ids = (*stored.prompt.ids, *stored.tokens[:place])
        healing = TokenHealing(engine.tokenizer, Prompt(ids, typed))
        logits = healing(stored.logits[place].astype(np.float32), ids)
        logs = torch.from_numpy(logits).log_softmax(0).numpy()
        candidates = Blend(counter, engine.tokenizer, engine.endings, healing).candidates(logs, ids)
        true_token = stored.tokens[place] if place < len(stored.tokens) else candidates.line_end
        if true_token is not None and true_token not in candidates.tokens:
            true_token = int(engine.endings.stems[true_token])
        # A token that is no candidate counts as the last one, which is all other tokens.
        truth = [*candidates.tokens.tolist(), true_token].index(true_token)
        return Question(candidates, truth, line)

    pending = stored.prompt.typed  # the text that healing has taken back, and that is not written again yet
    for place, token in enumerate(stored.tokens):
        piece = engine.tokenizer.to_bytes([token])
        yield question(place, pending, line)
        yield question(place, piece[: random.randint(1, len(piece))], WITHIN_A_TOKEN)
        pending = pending[len(piece) :]
    yield question(len(stored.tokens), b"", line)


def questions_of(generation: RunGeneration, num_lines: int) -> Questions:
    eval_set = validation_set(generation, num_lines)
    completer = LocalSystems.of(generation, Runtime()).completer("base", eval_set.codebase)
    file = KEPT_PASSES / f"{generation.run_name}-{num_lines}.pickle"
    if not file.exists():
        passes = list(make_passes(completer, eval_set))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(passes))

    random = Random(0)
    questions: list[Question] = []
    for line, stored in enumerate(pickle.loads(file.read_bytes())):
        questions += questions_in(completer, stored, line, random)
    return Questions.of(questions)


def train(sets: list[Questions]) -> Network:
    features = torch.cat([questions.features for questions in sets])
    logs = torch.cat([questions.logs for questions in sets])
    truth = torch.cat([questions.truth for questions in sets])
    torch.manual_seed(0)
    hidden = torch.nn.Linear(features.shape[-1], HIDDEN_SIZE)
    output = torch.nn.Linear(HIDDEN_SIZE, 1, bias=False)
    network = torch.nn.Sequential(hidden, torch.nn.ReLU(), output)
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(truth)).split(BATCH_SIZE)]
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for batch in batches:
        corrected = logs[batch] + network(features[batch])[..., 0]
        functional.cross_entropy(corrected, truth[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    weights = {"hidden_weight": hidden.weight.T, "hidden_bias": hidden.bias, "output_weight": output.weight[0]}
    return {name: weight.detach().contiguous().numpy() for name, weight in weights.items()}


def describe(questions: Questions, network: Network | None) -> str:
    """Return how often the rest of the line is exactly right, over all cursors between tokens, and the loss."""
    features = questions.features.numpy()
    logs = questions.logs.numpy()
    if network:
        logs = logs + blend.correction(features, network)
    is_token = features[..., IS_ALL_OTHER_TOKENS] == 0
    is_right = np.where(is_token, logs, -np.inf).argmax(1) == questions.truth.numpy()

    exact_by_line = []
    for line in np.unique(questions.lines[questions.lines != WITHIN_A_TOKEN]):
        backwards = is_right[questions.lines == line][::-1]
        rest_is_right = np.logical_and.accumulate(backwards)[1:]  # no cursor stands at the line's end
        exact_by_line.append(rest_is_right.mean())
    loss = functional.cross_entropy(torch.from_numpy(logs), questions.truth)
    return f"{np.mean(exact_by_line):.1%}, loss {loss:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--lines", type=int, default=420, help="of each repository")
    parser.add_argument("--write", action="store_true", help="replace the network that the package ships")
    arguments = parser.parse_args()
    sets = {run: questions_of(fit_of(run), arguments.lines) for run in arguments.runs}
    for run, questions in sets.items():
        others = [other for other in sets.values() if other is not questions]
        if others:
            print(f"{run}: {describe(questions, None)}; with the others' network {describe(questions, train(others))}")
    if arguments.write:
        np.savez(Path(blend.__file__).with_name("blend.npz"), allow_pickle=False, **train(list(sets.values())))


if __name__ == "__main__":
    main()
