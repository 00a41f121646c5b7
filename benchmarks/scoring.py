"""How many holes a second does one pass over each line score, beside generating an answer for one hole of each?

python benchmarks/scoring.py runs/smolagents-342a8ea0
"""

import argparse
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from headline import fit_of, held_out_set

from repotune.core.config.sections import Runtime
from repotune.core.corpus.document import Hole
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import BatchCompleter, Completer, Options
from repotune.evaluate.holes import headline_holes
from repotune.evaluate.scoring import MAX_TOKENS, Answer, answer_holes, summarize
from repotune.evaluate.systems import LocalSystems


@dataclass
class TimedScorer:
    name: str
    completer: BatchCompleter
    answers: list[Answer] = field(default_factory=list)
    seconds: float = 0.0

    def score(self, lines: list[Hole], languages: Languages) -> None:
        started = time.perf_counter()
        self.answers += answer_holes(self.name, self.completer, [lines], languages)
        self.seconds += time.perf_counter() - started

    @property
    def holes_per_second(self) -> float:
        return summarize(self.answers).cursors / self.seconds


def agreements(completer: Completer, answers: list[Answer]) -> list[bool]:
    """Return, for each cursor that a pass has scored, whether a generated answer scores the same."""
    agreeing = []
    for answer in answers:
        for start, is_right in answer.cursors.items():
            hole = replace(answer.hole, start=start)
            [completion] = completer.complete_holes([(hole, Options(MAX_TOKENS, "line"))])
            generated_is_right = completion.text.strip() == hole.middle.strip()
            agreeing.append(is_right == generated_is_right)
    return agreeing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--lines", type=int, default=24)
    arguments = parser.parse_args()
    generation = fit_of(arguments.run)
    eval_set = held_out_set(generation, arguments.lines)
    completer = LocalSystems.of(generation, Runtime()).completer("tuned", eval_set.codebase)
    completer.complete("import os\n", "")  # a warm-up
    generating = TimedScorer("generating", BatchCompleter(completer.engine, completer.builder))
    one_pass = TimedScorer("one pass", completer)
    for cluster in eval_set.clusters:  # in turns, since a machine's speed drifts
        for scorer in (generating, one_pass):
            completer.forget()
            scorer.score(headline_holes(cluster), eval_set.languages)

    for scorer in (generating, one_pass):
        print(f"{scorer.name}: {scorer.holes_per_second:.1f} holes a second", flush=True)
    ratio = one_pass.holes_per_second / generating.holes_per_second
    agreeing = agreements(completer, one_pass.answers)
    print(f"{ratio:.1f}x. Generation agrees at {agreeing.count(True)} of {len(agreeing)}")


if __name__ == "__main__":
    main()
