"""Replayed commits for the benchmarks that need no run, and an untuned model to ask about them."""

import argparse
from pathlib import Path

from repotune.core.config.sections import CorpusSettings, Precision
from repotune.core.corpus.document import Corpus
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

CPU = "cpu"


def add_repositories(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--since", default="HEAD~150", help="the commit after which each is replayed")


def replayed(repository: Path, since: str) -> Corpus:
    return scan([repository], CorpusSettings(), since)


def open_completer(name: str, precision: Precision = "auto") -> Completer:
    """Load a hub model or a model folder, in the layout that it is served in."""
    folder = locate(name)
    model = load_model(folder, CPU, precision)
    return make_completer(model, trained_layout(folder) or untuned_layout(model, name, CPU))


def with_reading(like: Completer, reading: Reading, codebase: Codebase) -> Completer:
    """Return a completer with the same weights and layout, and with caches of its own."""
    engine = Engine(like.engine.model, LookupDrafter(), like.engine.context)
    engine.reading = reading
    return Completer(engine, PromptBuilder(engine.tokenizer, like.builder.layout, codebase))
