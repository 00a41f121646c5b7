"""The engine against llama.cpp and transformers: generation, cold prefill, int8 agreement and start-up.

llama.cpp is timed by its own clock, so HTTP does not count against it.

python benchmarks/engine.py runs/smolagents --llama-server path/to/llama-server
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import replay
import torch
from headline import fit_of

import repotune
from repotune.core.config.sections import Precision
from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer
from repotune.core.engine.generation import Request
from repotune.core.model.device import choose_dtype
from repotune.core.model.pretrained import load_pretrained
from repotune.core.prompt.builder import Prompt
from repotune.core.runs.generation import RunGeneration
from repotune.evaluate.drift import top_tokens

PASSAGES = 6
TRANSFORMERS_PASSAGES = 3  # fewer, since transformers is slow
FEWEST_TOKENS = 24
COMPARED_POSITIONS = 700  # at the end of each prompt


@dataclass(frozen=True)
class Passage:
    cursor: Hole
    prompt_ids: tuple[int, ...]
    written_tokens: int


@dataclass(frozen=True)
class Speed:
    """Both are in tokens a second."""

    reading: float
    writing: float


def open_completer(generation: RunGeneration, dtype: Precision = "auto") -> Completer:
    return repotune.load(generation.folder, device="cpu", dtype=dtype).completer


def choose_passages(completer: Completer, lines: list[Hole]) -> list[Passage]:
    """Return cursors in place of a few cut-out lines, at which our stop rule lets the model write several lines."""
    passages = []
    for cursor in map(replay.before_typing, lines):
        completion = completer.complete(cursor.prefix, cursor.suffix, cursor.path)
        if "\n" in completion.text and completion.usage.written_tokens >= FEWEST_TOKENS:
            passages.append(Passage(cursor, completer.prompt(cursor).ids, completion.usage.written_tokens))
        if len(passages) == PASSAGES:
            break
    if not passages:
        raise SystemExit("The model writes no answer of several lines in the test files.")
    return passages


def count_prompt_tokens(passages: list[Passage]) -> int:
    return sum(len(passage.prompt_ids) for passage in passages)


def count_written_tokens(passages: list[Passage]) -> int:
    return sum(passage.written_tokens for passage in passages)


def our_speed(generation: RunGeneration, passages: list[Passage], dtype: Precision, use_drafts: bool) -> Speed:
    completer = open_completer(generation, dtype)
    if not use_drafts:
        completer.engine.drafter = None
    completer.complete("import os\n", "")
    reading_seconds = 0.0
    writing_seconds = 0.0
    written_tokens = 0
    for passage in passages:
        completer.forget()
        reading_seconds += completer.engine.generate(Request(Prompt(passage.prompt_ids), 0)).usage.prompt_seconds
        cursor = passage.cursor
        begun = time.perf_counter()
        written_tokens += completer.complete(cursor.prefix, cursor.suffix, cursor.path).usage.written_tokens
        writing_seconds += time.perf_counter() - begun
    return Speed(count_prompt_tokens(passages) / reading_seconds, written_tokens / writing_seconds)


def llama_speed(program: str, gguf: Path, passages: list[Passage], speculation: str) -> Speed:
    reading_seconds = 0.0
    writing_seconds = 0.0
    with replay.peer(program, gguf, speculation) as client:
        for passage in passages:
            reading_seconds += replay.ask_peer(client, passage.prompt_ids, 1).server_seconds
            writing_seconds += replay.ask_peer(client, passage.prompt_ids, passage.written_tokens).server_seconds
    return Speed(count_prompt_tokens(passages) / reading_seconds, count_written_tokens(passages) / writing_seconds)


def transformers_writing_speed(folder: Path, passages: list[Passage]) -> float:
    model = load_pretrained(folder, choose_dtype(torch.device("cpu")))

    def seconds_to_write(passage: Passage, num_tokens: int) -> float:
        ids = torch.tensor([passage.prompt_ids])
        begun = time.perf_counter()
        model.generate(ids, min_new_tokens=num_tokens, max_new_tokens=num_tokens, do_sample=False)
        return time.perf_counter() - begun

    seconds_to_write(passages[0], 4)  # a warm-up
    seconds = 0.0
    for passage in passages:  # the time to the first token is that of the prompt
        seconds += seconds_to_write(passage, passage.written_tokens + 1) - seconds_to_write(passage, 1)
    return count_written_tokens(passages) / seconds


def print_speeds(program: str, generation: RunGeneration, passages: list[Passage]) -> None:
    """Each side reads a prompt, which is the cold prefill, and then writes."""
    ours = our_speed(generation, passages, "auto", use_drafts=True)
    our_variants = {
        "ours": ours,
        "ours, no drafts": our_speed(generation, passages, "auto", use_drafts=False),
        "ours, torch": our_speed(generation, passages, "float32", use_drafts=True),
    }
    llama = {name: llama_speed(program, generation.gguf, passages, name) for name in replay.SPECULATION}
    transformers_writing = transformers_writing_speed(generation.model, passages[:TRANSFORMERS_PASSAGES])

    mean_read = count_prompt_tokens(passages) // len(passages)
    mean_written = count_written_tokens(passages) // len(passages)
    print(f"{len(passages)} passages: {mean_read} tokens read and {mean_written} written in each")
    for name, speed in (our_variants | llama).items():
        print(f"  {name}: writes {speed.writing:.1f} tokens/s, reads {speed.reading:.0f}")
    print(f"  transformers: writes {transformers_writing:.1f} tokens/s")
    best_writer = max(llama, key=lambda name: llama[name].writing)
    best_reading = max(speed.reading for speed in llama.values())
    print(f"generation: {ours.writing / llama[best_writer].writing:.2f}x llama.cpp ({best_writer})")
    print(f"generation: {ours.writing / transformers_writing:.1f}x transformers")
    print(f"cold prefill: {ours.reading / best_reading:.2f}x", flush=True)


def print_agreement(generation: RunGeneration, passages: list[Passage]) -> None:
    prompts = [passage.prompt_ids for passage in passages]
    exact = top_tokens(open_completer(generation, "float32").engine, prompts, COMPARED_POSITIONS)
    quantized = top_tokens(open_completer(generation, "int8").engine, prompts, COMPARED_POSITIONS)
    print(f"int8 picks float32's top token at {np.mean(exact == quantized):.1%} of {len(exact)} positions")


def print_start_up(generation: RunGeneration, line: Hole) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, Path(line.path).name)
        file.write_text(line.prefix + line.suffix, encoding="utf-8")
        *above, before_cursor = line.prefix.split("\n")
        place = f"{file}:{len(above) + 1}:{len(before_cursor) + 1}"
        command = [sys.executable, "-m", "repotune", "complete", str(generation.folder), place]
        begun = time.perf_counter()
        subprocess.run([*command, "--max-tokens", "1", "--device", "cpu"], check=True, capture_output=True)
        print(f"from a new process to its first token and exit: {time.perf_counter() - begun:.1f} s")


def main() -> None:
    arguments = replay.parser(__doc__).parse_args()
    generation = fit_of(arguments.run)
    lines = replay.held_out_lines(generation)
    passages = choose_passages(open_completer(generation), lines)
    print_speeds(arguments.llama_server, generation, passages)
    print_agreement(generation, passages)
    print_start_up(generation, lines[0])


if __name__ == "__main__":
    main()
