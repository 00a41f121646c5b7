"""What the benchmarks of serving share: the keys to replay, our server, and llama-server as the peer."""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import httpx

from repotune.core.corpus.document import Corpus, Hole, Split
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.replay import CommitReplay
from repotune.core.engine.completer import MAX_TOKENS
from repotune.core.model.native.cores import thread_count
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.layout import Layout
from repotune.core.runs.assessment import Assessment
from repotune.core.runs.decision import decide
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.run import Pointer, claimed
from repotune.core.runs.snapshot import load_corpus, save_corpus
from repotune.evaluate.replayed import whole_hunks

SPECULATION = {
    "none": "",
    "simple 12/48": "--spec-type ngram-simple",
    "simple 3/4": "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 4",
    "simple 4/8": "--spec-type ngram-simple --spec-ngram-simple-size-n 4 --spec-ngram-simple-size-m 8",
    "map-k 4/8": "--spec-type ngram-map-k --spec-ngram-map-k-size-n 4 --spec-ngram-map-k-size-m 8",
    "mod 4/1/8": "--spec-type ngram-mod --spec-ngram-mod-n-match 4 --spec-ngram-mod-n-min 1 --spec-ngram-mod-n-max 8",
    "cache": "--spec-type ngram-cache",
}
"""The flags for each of llama-server's ways to draft."""

SLOT_TOKENS = 2048

_MIN_CHARACTERS_ABOVE = 4000
_MIN_CHARACTERS_BELOW = 2000
# llama.vim sends about this much.
_SENT_PREFIX_CHARACTERS = 12_000
_SENT_SUFFIX_CHARACTERS = 3000


@dataclass(frozen=True)
class Key:
    """A key press, and what its suggestion took."""

    cursor: Hole
    written_tokens: int
    """This is 0 if the last suggestion was typed through."""
    seconds: float
    is_jump: bool = False


@dataclass(frozen=True)
class PeerTiming:
    server_seconds: float
    """The time by llama-server's own clock, which leaves out HTTP."""
    wall_seconds: float


def parser(description: str) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("run", type=Path, help="a finished run with a Q8_0 file")
    made.add_argument("--llama-server", required=True, help="one that was compiled for this processor")
    return made


def held_out_hunks(generation: RunGeneration, split: Split = "test") -> list[list[Hole]]:
    """Return the hunks of the run's later commits, in random order, that have enough text around to fill a prompt."""
    corpus = load_corpus(generation.corpus)
    if corpus.history is None:
        raise SystemExit(f"{generation.run_folder} holds out no commits. Fit a repository with a longer history.")
    hunks = whole_hunks(CommitReplay(corpus), split, Languages(), seed=0)
    hunks = [hunk for hunk in hunks if hunk[0].start > _MIN_CHARACTERS_ABOVE]
    hunks = [hunk for hunk in hunks if len(hunk[0].suffix) > _MIN_CHARACTERS_BELOW]
    return Random(0).sample(hunks, len(hunks))


def held_out_lines(generation: RunGeneration, split: Split = "test") -> list[Hole]:
    """Return the first line of each of those hunks."""
    return [hunk[0] for hunk in held_out_hunks(generation, split)]


def before_typing(line: Hole) -> Hole:
    return Hole.at_cursor(line.prefix, line.suffix, line.path)


def cursors_typing(hunk: Sequence[Hole]) -> Iterator[Hole]:
    """Yield the cursor after each key that types a hunk's new lines. The editor indents each by itself."""
    for line in hunk:
        for cursor in range(line.start, line.end + 1):
            yield Hole.at_cursor(line.text[:cursor], line.suffix, line.path)


@contextmanager
def scratch_run(generation: RunGeneration, layout: Layout) -> Iterator[Path]:
    """Yield a temporary run that serves the tuned weights, so that replayed keys stay out of the real run's counts.

    Its index has the files at the cut-off, so that nothing which is typed can be looked up.
    """
    record = generation.record.model_copy(update={"plan": generation.plan.model_copy(update={"layout": layout})})
    options = (generation.assessment or Assessment()).tuned
    with tempfile.TemporaryDirectory() as scratch:
        with claimed(Path(scratch, "run")) as run:
            pending = run.begin(record)
            pending.model.symlink_to(generation.model.resolve())
            save_corpus(Corpus(tuple(CommitReplay(load_corpus(generation.corpus)).at_cut_off())), pending.corpus)
            pending.assess(Assessment(tuned=options))
            run.accept(pending)
            choice = decide(run.candidates)
            run.point(Pointer(choice=choice, published=choice))  # so that no file is copied to the top of the run
        yield run.folder


@contextmanager
def serving(run: Path, *flags: object) -> Iterator[httpx.Client]:
    """The run's base has had its trial of block attention, since `fit` has scored it."""
    with started([sys.executable, "-m", "repotune", "serve", run, "--device", "cpu", *flags]) as client:
        yield client


def press(client: httpx.Client, cursor: Hole, headers: dict[str, str] | None = None) -> Key:
    """Ask our server for a suggestion, as llama.vim does."""
    body = {
        "input_prefix": cursor.prefix[-_SENT_PREFIX_CHARACTERS:],
        "input_suffix": cursor.suffix[:_SENT_SUFFIX_CHARACTERS],
        "path": cursor.path,
    }
    pressed = time.perf_counter()
    reply = client.post("/infill", json=body, headers=headers).raise_for_status().json()
    return Key(cursor, reply["timings"]["predicted_n"], time.perf_counter() - pressed)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def started(command: Sequence[object]) -> Iterator[httpx.Client]:
    """Start a server on a free loopback port, and yield a client for it."""
    port = free_port()
    with listening([*command, "--host", "127.0.0.1", "--port", port], port, "/health") as client:
        yield client


@contextmanager
def listening(
    command: Sequence[object], port: int, health_path: str, environment: dict[str, str] | None = None
) -> Iterator[httpx.Client]:
    words = [str(word) for word in command]
    process = subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
            while not _is_healthy(client, health_path):
                if process.poll() is not None:
                    raise SystemExit(f"This did not start: {' '.join(words)}")
                time.sleep(0.1)
            yield client
    finally:
        process.terminate()
        process.wait()


def _is_healthy(client: httpx.Client, health_path: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(health_path).status_code == 200
    return False


@contextmanager
def peer(program: str, gguf: Path, speculation: str, num_slots: int = 1) -> Iterator[httpx.Client]:
    """Start llama-server with as many threads as we have, and warm it up."""
    command = [program, "-m", gguf, "-t", thread_count(), "-c", SLOT_TOKENS * num_slots, "-np", num_slots]
    with started([*command, *SPECULATION[speculation].split()]) as client:
        ask_peer(client, (1, 2, 3), 4)
        yield client


def ask_peer(client: httpx.Client, ids: tuple[int, ...], num_tokens: int, slot: int = 0) -> PeerTiming:
    """Have llama-server write exactly `num_tokens`, greedily and with its prompt cache."""
    body = {
        "prompt": ids,
        "n_predict": num_tokens,
        "id_slot": slot,
        "ignore_eos": True,
        "cache_prompt": True,
        "temperature": 0,
        "top_k": 1,
        "samplers": ["top_k"],
        "response_fields": ["timings"],
    }
    begun = time.perf_counter()
    timings = client.post("/completion", json=body).raise_for_status().json()["timings"]
    wall_seconds = time.perf_counter() - begun
    return PeerTiming((timings["prompt_ms"] + timings["predicted_ms"]) / 1000, wall_seconds)


def peer_prompts(builder: PromptBuilder, keys: Sequence[Key]) -> list[tuple[int, ...]]:
    """Return the ids that `/infill` would build from our own window, with as many tokens of snippets.

    Our snippets change every few lines. The peer keeps a window's first ones, or its cache would lose all after them.
    """
    peer_builder = PromptBuilder(builder.tokenizer, builder.layout.as_in_llama_server(), builder.codebase)
    first_snippets: dict[tuple[str, int], tuple[Snippet, ...]] = {}
    prompts = []
    for key in keys:
        window = peer_builder.window(key.cursor)
        snippets = first_snippets.setdefault((key.cursor.path, window.start), window.snippets)
        prompt = peer_builder.prompt(key.cursor, MAX_TOKENS, replace(window, snippets=snippets), heal=False)
        prompts.append(prompt.ids)
    return prompts
