"""What do cursor context and the blend cost at each key, and does the engine save what the fast replay says?

python benchmarks/keys.py path/to/ripgrep
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import BASE

from repotune.core.config.sections import CorpusSettings, Runtime
from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.engine.assembly import make_completer
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.folders import locate
from repotune.core.runs.opening import UNMEASURED_THRESHOLD
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import whole_line
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.passes import LinePass
from repotune.evaluate.systems import LocalSystems


def type_line(completer: Completer, line: Hole, options: Options) -> tuple[list[float], list[int]]:
    """The seconds of each key that the model answers, and the characters saved, suggestions shown and right ones."""
    seconds, saved, shown, right, cursor = [], 0, 0, 0, line.start
    while cursor < line.end:
        started = time.perf_counter()
        completion = completer.complete(line.text[:cursor], line.suffix, line.path, options)
        text = completion.text
        if not completion.typed_through:
            seconds.append(time.perf_counter() - started)
            shown += bool(text)
        if text and line.text.startswith(text, cursor, line.end):
            saved, right, cursor = saved + len(text) - 1, right + 1, cursor + len(text)
        else:
            cursor += 1
    return seconds, [saved, shown, right]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--lines", type=int, default=60)
    arguments = parser.parse_args()
    eval_set = EvalSet(scan([arguments.repository], CorpusSettings()), Languages(), 4 * arguments.lines, seed=0)
    lines = [whole_line(hole) for hole in eval_set.headline(arguments.lines)]
    local = LocalSystems(locate(arguments.base), arguments.base, Runtime())
    model, codebase = local.load("base"), eval_set.codebase
    layout = local.completer("base", None).builder.layout
    layouts = {"snippets by the window": replace(layout, cursor_context=False, blend=False), "the defaults": layout}
    completers = {
        name: make_completer(model, own, codebase, LookupDrafter(codebase.index(model.tokenizer)))
        for name, own in layouts.items()
    }
    options = Options(scope="line", threshold=UNMEASURED_THRESHOLD, part_of_line=True)
    typed = {name: [] for name in layouts}
    for line in lines:  # in turns, since a machine's speed drifts
        for name, completer in completers.items():
            typed[name].append(type_line(completer, line, options))
    characters = sum(len(line.middle) for line in lines)
    for name, own in typed.items():
        within = np.median([taken for seconds, _ in own for taken in seconds[1:]])
        first = np.median([seconds[0] for seconds, _ in own])
        saved, shown, right = np.sum([counts for _, counts in own], 0)
        print(f"{name}: {1000 * within:.1f} ms within a line, {1000 * first:.0f} ms for its first key; ", end="")
        print(f"saves {saved / characters:.1%}, and {right / shown:.1%} of {shown} shown are right")
    fast = replay_typing([TypedLine.of(LinePass.over(completer, line)) for line in lines], UNMEASURED_THRESHOLD)
    print(f"the fast replay: saves {fast.share_saved:.1%}, and {fast.share_right:.1%} of {fast.shown} shown are right")


if __name__ == "__main__":
    main()
