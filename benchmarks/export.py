"""Does the exported file keep its gain in the real llama-server, and end its answers by itself?

The base has no FIM training, so it is sent the prefix alone, and is stopped at the line's end. The tuned export is sent
what llama.vim sends, with its ring of chunks from recent edits, and is run by the command that `fit` prints for it.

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
from typing import Any

import replay
from headline import fit_of, in_points

from repotune.core.config.sections import Runtime
from repotune.core.corpus.diffs import lines_of
from repotune.core.corpus.document import Hole, line_start
from repotune.core.corpus.holes import cursors_in
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.new_lines import new_starts
from repotune.core.corpus.replay import CommitReplay
from repotune.core.engine.completer import Options
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import whole_line
from repotune.evaluate.replayed import LINES_PER_RUN
from repotune.evaluate.scoring import MAX_TOKENS
from repotune.evaluate.systems import LocalSystems
from repotune.evaluate.verdict import bootstrap
from repotune.export.building import build_export
from repotune.export.gguf_file import write_gguf
from repotune.export.launch import llama_server_command

GREEDY = {"temperature": 0, "samplers": ["temperature"], "n_predict": MAX_TOKENS}
CURSORS_PER_LINE = 4

# llama.vim sends this many whole lines.
SENT_LINES_ABOVE = 256
SENT_LINES_BELOW = 64
RING_CHUNKS = 16
RING_SCOPE_LINES = 1024
CHUNK_LINES = 32
# Ollama cuts nothing to size, so it gets only the text near the cursor.
OLLAMA_PREFIX_CHARACTERS = 1200
OLLAMA_SUFFIX_CHARACTERS = 400

Reply = dict[str, Any]


def draw_cursors(lines: list[Hole]) -> list[Hole]:
    random = Random(0)
    holes = []
    for line in map(whole_line, lines):
        starts = random.choices(cursors_in(line.text, line.start, line.end), k=CURSORS_PER_LINE)
        holes += [replace(line, start=start) for start in sorted(starts)]
    return holes


def ask_repotune(systems: LocalSystems, eval_set: EvalSet, holes: list[Hole]) -> list[str]:
    completer = systems.completer("tuned", eval_set.codebase)
    return [completer.complete_holes([(hole, Options(MAX_TOKENS, "line"))])[0].text for hole in holes]


def ask_base(program: str, systems: LocalSystems, holes: list[Hole]) -> list[str]:
    builder = systems.completer("base", None).builder
    texts = []
    with tempfile.TemporaryDirectory() as scratch:
        gguf = Path(scratch, "base.gguf")
        write_gguf(systems.base, gguf, "Q8_0", None, "base")
        with replay.started([program, "-m", gguf, "-c", replay.SLOT_TOKENS, "-np", 1]) as client:
            for hole in holes:
                body = GREEDY | {"prompt": builder.prompt(hole, MAX_TOKENS, heal=False).ids, "stop": ["\n"]}
                texts.append(client.post("/completion", json=body).raise_for_status().json()["content"])
    return texts


def ask_export(program: str, generation: RunGeneration, bodies: list[dict[str, Any]]) -> list[Reply]:
    flags = shlex.split(llama_server_command(generation.gguf, generation.plan.layout))[1:]
    with replay.started([program, *flags]) as client:
        return [client.post("/infill", json=GREEDY | body).raise_for_status().json() for body in bodies]


def infill_body(hole: Hole) -> dict[str, str]:
    start = line_start(hole.text, hole.start)
    # Each side has one more piece than whole lines, which belongs to the cursor's line.
    above = hole.text[:start].split("\n")[-SENT_LINES_ABOVE - 1 :]
    below = hole.suffix.split("\n")[: SENT_LINES_BELOW + 1]
    return {"input_prefix": "\n".join(above), "prompt": hole.text[start : hole.start], "input_suffix": "\n".join(below)}


def ring_of(hole: Hole, commits: CommitReplay) -> list[dict[str, str]]:
    """Return the chunks that llama.vim's ring would hold, the newest last.

    It takes one from around the cursor when a file is saved or left, and two from beyond the text that it sends when
    the cursor has jumped. The cursor is taken to have been at each hunk of the earlier changes.
    """
    random = Random(hole.commit + hole.path)

    def chunk(path: str, lines: list[str]) -> dict[str, str]:
        start = random.randint(0, max(0, len(lines) - CHUNK_LINES))
        return {"filename": path, "text": "".join(lines[start : start + CHUNK_LINES + 1])}

    ring = []
    for file in commits.typed_before(hole.commit, hole.path)[-RING_CHUNKS:]:
        lines = lines_of(file.after.text)
        *_, (start, hunk) = new_starts(file.change.hunks)
        cursor = start + len(hunk.new)
        ring.append(chunk(file.after.path, lines[max(0, cursor - CHUNK_LINES) : cursor + CHUNK_LINES]))
    ring.append(chunk(hole.path, lines_of(hole.prefix)[-RING_SCOPE_LINES:-SENT_LINES_ABOVE]))
    ring.append(chunk(hole.path, lines_of(hole.suffix)[SENT_LINES_BELOW : SENT_LINES_BELOW + 2 * CHUNK_LINES]))
    return [own for own in ring if own["text"]][-RING_CHUNKS:]


def ask_ollama(program: str, generation: RunGeneration, holes: list[Hole]) -> list[Reply]:
    """Ollama gets the generation's Modelfile, and no options."""
    port = replay.free_port()
    replies = []
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"HOME": home, "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        with replay.listening([program, "serve"], port, "/", environment) as client:
            create = [program, "create", "export", "-f", str(generation.folder / "Modelfile")]
            subprocess.run(create, env=environment, check=True, capture_output=True)
            for hole in holes:
                body = {
                    "model": "export",
                    "stream": False,
                    "prompt": hole.prefix[-OLLAMA_PREFIX_CHARACTERS:],
                    "suffix": hole.suffix[:OLLAMA_SUFFIX_CHARACTERS],
                }
                replies.append(client.post("/api/generate", json=body).raise_for_status().json())
    return replies


def exact_matches(texts: list[str], holes: list[Hole]) -> list[float]:
    return [float(text.strip() == hole.middle.strip()) for text, hole in zip(texts, holes, strict=True)]


def print_gain(name: str, texts: list[str], base_texts: list[str], holes: list[Hole]) -> None:
    matches = exact_matches(texts, holes)
    gains = [ours - theirs for ours, theirs in zip(matches, exact_matches(base_texts, holes), strict=True)]
    gain = bootstrap(gains, [hole.commit or hole.path for hole in holes])
    print(f"{name}: {fmean(matches):.1%}, which is {in_points(gain)}")


def main() -> None:
    parser = replay.parser(__doc__)
    parser.add_argument("--lines", type=int, default=40)
    parser.add_argument("--ollama", help="the program, to count the answers that end there too")
    parser.add_argument("--no-ring", action="store_true", help="send no chunks of other code")
    arguments = parser.parse_args()
    generation = fit_of(arguments.run)
    build_export(generation)  # the runs of curve.py have none
    eval_set = EvalSet.draw(load_corpus(generation.corpus), Languages(), LINES_PER_RUN * arguments.lines, seed=1)
    holes = draw_cursors(eval_set.first_lines(arguments.lines))
    systems = LocalSystems.of(generation, Runtime())
    served_texts = ask_repotune(systems, eval_set, holes)
    base_texts = ask_base(arguments.llama_server, systems, holes)
    bodies: list[dict[str, Any]] = list(map(infill_body, holes))
    if eval_set.replay and not arguments.no_ring:
        bodies = [
            body | {"input_extra": ring_of(hole, eval_set.replay)} for body, hole in zip(bodies, holes, strict=True)
        ]
    replies = ask_export(arguments.llama_server, generation, bodies)

    print(f"the base in llama-server: {fmean(exact_matches(base_texts, holes)):.1%} of {len(holes)}")
    print_gain("the export in llama-server", [reply["content"] for reply in replies], base_texts, holes)
    print_gain("repotune serve", served_texts, base_texts, holes)
    print(f"{fmean(reply['stop_type'] != 'limit' for reply in replies):.1%} of the export's answers ended in time")
    if arguments.ollama:
        replies = ask_ollama(arguments.ollama, generation, holes[::CURSORS_PER_LINE])
        ended = [reply for reply in replies if reply["done_reason"] == "stop"]
        print(f"{len(ended)} of {len(replies)} ended in Ollama")


if __name__ == "__main__":
    main()
