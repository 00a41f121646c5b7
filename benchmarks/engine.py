"""The engine against llama.cpp and transformers: generation, cold prefill, typing, int8 agreement and start-up.

llama.cpp is timed by its own clock, so HTTP does not count against it.

python benchmarks/engine.py runs/smolagents --llama-server path/to/llama-server
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import replay
import torch

import repotune
from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.generation import Request
from repotune.core.model.device import choose_dtype
from repotune.core.model.pretrained import load_pretrained
from repotune.core.prompt.builder import Prompt
from repotune.evaluate.drift import top_tokens

PASSAGES, FEWEST_TOKENS = 6, 24

Passage = tuple[Hole, tuple[int, ...], int]


def main() -> None:
    arguments = replay.parser(__doc__).parse_args()
    lines = replay.held_out_lines(arguments.run)
    with tempfile.TemporaryDirectory() as scratch:
        runs = {order: replay.relaid(arguments.run, order, scratch) for order in replay.ORDERS}
        completer = repotune.load(runs["suffix_first"], device="cpu").completer
        passages = choose_passages(completer, lines)
        best = generation(arguments, runs["suffix_first"], passages)
        for order, run in runs.items():
            typing(arguments, order, run, lines[: arguments.lines], {"none", best})
        agreement(runs["suffix_first"], [ids for _, ids, _ in passages])
        start_up(arguments.run, lines[0], Path(scratch))


def choose_passages(completer: Completer, lines: list[Hole]) -> list[Passage]:
    """Blocks with their first eight lines cut out, where our stop rule lets the model write several lines."""
    passages = []
    for hole in map(replay.cut_out, lines):
        completion = completer.complete(hole.prefix, hole.suffix, hole.path)
        if "\n" in completion.text and completion.usage.written_tokens >= FEWEST_TOKENS:
            passages.append((hole, completer.prompt(hole).ids, completion.usage.written_tokens))
        if len(passages) == PASSAGES:
            break
    return passages


def generation(arguments: argparse.Namespace, run: Path, passages: list[Passage]) -> str:
    """Each side reads a prompt, which is the cold prefill, and then writes. Returns the peer's best setting."""
    read, written = sum(len(ids) for _, ids, _ in passages), sum(tokens for *_, tokens in passages)
    writing, reading = {}, {}
    for name, dtype, drafts in (
        ("ours", "auto", True),
        ("ours, no drafts", "auto", False),
        ("ours, torch", "bfloat16", True),
    ):
        completer = repotune.load(run, device="cpu", dtype=dtype).completer
        completer.engine.drafter = completer.engine.drafter if drafts else None
        completer.complete("import os\n", "")
        reading[name] = seconds = tokens = 0.0
        for hole, ids, _ in passages:
            completer.forget()
            reading[name] += completer.engine.generate(Request(Prompt(ids), 0)).usage.prompt_seconds
            begun = time.perf_counter()
            tokens += completer.complete(hole.prefix, hole.suffix, hole.path).usage.written_tokens
            seconds += time.perf_counter() - begun
        writing[name] = tokens / seconds
    for name, flags in replay.SPECULATION.items():
        with replay.peer(arguments, flags) as ask:
            reading[name] = seconds = 0.0
            for _, ids, tokens in passages:
                reading[name] += ask(ids, 1)[0]
                seconds += ask(ids, tokens)[0]
        writing[name] = written / seconds
    writing["transformers"] = stock_rate(run, passages[:3])

    print(
        f"{len(passages)} passages: {read // len(passages)} tokens read and {written // len(passages)} written in each"
    )
    for name, rate in writing.items():
        prefill = f", reads {read / reading[name]:.0f}" if name in reading else ""
        print(f"  {name}: writes {rate:.1f} tokens/s{prefill}")
    best = max(replay.SPECULATION, key=writing.__getitem__)
    print(f"generation: {writing['ours'] / writing[best]:.2f}x llama.cpp ({best})")
    print(f"generation: {writing['ours'] / writing['transformers']:.1f}x transformers")
    print(f"cold prefill: {min(map(reading.__getitem__, replay.SPECULATION)) / reading['ours']:.2f}x", flush=True)
    return best


def stock_rate(run: Path, passages: list[Passage]) -> float:
    model = load_pretrained(run / "model", choose_dtype(torch.device("cpu")))

    def seconds(ids: tuple[int, ...], tokens: int) -> float:
        begun = time.perf_counter()
        model.generate(torch.tensor([ids]), min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False)
        return time.perf_counter() - begun

    seconds(passages[0][1], 4)
    taken = sum(seconds(ids, tokens + 1) - seconds(ids, 1) for _, ids, tokens in passages)
    return sum(tokens for *_, tokens in passages) / taken


def typing(arguments: argparse.Namespace, order: str, run: Path, lines: list[Hole], settings: set[str]) -> None:
    completer = repotune.load(run, device="cpu").completer
    completer.complete("import os\n", "")
    keys = replay.type_lines(
        lines, lambda key: completer.complete(key.prefix, key.suffix, key.path, Options()).usage.written_tokens
    )
    prompts, theirs = replay.peer_prompts(completer.builder, keys), {}
    for name in sorted(settings):
        with replay.peer(arguments, replay.SPECULATION[name]) as ask:
            theirs[name] = [ask(ids, key.tokens)[0] for ids, key in zip(prompts, keys, strict=True)]
    replay.compare(f"typing, {order}, {np.mean([len(ids) for ids in prompts]):.0f} tokens of context", keys, theirs)


def agreement(run: Path, prompts: list[tuple[int, ...]]) -> None:
    exact, quantized = (
        top_tokens(repotune.load(run, device="cpu", dtype=dtype).completer.engine, prompts, last=700)
        for dtype in ("float32", "int8")
    )
    print(f"int8 picks float32's top token at {(exact == quantized).mean():.1%} of {len(exact)} positions")


def start_up(run: Path, line: Hole, scratch: Path) -> None:
    file = scratch / Path(line.path).name
    file.write_text(line.prefix + line.suffix, encoding="utf-8")
    *above, last = line.prefix.split("\n")
    command = [sys.executable, "-m", "repotune", "complete", run, f"{file}:{len(above) + 1}:{len(last) + 1}"]
    begun = time.perf_counter()
    subprocess.run([*command, "--max-tokens", "1", "--device", "cpu"], check=True, capture_output=True)
    print(f"from a new process to its first token and exit: {time.perf_counter() - begun:.1f} s")


if __name__ == "__main__":
    main()
