"""RepoEval's line task (arXiv 2303.12570): write a whole line, from the text above it and the repository's other files.

The lines are drawn again by the paper's rule, and so are not the published ones: at random from each repository's
Python files, with no comment, none twice, and none under five tokens. Neither a line's indent nor what is below it is
seen.

python benchmarks/repoeval.py repoeval/*
"""

import argparse
import math
import re
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean

from commits import open_completer, with_reading
from rapidfuzz.distance import Levenshtein

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.scan import scan
from repotune.core.engine.completer import Completer, Options
from repotune.core.progress import bar, show_notes
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.reading import IN_BLOCKS
from repotune.core.prompt.tokenizer import Tokenizer

MODEL = "HuggingFaceTB/SmolLM2-360M"
FEWEST_TOKENS = 5
MAX_TOKENS = 100
CODE_LINE = re.compile(r"^[ \t]*+[^#\n].*$", re.MULTILINE)
FIRST_LINE = re.compile(r"\s*(\S.*)\n")
Z_95 = 1.96


def draw_lines(documents: list[Document], tokenizer: Tokenizer, count: int) -> list[Hole]:
    lines = [(document, match) for document in documents for match in CODE_LINE.finditer(document.text)]
    Random(0).shuffle(lines)
    drawn: dict[str, Hole] = {}
    for document, match in lines:
        if len(drawn) < count and len(tokenizer.encode(match[0].strip())) >= FEWEST_TOKENS:
            hole = Hole(document.text[: match.end()], match.start(), match.end(), document.path, document.language)
            drawn.setdefault(match[0].strip(), hole)
    return list(drawn.values())


def first_line(completer: Completer, hole: Hole) -> str:
    """Return the first line with text that the model writes, which is what the paper's scorer compares."""
    request = completer.request(hole, Options(MAX_TOKENS, "line"))
    generation = completer.engine.generate(replace(request, is_done=lambda so_far: bool(FIRST_LINE.match(so_far.text))))
    return generation.text.strip().partition("\n")[0].strip()


def show(title: str, pairs: list[tuple[str, str]]) -> None:
    exact = fmean(written == truth for written, truth in pairs)
    margin = Z_95 * math.sqrt(exact * (1 - exact) / len(pairs))
    similarity = fmean(Levenshtein.normalized_similarity(written, truth) for written, truth in pairs)
    print(
        f"{title}: {len(pairs)} lines, {exact:.1%} ± {margin:.1%} exact, edit similarity {similarity:.1%}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--lines", type=int, default=200, help="of each repository")
    arguments = parser.parse_args()
    show_notes()
    loaded = open_completer(arguments.model)
    pairs = []
    for repository in arguments.repositories:
        # The paper's retriever sees the files that are similar to the cursor's, as a server's index does.
        corpus = scan([repository], CorpusSettings(include=("*.py",), hold_out="files"))
        documents = [replace(document, group="") for document in corpus.documents]
        completer = with_reading(loaded, IN_BLOCKS, Codebase(documents))
        lines = draw_lines(documents, loaded.engine.tokenizer, arguments.lines)
        with bar(repository.name, len(lines)) as advance:
            for number, line in enumerate(lines, 1):
                pairs.append((first_line(completer, line), line.middle.strip()))
                advance(number, "")
        show(repository.name, pairs[-len(lines) :])
    show("All together", pairs)


if __name__ == "__main__":
    main()
