"""Eight people type at once, each in a file of their own: `repotune serve` beside llama-server with eight slots.

Each types a whole hunk of a later commit from cold, and asks again as soon as the last answer has come.
llama-server is asked as in latency.py.

python benchmarks/team.py runs/go-sdk --llama-server path/to/llama-server
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import httpx
import numpy as np
import replay
from headline import fit_of

import repotune
from repotune.core.corpus.document import Hole
from repotune.core.runs.generation import RunGeneration

TYPISTS = 8
HUNK_LINES = range(3, 9)


def passages_to_type(generation: RunGeneration) -> list[list[Hole]]:
    """Return a hunk for each typist, each from another file."""
    by_file = {hunk[0].path: hunk for hunk in replay.held_out_hunks(generation) if len(hunk) in HUNK_LINES}
    if len(by_file) < TYPISTS:
        raise SystemExit(f"{TYPISTS} typists need as many long files with new hunks, and the run has {len(by_file)}.")
    return list(by_file.values())[:TYPISTS]


def type_to_us(client: httpx.Client, passages: list[list[Hole]], typist: int) -> list[replay.Key]:
    """Return the keys that the model had to answer."""
    headers = {"X-Client-Id": str(typist)}
    keys = [replay.press(client, cursor, headers) for cursor in replay.cursors_typing(passages[typist])]
    return [key for key in keys if key.written_tokens]


def type_to_peer(
    client: httpx.Client, prompts: list[list[tuple[int, ...]]], our_keys: list[list[replay.Key]], typist: int
) -> list[replay.Key]:
    keys = []
    for ids, key in zip(prompts[typist], our_keys[typist], strict=True):
        timing = replay.ask_peer(client, ids, key.written_tokens, slot=typist)
        keys.append(replace(key, seconds=timing.wall_seconds))
    return keys


def all_at_once(name: str, type_as: Callable[[int], list[replay.Key]]) -> list[list[replay.Key]]:
    """Let all typists type together, print their waits, and return the keys of each."""
    started = time.perf_counter()
    with ThreadPoolExecutor(TYPISTS) as pool:
        keys_by_typist = list(pool.map(type_as, range(TYPISTS)))
    seconds = time.perf_counter() - started
    milliseconds = [1000 * key.seconds for keys in keys_by_typist for key in keys]
    median, tail = np.quantile(milliseconds, [0.5, 0.95])
    print(
        f"{name}: {len(milliseconds)} suggestions, {len(milliseconds) / seconds:.2f} a second; "
        f"median {median:.0f} ms, 95th percentile {tail:.0f} ms",
        flush=True,
    )
    return keys_by_typist


def main() -> None:
    parser = replay.parser(__doc__)
    parser.add_argument("--speculation", nargs="+", default=["none"], choices=replay.SPECULATION)
    arguments = parser.parse_args()
    generation = fit_of(arguments.run)
    passages = passages_to_type(generation)
    with replay.scratch_run(generation, generation.plan.layout) as run:
        with replay.serving(run) as client:
            our_keys = all_at_once("repotune", partial(type_to_us, client, passages))
        builder = repotune.load(run, device="cpu").completer.builder
    prompts = [replay.peer_prompts(builder, keys) for keys in our_keys]
    for speculation in arguments.speculation:
        with replay.peer(arguments.llama_server, generation.gguf, speculation, TYPISTS) as client:
            all_at_once(f"llama-server ({speculation})", partial(type_to_peer, client, prompts, our_keys))


if __name__ == "__main__":
    main()
