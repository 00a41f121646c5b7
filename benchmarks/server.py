"""`repotune serve` against llama-server over HTTP, then under eight clients that drop a tenth of their requests.

Both servers are started here, on loopback. llama-server is sent ready token ids, which spares it tokenizing.

python benchmarks/server.py runs/smolagents --llama-server path/to/llama-server
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from random import Random

import httpx
import numpy as np
import psutil
import replay

import repotune
from repotune.core.corpus.document import Hole

CLIENTS, CURSORS_A_CLIENT = 8, 4


def main() -> None:
    parser = replay.parser(__doc__)
    parser.add_argument("--speculation", nargs="+", default=["simple 12/48"], choices=replay.SPECULATION)
    parser.add_argument("--soak-seconds", type=float, default=300)
    arguments = parser.parse_args()
    lines = replay.held_out_lines(arguments.run)
    with tempfile.TemporaryDirectory() as scratch:
        for order in replay.ORDERS:
            typing(arguments, order, replay.relaid(arguments.run, order, scratch), lines[: arguments.lines])
    if arguments.soak_seconds:
        soak(arguments.run, lines, arguments.soak_seconds)


def serve(run: Path) -> list[object]:
    return [sys.executable, "-m", "repotune", "serve", run, "--device", "cpu", "--threshold", 0]


def body(cursor: Hole) -> dict[str, str]:
    """About as much as llama.vim sends."""
    return {"input_prefix": cursor.prefix[-12_000:], "input_suffix": cursor.suffix[:3000], "path": cursor.path}


def typing(arguments: argparse.Namespace, order: str, run: Path, lines: list[Hole]) -> None:
    added = []
    with replay.started(serve(run)) as (client, _):

        def ours(cursor: Hole) -> int:
            begun = time.perf_counter() - time.thread_time()  # a clock that stops while this client computes
            timings = client.post("/infill", json=body(cursor)).raise_for_status().json()["timings"]
            if timings["predicted_n"]:
                waited = time.perf_counter() - time.thread_time() - begun
                added.append(waited * 1000 - timings["prompt_ms"] - timings["predicted_ms"])
            return timings["predicted_n"]

        keys = replay.type_lines(lines, ours)
    prompts, theirs = replay.peer_prompts(repotune.load(run, device="cpu").completer.builder, keys), {}
    for name in arguments.speculation:
        with replay.peer(arguments, replay.SPECULATION[name]) as ask:
            theirs[name] = [ask(ids, key.tokens)[1] for ids, key in zip(prompts, keys, strict=True)]
    replay.compare(f"typing over HTTP, {order}", keys, theirs)
    print(
        f"  added by HTTP, the queue and building the prompt: {np.median(added):.1f} ms at the median",
        flush=True,
    )


def soak(run: Path, lines: list[Hole], seconds: float) -> None:
    with replay.started(serve(run)) as (client, pid):
        # Each client moves about in a line of its own. Answers are known beforehand, from asking one at a time.
        # The requests differ in their limit, so that none is answered by typing through another.
        asked = [
            [
                body(Hole.at_cursor(line.text[: line.start + 3 * step], line.suffix, line.path))
                | {"n_predict": 40 + step}
                for step in range(CURSORS_A_CLIENT)
            ]
            for line in lines[:CLIENTS]
        ]
        expected = [[client.post("/infill", json=body).json()["content"] for body in own] for own in asked]
        deadline = time.monotonic() + seconds

        def act(number: int) -> Counter[str]:
            random, counts = Random(number), Counter()
            with httpx.Client(base_url=client.base_url, headers={"X-Client-Id": str(number)}, trust_env=False) as own:
                while time.monotonic() < deadline:
                    which, drops = random.randrange(CURSORS_A_CLIENT), random.random() < 0.1
                    patience = httpx.Timeout(60, read=random.uniform(0.001, 0.1) if drops else 60)
                    try:
                        response = own.post("/infill", json=asked[number][which], timeout=patience)
                    except httpx.ReadTimeout:
                        counts["dropped" if drops else "timed out"] += 1
                        continue
                    if response.status_code != 200:
                        counts[f"status {response.status_code}"] += 1
                    else:
                        counts["right" if response.json()["content"] == expected[number][which] else "wrong"] += 1
            return counts

        memory = []
        with ThreadPoolExecutor(CLIENTS) as pool:
            futures = [pool.submit(act, number) for number in range(CLIENTS)]
            while wait(futures, seconds / 5).not_done:
                memory.append(round(psutil.Process(pid).memory_info().rss / 1e6))
    distinct = len({text for own in expected for text in own})
    print(
        f"{CLIENTS} clients for {seconds:.0f} s, {distinct} distinct answers:",
        dict(sum((f.result() for f in futures), Counter())),
    )
    print(f"  memory in MB, as time went on: {memory}")


if __name__ == "__main__":
    main()
