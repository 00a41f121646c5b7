"""How many holes a second does one pass over each line score, beside generating an answer for one hole of each?

python benchmarks/scoring.py runs/smolagents-342a8ea0
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from repotune.core.config.sections import Runtime
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import BatchCompleter, Options
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import HEADLINE
from repotune.evaluate.scoring import MAX_TOKENS, answer_holes
from repotune.evaluate.systems import LocalSystems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--lines", type=int, default=24)
    arguments = parser.parse_args()
    run, languages = Run.open(arguments.run), Languages()
    eval_set = EvalSet(load_corpus(run.corpus), languages, arguments.lines, seed=0)
    fast = LocalSystems.of(run, Runtime()).completer("tuned", eval_set.codebase)
    fast.complete("import os\n", "")
    scorers = {"generating": BatchCompleter(fast.engine, fast.builder), "one pass": fast}
    seconds, holes, agreeing = dict.fromkeys(scorers, 0.0), dict.fromkeys(scorers, 0), 0
    for cluster in eval_set.clusters:
        lines = [hole for hole in cluster if hole.kind == HEADLINE]
        for name, scorer in scorers.items():
            fast.forget()
            started = time.perf_counter()
            [answers] = answer_holes(name, scorer, [lines], languages)
            seconds[name] += time.perf_counter() - started
            holes[name] += sum(len(answer.cursors) or 1 for answer in answers)
        for answer in answers:
            for start, right in answer.cursors.items():
                hole = replace(answer.hole, start=start)
                [completion] = fast.complete_holes([(hole, Options(MAX_TOKENS, "line"))])
                agreeing += right == (completion.text.strip() == hole.middle.strip())
    rates = {name: holes[name] / seconds[name] for name in scorers}
    print(*(f"{name}: {rate:.1f} holes a second" for name, rate in rates.items()), sep="\n")
    print(f"{rates['one pass'] / rates['generating']:.1f}x. Generation agrees at {agreeing} of {holes['one pass']}")


if __name__ == "__main__":
    main()
