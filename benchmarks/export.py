"""Does the exported file keep its gain in the real llama-server, and end its answers by itself?

The base has no FIM training, so it is sent the prefix alone, and is stopped at the line's end. The export is sent what
llama.vim sends, and is run by the command that `fit` prints.

python benchmarks/export.py runs/smolagents-342a8ea0 --llama-server path/to/llama-server
"""

import os
import shlex
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean

import replay

from repotune.core.config.sections import Runtime
from repotune.core.corpus.document import Hole, line_start
from repotune.core.corpus.holes import cursors_in
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import Options
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import whole_line
from repotune.evaluate.systems import LocalSystems
from repotune.evaluate.verdict import bootstrap
from repotune.export.gguf_file import write_gguf
from repotune.export.launch import llama_server_command

GREEDY = {"temperature": 0, "samplers": ["temperature"], "n_predict": 96}
CURSORS_A_LINE = 4


def infill_body(hole: Hole) -> dict[str, str]:
    line = line_start(hole.text, hole.start)
    above, below = hole.text[:line].split("\n")[-257:], hole.suffix.split("\n")[:65]
    return {"input_prefix": "\n".join(above), "prompt": hole.text[line : hole.start], "input_suffix": "\n".join(below)}


def in_ollama(program: str, run: Run, holes: list[Hole]) -> list[dict]:
    """With the run's Modelfile, and no options. Ollama cuts nothing to size, so it gets the lines near the cursor."""
    port = replay.free_port()
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"HOME": home, "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        with replay.listening([program, "serve"], port, "/", environment) as (client, _):
            create = [program, "create", "export", "-f", run.folder / "Modelfile"]
            subprocess.run(create, env=environment, check=True, capture_output=True)
            asked = {"model": "export", "stream": False}
            bodies = (asked | {"prompt": hole.prefix[-1200:], "suffix": hole.suffix[:400]} for hole in holes)
            return [client.post("/api/generate", json=body).raise_for_status().json() for body in bodies]


def main() -> None:
    parser = replay.parser(__doc__)
    parser.add_argument("--lines", type=int, default=40)
    parser.add_argument("--ollama", help="the program, to count the answers that end there too")
    arguments = parser.parse_args()
    run, random = Run.open(arguments.run), Random(0)
    eval_set = EvalSet(load_corpus(run.corpus), Languages(), 4 * arguments.lines, seed=1)
    holes = [
        replace(line, start=start)
        for line in map(whole_line, eval_set.headline(arguments.lines))
        for start in sorted(random.choices(cursors_in(line.text, line.start, line.end), k=CURSORS_A_LINE))
    ]
    systems = LocalSystems.of(run, Runtime())
    tuned = systems.completer("tuned", eval_set.codebase)
    texts = {"repotune serve": [tuned.complete_holes([(hole, Options(96, "line"))])[0].text for hole in holes]}
    base = systems.completer("base", None)
    with tempfile.TemporaryDirectory() as scratch:
        write_gguf(systems.base, file := Path(scratch, "base.gguf"), "Q8_0", None, "base")
        with replay.started([arguments.llama_server, "-m", file, "-c", 2048, "-np", 1]) as (client, _):
            prompts = (base.builder.prompt(hole, 96, heal=False).ids for hole in holes)
            replies = [
                client.post("/completion", json=GREEDY | {"prompt": ids, "stop": ["\n"]}).json() for ids in prompts
            ]
    texts["the base in llama-server"] = [reply["content"] for reply in replies]
    flags = shlex.split(llama_server_command(run.gguf, run.plan.layout))[1:]
    with replay.started([arguments.llama_server, *flags]) as (client, _):
        replies = [client.post("/infill", json=GREEDY | infill_body(hole)).json() for hole in holes]
    texts["the export in llama-server"] = [reply["content"] for reply in replies]

    right = {
        name: [text.strip() == hole.middle.strip() for text, hole in zip(own, holes, strict=True)]
        for name, own in texts.items()
    }
    for name, own in right.items():
        gains = [ours - theirs for ours, theirs in zip(own, right["the base in llama-server"], strict=True)]
        gain = bootstrap(gains, [hole.path for hole in holes])
        print(f"{name}: {fmean(own):.1%} of {len(holes)}, {gain.difference:+.1%} ({gain.low:+.1%} to {gain.high:+.1%})")
    print(f"{fmean(reply['stop_type'] != 'limit' for reply in replies):.1%} of the export's answers ended in time")
    if arguments.ollama:
        ended = [reply["done_reason"] == "stop" for reply in in_ollama(arguments.ollama, run, holes[::CURSORS_A_LINE])]
        print(f"{sum(ended)} of {len(ended)} ended in Ollama")


if __name__ == "__main__":
    main()
