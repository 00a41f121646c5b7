"""From a key to its whole suggestion, over HTTP, while whole hunks of later commits are typed at a steady pace.

llama-server is asked only at the keys that our model had to answer, since its editor plugins remember the last
suggestion themselves. It gets ready token ids, with snippets that change only with the window, which suits its cache.
It writes as many tokens as we did, and has all the time that it needs between keys. Neither is timed at a hunk's
first key, which is a jump to a new place.

python benchmarks/latency.py runs/go-sdk --llama-server path/to/llama-server
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import replay
from headline import fit_of

import repotune
from repotune.core.config.sections import FimOrder, PromptSettings
from repotune.core.corpus.document import Hole
from repotune.core.prompt.formats import fim_format
from repotune.core.prompt.layout import Layout, choose_layout

HUNK_LINES = range(4, 13)
ORDERS: tuple[FimOrder, ...] = ("suffix_first", "prefix_first")
QUANTILES = {"median": 0.5, "95th percentile": 0.95}


def in_order(layout: Layout, order: FimOrder) -> Layout:
    """Return the layout in this order, with the order's default suffix. Only its speed means anything."""
    layout = layout.filling()
    defaults = choose_layout(PromptSettings(order=order), None, False, layout.limit, on_cpu=True)
    prompt_format = layout.format if layout.format.order == order else fim_format(order)
    return replace(layout, format=prompt_format, suffix_tokens=defaults.suffix_tokens)


def type_hunks(run: Path, hunks: list[list[Hole]], pace_seconds: float) -> list[replay.Key]:
    keys = []
    with replay.serving(run) as client:
        for hunk in hunks:
            for number, cursor in enumerate(replay.cursors_typing(hunk)):
                key = replace(replay.press(client, cursor), is_jump=number == 0)
                keys.append(key)
                time.sleep(max(0, pace_seconds - key.seconds))
    return keys


def describe(title: str, keys: list[replay.Key]) -> None:
    keys = [key for key in keys if not key.is_jump]
    groups = {
        "all keys": keys,
        "that the model answers": [key for key in keys if key.written_tokens],
        "on a new line": [key for key in keys if not key.cursor.prefix.rpartition("\n")[2].strip()],
    }
    print(title)
    for name, group in groups.items():
        median, tail = np.quantile([key.seconds * 1000 for key in group], [0.5, 0.95])
        print(f"  {len(group)} {name}: median {median:.0f} ms, 95th percentile {tail:.0f} ms", flush=True)


def compare_with_peer(arguments: argparse.Namespace, run: Path, gguf: Path, keys: list[replay.Key]) -> None:
    """Each figure is set against the peer's best setting for that figure."""
    prompts = replay.peer_prompts(repotune.load(run, device="cpu").completer.builder, keys)
    peer_seconds = {}
    for speculation in arguments.speculation:
        with replay.peer(arguments.llama_server, gguf, speculation) as client:
            timings = [replay.ask_peer(client, ids, key.written_tokens) for ids, key in zip(prompts, keys, strict=True)]
        peer_seconds[speculation] = [
            timing.wall_seconds for timing, key in zip(timings, keys, strict=True) if not key.is_jump
        ]

    keys = [key for key in keys if not key.is_jump]
    median_tokens = np.median([key.written_tokens for key in keys])
    print(f"beside llama-server: {len(keys)} keys, {median_tokens:.0f} tokens a suggestion")
    for name, quantile in QUANTILES.items():
        ours = np.quantile([key.seconds for key in keys], quantile)
        theirs, setting = min((np.quantile(seconds, quantile), setting) for setting, seconds in peer_seconds.items())
        waits = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms"
        print(f"  {name}: {waits} ({setting}), {theirs / ours:.2f}x", flush=True)


def main() -> None:
    parser = replay.parser(__doc__)
    parser.add_argument("--hunks", type=int, default=3)
    parser.add_argument("--pace", type=float, default=0.15, help="seconds from key to key")
    parser.add_argument("--speculation", nargs="+", default=["none", "simple 12/48"], choices=replay.SPECULATION)
    parser.add_argument("--orders", nargs="+", default=ORDERS, choices=ORDERS)
    arguments = parser.parse_args()
    generation = fit_of(arguments.run)
    layout = generation.plan.layout
    hunks = [hunk for hunk in replay.held_out_hunks(generation) if len(hunk) in HUNK_LINES][: arguments.hunks]

    for order in arguments.orders:
        with replay.scratch_run(generation, in_order(layout, order)) as run:
            keys = type_hunks(run, hunks, arguments.pace)
            describe(order, keys)
            compare_with_peer(arguments, run, generation.gguf, [key for key in keys if key.written_tokens])


if __name__ == "__main__":
    main()
