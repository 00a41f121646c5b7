"""What do snippets and the blend cost at each key, and does the engine save what the fast replay says?

python benchmarks/keys.py path/to/ripgrep
"""

import argparse
from pathlib import Path

import numpy as np
from common import BASE
from typist import Passage, Tally, type_passage

from repotune.core.config.sections import CorpusSettings, Runtime
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.engine.completer import Options
from repotune.core.model.folders import locate
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.open_model import DEFAULT_THRESHOLD
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import whole_line
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.passes import LinePass
from repotune.evaluate.replayed import LINES_PER_RUN
from repotune.evaluate.systems import LocalSystems

OPTIONS = Options(scope="line", threshold=DEFAULT_THRESHOLD)


def describe(tallies: list[Tally]) -> str:
    milliseconds = 1000 * np.median([seconds for tally in tallies for seconds in tally.seconds])
    num_right = sum(tally.right for tally in tallies)
    num_shown = sum(len(tally.shown) for tally in tallies)
    num_saved = sum(tally.accepted_keys for tally in tallies) - num_right  # accepting takes a key
    share_saved = num_saved / sum(tally.keys for tally in tallies)
    share_right = num_right / max(1, num_shown)
    saving = f"saves {share_saved:.1%}, and {share_right:.1%} of {num_shown} shown are right"
    return f"{milliseconds:.1f} ms within a line; {saving}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--lines", type=int, default=60)
    arguments = parser.parse_args()
    corpus = scan([arguments.repository], CorpusSettings())
    eval_set = EvalSet.draw(corpus, Languages(), LINES_PER_RUN * arguments.lines, seed=0)
    lines = [whole_line(hole) for hole in eval_set.first_lines(arguments.lines)]
    systems = LocalSystems(locate(arguments.base), arguments.base, Runtime())
    live = Codebase()
    with_context = systems.completer("base", live)
    completers = {"no context": systems.completer("base", None), "the defaults": with_context}
    tallies: dict[str, list[Tally]] = {name: [] for name in completers}
    for line in lines:  # in turns, since a machine's speed drifts
        live.replace(eval_set.codebase.snapshot_at(line, with_context.engine.tokenizer))
        for name, completer in completers.items():
            tallies[name].append(type_passage(completer, Passage(line, line.end), OPTIONS))
    for name, own in tallies.items():
        print(f"{name}: {describe(own)}")
    replayed = systems.completer("base", eval_set.codebase)
    fast = replay_typing([TypedLine.of(LinePass.over(replayed, line)) for line in lines], DEFAULT_THRESHOLD)
    print(f"the fast replay: saves {fast.share_saved:.1%}, and {fast.share_right:.1%} of {fast.shown} shown are right")


if __name__ == "__main__":
    main()
