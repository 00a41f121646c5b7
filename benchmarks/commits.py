"""Replayed commits for the benchmarks that need no run, and an untuned model to ask about them."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from repotune.core.config.sections import CorpusSettings, Precision
from repotune.core.corpus.document import Corpus, Hole, Split
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.replay import CommitReplay
from repotune.core.corpus.scan import scan
from repotune.core.engine.assembly import make_completer, untuned_layout
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.folders import locate
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.reading import Reading
from repotune.core.runs.layouts import trained_layout
from repotune.evaluate.holes import headline_holes, whole_line
from repotune.evaluate.replayed import choose_lines

CPU = "cpu"
EARLIER_COMMITS = 300


def add_repositories(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--since", default="HEAD~150", help="the commit after which each is replayed")


def replayed(repository: Path, since: str) -> Corpus:
    return scan([repository], CorpusSettings(), since)


def earlier_replay(repository: Path, since: str) -> CommitReplay:
    """Return the replay of the commits before `since`. Settings are chosen on those, and reported on the later ones."""
    commit = subprocess.check_output(["git", "-C", repository, "rev-parse", since], text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", repository, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
        return CommitReplay(replayed(Path(folder), f"HEAD~{EARLIER_COMMITS}"))


def runs_of_lines(replay: CommitReplay, side: Split, count: int) -> list[list[Hole]]:
    """Return `count` whole lines, in runs that were typed one after another."""
    clusters = choose_lines(replay, side, Languages(), count, seed=0)
    return [[whole_line(hole) for hole in headline_holes(cluster)] for cluster in clusters]


def open_completer(name: str, precision: Precision = "auto", mapped: bool = False) -> Completer:
    """Load a hub model or a model folder, in the layout that it is served in."""
    folder = locate(name)
    model = load_model(folder, CPU, precision, mapped=mapped)
    return make_completer(model, trained_layout(folder) or untuned_layout(model, name, CPU))


def with_reading(like: Completer, reading: Reading, codebase: Codebase) -> Completer:
    """Return a completer with the same weights and layout, and with caches of its own."""
    engine = Engine(like.engine.model, LookupDrafter(), like.engine.context)
    engine.reading = reading
    return Completer(engine, PromptBuilder(engine.tokenizer, like.builder.layout, codebase))
