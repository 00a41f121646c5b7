"""The draft head on held-out files: how often it is right, whether serving agrees with training, and its speed.

The passages are blocks of the test files with their first lines cut out, where the model writes several lines. The
model is the one that the run serves, as for `draft dump`. RUN/generations/1 names the tuned one.

repotune draft dump runs/smolagents && repotune draft train runs/smolagents
python benchmarks/drafting.py runs/smolagents
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import replay
import torch

from repotune.app.serving.loading import load, open_serving
from repotune.core.config.sections import DraftSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.replay import held_out_files
from repotune.core.engine.completer import Completer, Completion
from repotune.core.engine.drafting import Drafter, DraftPlanner, DraftRequest, DraftToken
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.states import StateDrafter
from repotune.core.model.decoders.states import with_states
from repotune.core.model.folders import model_fingerprint
from repotune.core.runs.run import DRAFT
from repotune.core.runs.snapshot import load_corpus
from repotune.features.draft.batches import Batch
from repotune.features.draft.collecting import read_passages
from repotune.features.draft.drafter import HeadDrafter
from repotune.features.draft.head import CONTEXT, Head
from repotune.features.draft.network import HeadNetwork
from repotune.features.draft.passages import Passage, from_repository
from repotune.features.draft.task import HeadTask

FEWEST_TOKENS = 16
SHOWN_DEPTHS = 6
TRUE_TEXT_PASSAGES = 60
CPU = torch.device("cpu")


class RecordingDrafter:
    """A drafter that notes another's first guess at each step."""

    def __init__(self, drafter: Drafter) -> None:
        self._drafter = drafter
        self.longest = drafter.longest
        self.first_guesses: dict[int, int | None] = {}  # by position in the answer

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        return self._drafter.draft(request)

    def draft_from_states(self, request: DraftRequest, states: Sequence[np.ndarray]) -> list[DraftToken]:
        if isinstance(self._drafter, StateDrafter):
            draft = self._drafter.draft_from_states(request, states)
        else:
            draft = self._drafter.draft(request)
        if states:  # the first token has no state before it, so it is no position of the head's
            self.first_guesses[len(states)] = draft[0].token if draft else None
        return draft


class NeverFeeding(DraftPlanner):
    """A planner that feeds no guess, so that every position is a step."""

    def cut(self, draft_tokens: list[DraftToken], fed: int) -> list[DraftToken]:
        return []


def engine_beside(engine: Engine, drafter: Drafter | None) -> Engine:
    """Return an engine with another drafter and the same caches, so that each prompt is read once."""
    other = Engine(engine.model, drafter, engine.context)
    other.caches = engine.caches
    return other


def as_dumped(engine: Engine, passages: list[Passage]) -> Batch:
    """Return the triples that a dump would store for these passages, one in each row."""
    rows = [[triples] for triples in read_passages(engine.model, passages, engine.context, 1)]
    return Batch.of(rows, 1)


class Race:
    """The time that each drafter takes to write the same passages."""

    def __init__(self, plain: Completer, drafters: dict[str, Drafter | None]) -> None:
        self._builder = plain.builder
        self._engines = {name: engine_beside(plain.engine, drafter) for name, drafter in drafters.items()}
        self._seconds = dict.fromkeys(drafters, 0.0)
        self._num_passages = 0
        self._num_tokens = 0
        self._checked_at: Counter[int] = Counter()
        self._right_at: Counter[int] = Counter()

    def add(self, cursor: Hole, expected: Completion) -> None:
        for name in np.roll(list(self._engines), self._num_passages):  # the order turns, since a machine's speed drifts
            completer = Completer(self._engines[name], self._builder)  # a new one remembers no suggestion
            started = time.perf_counter()
            completion = completer.complete(cursor.prefix, cursor.suffix, cursor.path)
            self._seconds[name] += time.perf_counter() - started
            assert completion.text == expected.text
            if name == "both":
                self._checked_at.update(completion.usage.checked_at)
                self._right_at.update(completion.usage.right_at)
        self._num_passages += 1
        self._num_tokens += expected.usage.written_tokens

    def show(self) -> None:
        seconds = self._seconds
        print(f"{self._num_passages} passages of {self._num_tokens / self._num_passages:.0f} tokens")
        by_depth = []
        for depth, num_checked in sorted(self._checked_at.items())[:SHOWN_DEPTHS]:
            by_depth.append(f"{self._right_at[depth] / num_checked:.0%} of {num_checked}")
        print(f"both, by depth while serving: {', '.join(by_depth)}")
        print(", ".join(f"{name} {self._num_tokens / seconds[name]:.0f} tokens/s" for name in seconds))
        over_plain = seconds["plain"] / seconds["both"]
        over_lookup = seconds["lookup"] / seconds["both"]
        print(f"both: {over_plain:.2f}x plain, {over_lookup:.2f}x lookup")


class FirstGuesses:
    """How often a drafter's first guess is right. With a `task`, the head is also asked as it is in training."""

    def __init__(self, plain: Completer, drafter: Drafter, task: HeadTask | None, at_every_position: bool) -> None:
        self._plain = plain
        self._task = task
        self._recorder = RecordingDrafter(drafter)
        self._engine = engine_beside(plain.engine, self._recorder)
        if at_every_position:
            self._engine._planner = NeverFeeding()
        self._hits: list[bool] = []
        self._offline_hits: list[bool] = []

    def add(self, cursor: Hole, num_tokens: int) -> None:
        guesses = self._recorder.first_guesses
        guesses.clear()
        prompt = self._plain.prompt(cursor)
        request = Request(prompt, min(num_tokens, CONTEXT), path=cursor.path, index=self._plain.builder.snapshot())
        written = self._engine.generate(request).tokens
        positions = [position for position in guesses if position < len(written)]
        self._hits += [guesses[position] == written[position] for position in positions]
        if self._task:
            offline = self._task.hits(as_dumped(self._engine, [Passage(prompt.ids, tuple(written))]))[0, 0]
            self._offline_hits += [bool(offline[position - 1]) for position in positions]

    def describe(self) -> str:
        served = f"{np.mean(self._hits):.1%} of {len(self._hits)} positions"
        if self._task is None:
            return served
        return f"{served}; offline {np.mean(self._offline_hits):.1%}"


def long_answers(plain: Completer, lines: list[Hole], count: int) -> Iterator[tuple[Hole, Completion]]:
    """Yield up to `count` cursors at which the model writes several lines, each with its answer."""
    num_found = 0
    for cursor in map(replay.before_typing, lines):
        completion = plain.complete(cursor.prefix, cursor.suffix, cursor.path)
        if "\n" in completion.text and completion.usage.written_tokens >= FEWEST_TOKENS:
            yield cursor, completion
            num_found += 1
        if num_found == count:
            return
    if not num_found:
        raise SystemExit("The model writes no answer of several lines in these files.")


def acceptance_on_true_text(documents: list[Document], plain: Completer, task: HeadTask) -> float:
    """Score the head on the source files as a dump reads them, and not on what the model writes."""
    code = [document for document in documents if document.code]
    settings = DraftSettings(max_docs=TRUE_TEXT_PASSAGES, max_positions_per_doc=CONTEXT)
    passages = list(from_repository(code, plain.builder, settings, 0))
    return task.acceptance([as_dumped(plain.engine, passages)])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--head", type=Path, help="RUN/draft by default")
    parser.add_argument("--passages", type=int, default=30)
    parser.add_argument("--split", choices=("test", "validation"), default="test", help="validation is for tuning")
    arguments = parser.parse_args()
    serving = open_serving(arguments.run)
    if serving is None:
        raise SystemExit(f"{arguments.run} is not a run folder.")
    opened = load(arguments.run, serving, Settings(device="cpu", draft=DraftSettings(use="never"))).completer
    plain = Completer(engine_beside(opened.engine, None), opened.builder)
    model = plain.engine.model
    head = Head.load(arguments.head or serving.run.folder / DRAFT, model_fingerprint(serving.weights()))
    task = HeadTask(HeadNetwork.of(head, model.embeddings, with_states(model.decoder).output_rows), torch.float32, 1)

    lookup = LookupDrafter()
    head_alone = HeadDrafter(head, model, CPU)
    both = HeadDrafter(head, model, CPU, lookup)
    race = Race(plain, {"plain": None, "lookup": lookup, "head": head_alone, "both": both})
    watched = {
        "lookup": FirstGuesses(plain, lookup, None, at_every_position=True),
        "head": FirstGuesses(plain, head_alone, task, at_every_position=True),
        "both": FirstGuesses(plain, both, None, at_every_position=True),
        "head, at the steps that serving takes": FirstGuesses(plain, head_alone, task, at_every_position=False),
    }
    lines = replay.held_out_lines(serving.generation, arguments.split)
    for cursor, completion in long_answers(plain, lines, arguments.passages):
        race.add(cursor, completion)
        for guesses in watched.values():
            guesses.add(cursor, completion.usage.written_tokens)

    documents = held_out_files(load_corpus(serving.generation.corpus), arguments.split)
    print(f"first draft, head, on the files' own text: {acceptance_on_true_text(documents, plain, task):.1%}")
    for name, guesses in watched.items():
        print(f"first draft, {name}: {guesses.describe()}")
    race.show()


if __name__ == "__main__":
    main()
