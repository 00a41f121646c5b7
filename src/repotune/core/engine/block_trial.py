"""A trial of whether a model predicts about the same with block attention as with full attention.

It is made on repotune's own source, which is at hand wherever this runs, and which is nobody's private code.
"""

import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from random import Random

import numpy as np
from pydantic import BaseModel

from repotune.core.corpus.document import Document, Hole
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import Engine
from repotune.core.engine.jobs import Steps
from repotune.core.engine.sampler import log_softmax
from repotune.core.model.loading import Model
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.reading import IN_BLOCKS

MAX_DIVERGENCE = 0.08
"""The most that a base's predictions may move, as a KL divergence in nats a token."""

_PACKAGES = ("repotune.core.engine", "repotune.core.prompt")
_STATEMENT = re.compile(r"^ {4,}([a-z_][^\n]{20,70})$", re.MULTILINE)
_FIRST_CHARACTER = 1500  # of a file that may be asked for, so that its prefix is a long block
_FEWEST_LINES = 8
_MOST_LINES = 32
_STANDARD_ERRORS = 3  # by which a result must be clear for the trial to end early


class BlockTrial(BaseModel):
    divergence: float
    lines: int

    @property
    def is_conclusive(self) -> bool:
        return self.lines >= _FEWEST_LINES

    @property
    def passed(self) -> bool:
        return self.is_conclusive and self.divergence <= MAX_DIVERGENCE


def block_trial_steps(model: Model, layout: Layout) -> Steps[BlockTrial]:
    """Read some prompts in both ways. An engine of its own does that, so that no request loses its cache."""
    documents = list(_own_source())
    engine = Engine(model, context=layout.limit, cache_megabytes=0)
    engine.reading = IN_BLOCKS
    completer = Completer(engine, PromptBuilder(model.tokenizer, layout, Codebase(documents)))
    divergences: list[float] = []
    for hole in islice(_lines(documents), _MOST_LINES):
        prompt = completer.prompt(hole)
        if not prompt.blocks:  # such a prompt proves nothing
            continue
        answer = prompt.answer_ids(model.tokenizer, hole.middle)[: engine.context - len(prompt.ids)]
        ids = [*prompt.ids, *answer]
        full = yield from engine.logits_steps(ids, len(answer) + 1)
        apart = yield from engine.logits_steps(ids, len(answer) + 1, prompt.blocks)
        divergences.append(float(np.mean(list(map(_divergence, full, apart)))))
        if _is_clear(divergences):
            break
    return BlockTrial(divergence=float(np.mean(divergences or [0])), lines=len(divergences))


def _own_source() -> Iterator[Document]:
    for package in _PACKAGES:
        for file in sorted(files(package).iterdir(), key=lambda file: file.name):
            if file.name.endswith(".py"):
                yield Document(f"{package.replace('.', '/')}/{file.name}", "python", file.read_text("utf-8"))


def _lines(documents: list[Document]) -> Iterator[Hole]:
    holes = []
    for document in documents:
        for match in _STATEMENT.finditer(document.text, _FIRST_CHARACTER):
            holes.append(Hole(document.text, match.start(1), match.end(1), document.path, document.language))
    yield from Random(0).sample(holes, len(holes))


def _divergence(full_logits: np.ndarray, apart_logits: np.ndarray) -> float:
    full = log_softmax(full_logits)
    return float(np.sum(np.exp(full) * (full - log_softmax(apart_logits))))


def _is_clear(divergences: list[float]) -> bool:
    if len(divergences) < _FEWEST_LINES:
        return False
    standard_error = np.std(divergences, ddof=1) / np.sqrt(len(divergences))
    return bool(abs(np.mean(divergences) - MAX_DIVERGENCE) > _STANDARD_ERRORS * standard_error)
