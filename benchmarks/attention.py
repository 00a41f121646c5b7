"""What do block attention and lasting snippets cost, against new snippets and full attention at every line?

Both are asked for the same lines of replayed commits, with the blend. The loss is that of a whole line with its end.

python benchmarks/attention.py smolagents go-sdk ripgrep
"""

import argparse

from commits import add_repositories, open_completer, replayed, with_reading
from common import BASE
from line_scores import LineScore, describe, difference, score_line

from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import Completer
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.reading import EACH_LINE_ANEW, IN_BLOCKS, WHOLE, Reading
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.holes import headline_holes, whole_line

REFERENCE = "each line anew"
READINGS = {"blocks": IN_BLOCKS, "whole": WHOLE}


def show(title: str, scores: dict[str, list[LineScore]]) -> None:
    """The first system is the one that the others are compared with."""
    reference = next(iter(scores.values()))
    print(f"{title}: {len(reference)} lines of {len({score.commit for score in reference})} commits")
    for name, own in scores.items():
        change = "" if own is reference else f"; {difference(own, reference)}"
        print(f"  {name}: {describe(own)}{change}", flush=True)


def compare(systems: dict[str, tuple[Completer, Reading]], arguments: argparse.Namespace) -> None:
    pooled: dict[str, list[LineScore]] = {name: [] for name in systems}
    for repository in arguments.repositories:
        eval_set = EvalSet.draw(replayed(repository, arguments.since), Languages(), arguments.lines, seed=0)
        lines = list(map(whole_line, headline_holes(*eval_set.clusters)))
        completers = {name: with_reading(*system, eval_set.codebase) for name, system in systems.items()}
        with bar(repository.name, len(lines)) as advance:
            for number, line in enumerate(lines, 1):
                for name, completer in completers.items():
                    pooled[name].append(score_line(completer, line))
                advance(number, "")
        show(repository.name, {name: scores[-len(lines) :] for name, scores in pooled.items()})
    if len(arguments.repositories) > 1:
        show("All together", pooled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_repositories(parser)
    parser.add_argument("--model", default=BASE, help="a hub name, or a model folder such as RUN/generations/1/model")
    parser.add_argument("--lines", type=int, default=300, help="of each repository")
    parser.add_argument("--readings", nargs="+", default=["blocks"], choices=READINGS)
    arguments = parser.parse_args()
    show_notes()
    loaded = open_completer(arguments.model)
    readings = {REFERENCE: EACH_LINE_ANEW} | {name: READINGS[name] for name in arguments.readings}
    compare({name: (loaded, reading) for name, reading in readings.items()}, arguments)


if __name__ == "__main__":
    main()
