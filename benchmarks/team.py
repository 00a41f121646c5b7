"""Eight people type at once, each in a file of their own: `repotune serve` beside llama-server with eight slots.

Each asks again as soon as the last answer has come. llama-server is asked as in latency.py.

python benchmarks/team.py runs/go-sdk --llama-server path/to/llama-server
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import replay
import torch
from latency import cursors_typing

import repotune
from repotune.core.corpus.document import line_end

TYPISTS = 8


def together(name: str, typist: Callable[[int], list[replay.Key]]) -> list[list[replay.Key]]:
    started = time.perf_counter()
    with ThreadPoolExecutor(TYPISTS) as pool:
        typed = list(pool.map(typist, range(TYPISTS)))
    milliseconds = [1000 * key.seconds for keys in typed for key in keys]
    rate, (median, tail) = len(milliseconds) / (time.perf_counter() - started), np.quantile(milliseconds, [0.5, 0.95])
    print(f"{name}: {len(milliseconds)} suggestions, {rate:.2f} a second", end="; ")
    print(f"median {median:.0f} ms, 95th percentile {tail:.0f} ms", flush=True)
    return typed


def main() -> None:
    parser = replay.parser(__doc__)
    parser.add_argument("--speculation", nargs="+", default=["none"], choices=replay.SPECULATION)
    arguments = parser.parse_args()
    by_file = {line.path: line for line in replay.held_out_lines(arguments.run) if 20 < len(line.middle) < 60}
    two_lines = [replace(line, end=line_end(line.text, line.end + 1)) for line in [*by_file.values()][:TYPISTS]]

    with replay.serving(arguments.run) as client:

        def ours(number: int) -> list[replay.Key]:
            keys = []
            for cursor in cursors_typing(two_lines[number]):
                pressed = time.perf_counter()
                reply = client.post("/infill", json=replay.infill_body(cursor), headers={"X-Client-Id": str(number)})
                if tokens := reply.raise_for_status().json()["timings"]["predicted_n"]:
                    keys.append(replay.Key(cursor, tokens, time.perf_counter() - pressed))
            return keys

        typed = together("repotune", ours)

    builder = repotune.load(arguments.run, device="cpu").completer.builder
    prompts = [replay.peer_prompts(builder, keys) for keys in typed]
    command = [arguments.llama_server, "-m", arguments.run / "model.gguf", "-t", torch.get_num_threads()]
    command += ["-c", 2048 * TYPISTS, "-np", TYPISTS]
    for name in arguments.speculation:
        with replay.started([*command, *replay.SPECULATION[name].split()]) as (client, _):

            def theirs(number: int) -> list[replay.Key]:
                keys = []
                for ids, key in zip(prompts[number], typed[number], strict=True):
                    pressed = time.perf_counter()
                    body = replay.peer_body(ids, key.tokens) | {"id_slot": number}
                    client.post("/completion", json=body).raise_for_status()
                    keys.append(replace(key, seconds=time.perf_counter() - pressed))
                return keys

            together(f"llama-server ({name})", theirs)


if __name__ == "__main__":
    main()
