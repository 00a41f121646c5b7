"""What tuning and quantising cost: the loss on unrelated code, and the export's agreement with the float model."""

import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from repotune.core.config.sections import Precision
from repotune.core.corpus.document import Corpus, Document
from repotune.core.engine.engine import Engine
from repotune.core.engine.sampler import log_probability
from repotune.core.model.device import choose_dtype, free_memory
from repotune.core.model.folders import weight_bytes
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import DriftSection, RunReport
from repotune.evaluate.systems import LocalSystems

_MODULES = ("calendar", "configparser", "fractions", "ftplib", "gettext", "plistlib", "sched", "wave")
_PASSAGES = 6
_PASSAGE_TOKENS = 256
_PASSAGE_CHARACTERS = 8 * _PASSAGE_TOKENS
_RECOGNISED_BY = 200  # characters of a passage, which the corpus must not hold

_AGREEMENT_PROMPTS = 12
_CLUSTERS_PER_AGREEMENT_PROMPT = 10
_LARGEST_IN_FLOAT32 = 2_000_000_000  # bytes as stored
_MOST_OF_MEMORY = 0.8


@dataclass(frozen=True)
class DriftScorer:
    systems: LocalSystems
    corpus: Corpus

    def add_to(self, report: RunReport) -> RunReport:
        passages = unrelated_code(self.corpus.documents)
        base = plain_text_loss(self.systems.generator("base"), passages)
        tuned = plain_text_loss(self.systems.generator("tuned"), passages)
        if base is None or tuned is None:
            return report
        return replace(report, unrelated_code=DriftSection(base, tuned, tuned - base))


@dataclass(frozen=True)
class ExportScorer:
    systems: LocalSystems
    eval_set: EvalSet

    def add_to(self, report: RunReport) -> RunReport:
        if report.export.missing:
            return report.with_caveats(f"There is no GGUF file: {report.export.missing}.")
        completer = self.systems.completer("exported", None)
        count = min(_AGREEMENT_PROMPTS, 1 + len(self.eval_set.sample) // _CLUSTERS_PER_AGREEMENT_PROMPT)
        prompts = [completer.prompt(hole).ids for hole in self.eval_set.first_lines(count)]
        quantized = top_tokens(completer.engine, prompts)
        del completer
        self.systems.release()

        precision = reference_precision(weight_bytes(self.systems.base), self.systems.device)
        if precision is None:
            return report.with_caveats(
                "The float model does not fit this device, so the export is not compared with it."
            )
        unquantized = top_tokens(Engine(self.systems.load("tuned", precision)), prompts)
        agreement = float((quantized == unquantized).mean())
        return replace(report, export=replace(report.export, agreement=agreement, positions=len(unquantized)))


def reference_precision(stored_bytes: int, device: torch.device) -> Precision | None:
    """Return the float type to compare the export with, or None if none fits. Many CPUs only emulate bfloat16."""
    room = _MOST_OF_MEMORY * free_memory(device)
    fastest = choose_dtype(device)
    wants_float32 = stored_bytes <= _LARGEST_IN_FLOAT32 or fastest == torch.float32
    if wants_float32 and 2 * stored_bytes <= room:
        return "float32"
    if stored_bytes > room:
        return None
    return "float16" if fastest == torch.float16 else "bfloat16"


def unrelated_code(documents: Sequence[Document]) -> list[str]:
    """Return passages of Python's standard library, which is at hand wherever this runs. None is in the corpus."""
    passages = []
    for module in _MODULES:
        file = Path(sysconfig.get_path("stdlib"), f"{module}.py")
        if not file.is_file():
            continue
        text = file.read_text(encoding="utf-8")
        passage = text[len(text) // 2 :].partition("\n")[2][:_PASSAGE_CHARACTERS]
        if not any(passage[:_RECOGNISED_BY] in document.text for document in documents):
            passages.append(passage)
    return passages[:_PASSAGES]


def plain_text_loss(engine: Engine, passages: Sequence[str]) -> float | None:
    """Return the mean loss, in nats a token."""
    losses = []
    for passage in passages:
        ids = engine.tokenizer.encode(passage)[: min(_PASSAGE_TOKENS, engine.context)]
        logits = engine.logits(ids[:-1], len(ids) - 1)
        losses += [-log_probability(row, target) for row, target in zip(logits, ids[1:], strict=True)]
    return float(np.mean(losses)) if losses else None


def top_tokens(engine: Engine, sequences: Sequence[Sequence[int]], last: int = 256) -> np.ndarray:
    """Return the model's first choice at the `last` positions of each sequence."""
    return np.concatenate([engine.logits(ids, min(last, len(ids))).argmax(1) for ids in sequences])
