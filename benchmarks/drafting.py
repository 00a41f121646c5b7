"""The draft head on held-out files: how often it is right, whether serving agrees with training, and its speed.

The passages are blocks of the test files with their first lines cut out, where the model writes several lines.

repotune draft dump runs/smolagents && repotune draft train runs/smolagents
python benchmarks/drafting.py runs/smolagents
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
import replay
import torch

from repotune.app.loading import open_model
from repotune.core.config.sections import DraftSettings
from repotune.core.config.settings import Settings
from repotune.core.engine.completer import Completer
from repotune.core.engine.drafting import Drafter, DraftPlanner, DraftRequest, DraftToken
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.model.folders import model_fingerprint
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.features.draft.batches import Batch
from repotune.features.draft.collecting import read_passages
from repotune.features.draft.drafter import HeadDrafter
from repotune.features.draft.head import CONTEXT, Head
from repotune.features.draft.network import HeadNetwork
from repotune.features.draft.passages import Passage, from_repository
from repotune.features.draft.task import HeadTask
from repotune.features.draft.triples import Triples

FEWEST_TOKENS = 16
CPU = torch.device("cpu")


class Recording:
    """Notes a drafter's first guess at each step."""

    def __init__(self, drafter: Drafter) -> None:
        self.drafter, self.reads_states, self.firsts = drafter, True, {}
        self.longest = drafter.longest

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        draft_tokens = self.drafter.draft(request)
        if request.states:  # the first token has no state before it, so it is no position of the head's
            self.firsts[len(request.states)] = draft_tokens[0].token if draft_tokens else None
        return draft_tokens


class NeverFeeding(DraftPlanner):
    """Makes every position a step."""

    def cut(self, draft_tokens: list[DraftToken], fed: int) -> list[DraftToken]:
        return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--head", type=Path, help="RUN/draft by default")
    parser.add_argument("--passages", type=int, default=30)
    parser.add_argument("--split", default="test", help="validation, for tuning")
    arguments = parser.parse_args()
    opened = open_model(arguments.run, Settings(device="cpu", draft={"use": "never"}))
    head = Head.load(arguments.head or arguments.run / "draft", model_fingerprint(arguments.run / "model"))
    model, builder, context = opened.completer.engine.model, opened.completer.builder, opened.completer.engine.context
    alone, both = HeadDrafter(head, model, CPU), HeadDrafter(head, model, CPU, opened.lookup)
    drafters = {"plain": None, "lookup": opened.lookup, "head": alone, "both": both}
    timed = {name: Completer(Engine(model, drafter, context), builder) for name, drafter in drafters.items()}
    watched = {name: Engine(model, Recording(drafters[name]), context) for name in ("lookup", "head", "both")}
    for engine in watched.values():
        engine._planner = NeverFeeding()
    watched["head, at the steps that serving takes"] = Engine(model, Recording(alone), context)
    for engine in (*watched.values(), *(system.engine for system in timed.values())):
        engine.caches = opened.completer.engine.caches  # so that each prompt is read once
    task = HeadTask(HeadNetwork.of(head, model.embeddings, model.output_rows), torch.float32, 1)

    seconds, depths, hits, offline, count = Counter(), (Counter(), Counter()), {name: [] for name in watched}, {}, 0
    for hole in map(replay.cut_out, replay.held_out_lines(arguments.run, arguments.split)):
        plain = timed["plain"].complete(hole.prefix, hole.suffix, hole.path)
        if "\n" not in plain.text or (tokens := plain.usage.written_tokens) < FEWEST_TOKENS:
            continue
        for name in np.roll([*timed], count):  # the order turns, since the machine's speed drifts
            timed[name]._recent.clear()
            started = time.perf_counter()
            completion = timed[name].complete(hole.prefix, hole.suffix, hole.path)
            seconds[name] += time.perf_counter() - started
            assert completion.text == plain.text
            if name == "both":
                depths[0].update(completion.usage.right_at), depths[1].update(completion.usage.checked_at)
        seconds["tokens"] += tokens

        prompt = timed["plain"].prompt(hole)
        for name, engine in watched.items():
            engine.drafter.firsts.clear()
            written = engine.generate(Request(prompt, min(tokens, CONTEXT), path=hole.path)).tokens
            places = [place for place in engine.drafter.firsts if place < len(written)]
            hits[name] += [engine.drafter.firsts[place] == written[place] for place in places]
            offline.setdefault(name, []).append(places)
        passage = Passage(prompt.ids, tuple(written))
        trained = task.hits(Batch.of([[read_again(opened.completer.engine, passage)]], 1))[0, 0]
        for places in offline.values():
            places[-1] = [bool(trained[place - 1]) for place in places[-1]]
        if (count := count + 1) == arguments.passages:
            break

    print(f"first draft, head, on the files' own text: {on_true_text(arguments, opened.completer, task):.1%}")
    print(f"{count} passages of {seconds['tokens'] / count:.0f} tokens")
    for name, own in hits.items():
        beside = f"; offline {np.concatenate(offline[name]).mean():.1%}" if name.startswith("head") else ""
        print(f"first draft, {name}: {np.mean(own):.1%} of {len(own)} positions{beside}")
    by_depth = (f"{depths[0][depth] / asked:.0%} of {asked}" for depth, asked in sorted(depths[1].items())[:6])
    print(f"both, by depth while serving: {', '.join(by_depth)}")
    print(", ".join(f"{name} {seconds['tokens'] / seconds[name]:.0f} tokens/s" for name in timed))
    print(f"both: {seconds['plain'] / seconds['both']:.2f}x plain, {seconds['lookup'] / seconds['both']:.2f}x lookup")


def on_true_text(arguments: argparse.Namespace, completer: Completer, task: HeadTask) -> float:
    """The source files as a dump reads them, where the benchmark above reads what the model writes."""
    documents = [
        document for document in load_corpus(Run.open(arguments.run).corpus).part(arguments.split) if document.code
    ]
    passages = from_repository(
        documents, completer.builder, DraftSettings(max_docs=60, max_positions_per_doc=CONTEXT), 0
    )
    batch = Batch.of([[read_again(completer.engine, passage)] for passage in passages], 1)
    return task.acceptance([batch])[0]


def read_again(engine: Engine, passage: Passage) -> Triples:
    """The triples that a dump would store for this text."""
    [triples] = read_passages(engine.model, [passage], engine.context, 1)
    return triples


if __name__ == "__main__":
    main()
