"""What does the second line cost, in characters saved by the typing replay?

Lines of code are drawn at random. One is touched if its prompt differs with the protection, or if it holds a
withheld literal. Only touched lines are scored, in both arms, and the others count as unchanged.

python benchmarks/withholding.py FOLDER ...
"""

import argparse
import math
import re
from pathlib import Path
from random import Random
from statistics import fmean, stdev

from common import BASE
from leaks import base_completer, retrieving_from

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.scan import scan
from repotune.core.corpus.secrets import MASK, find_withheld
from repotune.core.engine.completer import Completer
from repotune.core.runs.open_model import DEFAULT_THRESHOLD
from repotune.evaluate.keyboard import TypedLine, replay_typing
from repotune.evaluate.passes import LinePass

CODE_LINE = re.compile(r"^[ \t]*+(?!#|//)(.{4,200})$", re.MULTILINE)
Z_95 = 1.96


def lines_in(documents: list[Document]) -> list[Hole]:
    return [
        Hole(document.text, *line.span(1), document.path, document.language)
        for document in documents
        if document.code
        for line in CODE_LINE.finditer(document.text)
        if MASK not in line[1]
    ]


def characters_saved(completer: Completer, hole: Hole) -> int:
    return replay_typing([TypedLine.of(LinePass.over(completer, hole))], DEFAULT_THRESHOLD).characters_saved


def measure(folder: Path, plain: Completer, num_lines: int) -> list[tuple[int, int]]:
    """Return each drawn line's length, and the characters that the protection loses on it."""
    documents = list(scan([folder], CorpusSettings()).documents)
    withheld = {document.text[start:end] for document in documents for start, end in find_withheld(document.text)}
    protected = retrieving_from(documents, plain, protected=True)
    unprotected = retrieving_from(documents, plain, protected=False)
    lines = lines_in(documents)
    results = []
    num_touched = 0
    for hole in Random(0).sample(lines, min(num_lines, len(lines))):
        lost = 0
        if protected.prompt(hole) != unprotected.prompt(hole) or any(literal in hole.middle for literal in withheld):
            num_touched += 1
            lost = characters_saved(unprotected, hole) - characters_saved(protected, hole)
        results.append((len(hole.middle), lost))
    show(f"{folder}, {num_touched} touched", results)
    return results


def show(title: str, results: list[tuple[int, int]]) -> None:
    mean_length = fmean(length for length, _ in results)
    share_lost = fmean(lost for _, lost in results) / mean_length
    residuals = [lost - share_lost * length for length, lost in results]
    margin = Z_95 * stdev(residuals) / math.sqrt(len(results)) / mean_length
    print(f"{title}, of {len(results)} lines: {100 * share_lost:.2f} ± {100 * margin:.2f} points lost", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--base", default=BASE)
    parser.add_argument("--lines", type=int, default=600, help="drawn from each folder")
    arguments = parser.parse_args()
    plain = base_completer(arguments.base)
    results = [result for folder in arguments.folders for result in measure(folder, plain, arguments.lines)]
    show("All together", results)


if __name__ == "__main__":
    main()
