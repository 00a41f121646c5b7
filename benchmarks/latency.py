"""From a key to its whole suggestion, over HTTP, while whole functions are typed at a steady pace.

llama-server is asked only at the keys that our model had to answer, since its editor plugins remember the last
suggestion themselves. It gets ready token ids, with snippets that change only with the window, which suits its cache.
It writes as many tokens as we did, and has all the time that it needs between keys.

python benchmarks/latency.py runs/smolagents-342a8ea0 --llama-server path/to/llama-server
"""

import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import replay

import repotune
from repotune.core.corpus.document import Hole
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus

FUNCTION = re.compile(r"^( *)(?:def|func|(?:pub )?fn) .*\n(?:\1[ \t]+\S.*\n){4,12}(?:\1}\n)?(?=\n\n?(?!\1[ \t]))", re.M)
MOST_KEYS = 300


def held_out_functions(run: Path, count: int) -> list[Hole]:
    """With enough code above them to fill a prompt."""
    found = [
        Hole(document.text, match.start(), match.end() - 1, document.path)
        for document in load_corpus(Run.open(run).corpus).part("test")
        for match in FUNCTION.finditer(document.text)
        if document.code and match.start() > 3000 and len(re.sub(r"\n\s+", "\n", match[0])) <= MOST_KEYS
    ]
    return Random(0).sample(found, min(count, len(found)))


def cursors_typing(function: Hole) -> Iterator[Hole]:
    """After each key. The editor indents a new line by itself."""
    for line in re.finditer(r"(?m)^[ \t]*(.*)", function.middle):
        for typed in range(line.start(1), line.end() + 1):
            yield Hole.at_cursor(function.prefix + function.middle[:typed], function.suffix, function.path)


def type_functions(run: Path, functions: list[Hole], pace: float, *flags: object) -> list[replay.Key]:
    keys = []
    with replay.serving(run, *flags) as client:
        for cursor in (cursor for function in functions for cursor in cursors_typing(function)):
            pressed = time.perf_counter()
            timings = client.post("/infill", json=replay.infill_body(cursor)).raise_for_status().json()["timings"]
            keys.append(replay.Key(cursor, timings["predicted_n"], time.perf_counter() - pressed))
            time.sleep(max(0, pace - keys[-1].seconds))
    return keys


def describe(title: str, keys: list[replay.Key]) -> None:
    new_lines = [key for key in keys if not key.cursor.prefix.rpartition("\n")[2].strip()]
    parts = {
        "all keys": keys,
        "that the model answers": [key for key in keys if key.tokens],
        "on a new line": new_lines,
    }
    print(title)
    for name, part in parts.items():
        median, tail = np.quantile([key.seconds * 1000 for key in part], [0.5, 0.95])
        print(f"  {len(part)} {name}: median {median:.0f} ms, 95th percentile {tail:.0f} ms", flush=True)


def main() -> None:
    parser = replay.parser(__doc__)
    parser.add_argument("--functions", type=int, default=3)
    parser.add_argument("--pace", type=float, default=0.15, help="seconds from key to key")
    parser.add_argument("--speculation", nargs="+", default=["none", "simple 12/48"], choices=replay.SPECULATION)
    arguments = parser.parse_args()
    functions = held_out_functions(arguments.run, arguments.functions)
    with tempfile.TemporaryDirectory() as scratch:
        (config := Path(scratch, "plain.yaml")).write_text("serve.read_ahead: false")
        plain = type_functions(arguments.run, functions, 0, "-c", config)
        describe("without reading ahead", plain)
        for order in replay.ORDERS:
            run = replay.relaid(arguments.run, order, scratch)
            describe(order, keys := type_functions(run, functions, arguments.pace))
            keys, theirs = [key for key in keys if key.tokens], {}
            prompts = replay.peer_prompts(repotune.load(run, device="cpu").completer.builder, keys)
            for name in arguments.speculation:
                with replay.peer(arguments, replay.SPECULATION[name]) as ask:
                    theirs[name] = [ask(ids, key.tokens)[1] for ids, key in zip(prompts, keys, strict=True)]
            replay.compare("beside llama-server", keys, theirs)


if __name__ == "__main__":
    main()
