"""What the benchmarks of serving share: the keys to replay, and llama-server as the peer."""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import numpy as np
import torch

from repotune.core.config.sections import PromptSettings
from repotune.core.corpus.document import Hole, Split, line_end, line_start
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.layout import choose_layout
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.holes import HEADLINE, choose_holes

ORDERS = ("suffix_first", "prefix_first")
SPECULATION = {
    "none": "",
    "simple 12/48": "--spec-type ngram-simple",
    "simple 3/4": "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 4",
    "simple 4/8": "--spec-type ngram-simple --spec-ngram-simple-size-n 4 --spec-ngram-simple-size-m 8",
    "map-k 4/8": "--spec-type ngram-map-k --spec-ngram-map-k-size-n 4 --spec-ngram-map-k-size-m 8",
    "mod 4/1/8": "--spec-type ngram-mod --spec-ngram-mod-n-match 4 --spec-ngram-mod-n-min 1 --spec-ngram-mod-n-max 8",
    "cache": "--spec-type ngram-cache",
}


@dataclass(frozen=True)
class Key:
    """A key press. It has no `tokens` if the last suggestion was typed through."""

    cursor: Hole
    tokens: int
    seconds: float


def parser(description: str) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("run", type=Path, help="a finished run with a Q8_0 file")
    made.add_argument("--llama-server", required=True, help="one that was compiled for this processor")
    return made


def linked(run: Path, folder: Path) -> Run:
    """The same model in a new folder, so that replayed keys stay out of the run's statistics."""
    folder.mkdir()
    for name in ("model", "corpus.json.gz", "lookup.npz"):
        (folder / name).symlink_to(run.resolve() / name)
    (copy := Run(folder, Run.open(run).record)).update(serves="tuned")
    return copy


def relaid(run: Path, order: str, within: str) -> Path:
    """The same weights as a run with this order, and its default lengths."""
    copy = linked(run, Path(within, order))
    suffix_tokens = choose_layout(PromptSettings(order=order), None, False, 8192, on_cpu=True).suffix_tokens
    layout = replace(copy.plan.layout, order=order, suffix_tokens=suffix_tokens)
    copy.update(plan=copy.plan.model_copy(update={"layout": layout}))
    return copy.folder


def held_out_lines(run: Path, split: Split = "test") -> list[Hole]:
    """Lines of test files, from their indent to their end, with enough text on both sides to fill a prompt."""
    documents = [document for document in load_corpus(Run.open(run).corpus).part(split) if document.code]
    lines = []
    for cluster in choose_holes(documents, Languages(), 800, seed=1):
        hole = next(hole for hole in cluster if hole.kind == HEADLINE)
        text = hole.text[line_start(hole.text, hole.start) : hole.end].lstrip()
        if hole.start > 4000 and len(hole.suffix) > 2000:
            lines.append(replace(hole, start=hole.end - len(text)))
    return lines


def cut_out(line: Hole) -> Hole:
    """A cursor where this line and the seven after it stood."""
    end = line.end
    for _ in range(7):
        end = line_end(line.text, end + 1)
    return Hole.at_cursor(line.prefix, line.text[end:], line.path)


@contextmanager
def serving(run: Path, *flags: object) -> Iterator[httpx.Client]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = linked(run, Path(scratch, "run")).folder
        with started([sys.executable, "-m", "repotune", "serve", folder, "--device", "cpu", *flags]) as (client, _):
            yield client


def infill_body(cursor: Hole) -> dict[str, str]:
    """About as much as llama.vim sends."""
    return {"input_prefix": cursor.prefix[-12_000:], "input_suffix": cursor.suffix[:3000], "path": cursor.path}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def started(command: list[object]) -> Iterator[tuple[httpx.Client, int]]:
    """A server on a free loopback port, and its process id."""
    port = free_port()
    with listening([*command, "--host", "127.0.0.1", "--port", port], port, "/health") as server:
        yield server


@contextmanager
def listening(
    command: list[object], port: int, health: str, environment: dict[str, str] | None = None
) -> Iterator[tuple[httpx.Client, int]]:
    process = subprocess.Popen(
        [*map(str, command)], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
            while True:
                if process.poll() is not None:
                    raise SystemExit(f"This did not start: {command}")
                with suppress(httpx.TransportError):
                    if client.get(health).status_code == 200:
                        break
                time.sleep(0.1)
            yield client, process.pid
    finally:
        process.terminate()
        process.wait()


@contextmanager
def peer(arguments: argparse.Namespace, flags: str) -> Iterator[Callable[[tuple[int, ...], int], tuple[float, float]]]:
    """Yields a function that has llama-server write so many tokens. It returns the server's seconds, and the wall's."""
    threads = torch.get_num_threads()
    command = [arguments.llama_server, "-m", arguments.run / "model.gguf", "-t", threads, "-c", 2048, "-np", 1]
    with started([*command, *flags.split()]) as (client, _):

        def ask(ids: tuple[int, ...], tokens: int) -> tuple[float, float]:
            begun = time.perf_counter()
            timings = client.post("/completion", json=peer_body(ids, tokens)).raise_for_status().json()["timings"]
            return (timings["prompt_ms"] + timings["predicted_ms"]) / 1000, time.perf_counter() - begun

        ask((1, 2, 3), 4)
        yield ask


def peer_body(ids: tuple[int, ...], tokens: int) -> dict[str, object]:
    greedy = {"temperature": 0, "top_k": 1, "samplers": ["top_k"], "response_fields": ["timings"]}
    return {"prompt": ids, "n_predict": tokens, "ignore_eos": True, "cache_prompt": True, **greedy}


def peer_prompts(builder: PromptBuilder, keys: list[Key]) -> list[tuple[int, ...]]:
    """The ids that `/infill` would build from our own window, with as many tokens of snippets."""
    bare = PromptBuilder(builder.tokenizer, builder.layout.as_in_llama_server(), builder.codebase)
    return [bare.prompt(key.cursor, 128, heal=False).ids for key in keys]


def compare(title: str, keys: list[Key], theirs: dict[str, list[float]]) -> None:
    """Against the peer's best setting for each figure."""
    print(f"{title}: {len(keys)} keys, {np.median([key.tokens for key in keys]):.0f} tokens a suggestion")
    for name, share in (("median", 0.5), ("95th percentile", 0.95)):
        ours = np.quantile([key.seconds for key in keys], share)
        best, setting = min((np.quantile(seconds, share), setting) for setting, seconds in theirs.items())
        print(
            f"  {name}: {ours * 1000:.0f} ms against {best * 1000:.0f} ms ({setting}), {best / ours:.2f}x", flush=True
        )
