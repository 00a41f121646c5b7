"""The engine against llama.cpp and transformers: generation, cold prefill, int8 agreement and start-up.

llama.cpp is timed by its own clock, so HTTP does not count against it.

python benchmarks/engine.py runs/smolagents --llama-server path/to/llama-server
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import replay
import torch

import repotune
from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer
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
    passages = choose_passages(repotune.load(arguments.run, device="cpu").completer, lines)
    generation(arguments, arguments.run, passages)
    agreement(arguments.run, [ids for _, ids, _ in passages])
    with tempfile.TemporaryDirectory() as scratch:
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


def generation(arguments: argparse.Namespace, run: Path, passages: list[Passage]) -> None:
    """Each side reads a prompt, which is the cold prefill, and then writes."""
    read, written = sum(len(ids) for _, ids, _ in passages), sum(tokens for *_, tokens in passages)
    writing, reading = {}, {}
    for name, dtype, drafts in (
        ("ours", "auto", True),
        ("ours, no drafts", "auto", False),
        ("ours, torch", "float32", True),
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


def stock_rate(run: Path, passages: list[Passage]) -> float:
    model = load_pretrained(run / "model", choose_dtype(torch.device("cpu")))

    def seconds(ids: tuple[int, ...], tokens: int) -> float:
        begun = time.perf_counter()
        model.generate(torch.tensor([ids]), min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False)
        return time.perf_counter() - begun

    seconds(passages[0][1], 4)
    taken = sum(seconds(ids, tokens + 1) - seconds(ids, 1) for _, ids, tokens in passages)
    return sum(tokens for *_, tokens in passages) / taken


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
