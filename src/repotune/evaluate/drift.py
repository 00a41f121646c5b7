"""What tuning and quantising cost: the loss on unrelated code, and agreement with the float model."""

import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from repotune.core.config.sections import Precision
from repotune.core.corpus.document import Corpus, Document
from repotune.core.engine.engine import Engine
from repotune.core.engine.sampler import log_probability
from repotune.core.model.device import free_memory
from repotune.core.model.folders import weight_bytes
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import DriftSection, RunReport
from repotune.evaluate.summary import export_warning
from repotune.evaluate.systems import LocalSystems

_MODULES = ("calendar", "configparser", "fractions", "ftplib", "gettext", "plistlib", "sched", "wave")
_PASSAGES, _PASSAGE_TOKENS = 6, 256

_AGREEMENT_PROMPTS = 12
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
        if warning := export_warning(report):
            unfit = replace(report.export, recommended=False)
            report = replace(report, summary=f"{warning} {report.summary}", export=unfit)
        completer = self.systems.completer("exported", None)
        holes = self.eval_set.headline(min(_AGREEMENT_PROMPTS, 1 + len(self.eval_set.clusters) // 10))
        prompts = [completer.prompt(hole).ids for hole in holes]
        quantized = top_tokens(completer.engine, prompts)
        del completer
        self.systems.release()
        stored = weight_bytes(self.systems.base)
        exact: Precision = "bfloat16" if stored > _LARGEST_IN_FLOAT32 else "float32"
        if stored * (2 if exact == "float32" else 1) > _MOST_OF_MEMORY * free_memory(self.systems.device):
            return report.with_caveats(
                "The float model does not fit this device, so the export is not compared with it."
            )
        floating = top_tokens(Engine(self.systems.load("tuned", exact)), prompts)
        agreement = float((quantized == floating).mean())
        return replace(report, export=replace(report.export, agreement=agreement, positions=len(floating)))


def unrelated_code(documents: Sequence[Document]) -> list[str]:
    """Passages of Python's standard library, which is at hand wherever this runs. None is in the corpus."""
    files = (Path(sysconfig.get_path("stdlib"), f"{module}.py") for module in _MODULES)
    texts = (file.read_text(encoding="utf-8") for file in files if file.is_file())
    passages = (text[len(text) // 2 :].partition("\n")[2][: 8 * _PASSAGE_TOKENS] for text in texts)
    return [passage for passage in passages if not any(passage[:200] in document.text for document in documents)][
        :_PASSAGES
    ]


def plain_text_loss(engine: Engine, passages: Sequence[str]) -> float | None:
    """Nats a token."""
    losses = []
    for passage in passages:
        ids = engine.tokenizer.encode(passage)[: min(_PASSAGE_TOKENS, engine.context)]
        logits = engine.logits(ids[:-1], len(ids) - 1)
        losses += [-log_probability(row, target) for row, target in zip(logits, ids[1:], strict=True)]
    return float(np.mean(losses)) if losses else None


def top_tokens(engine: Engine, sequences: Sequence[Sequence[int]], last: int = 256) -> np.ndarray:
    """The model's first choice at the `last` positions of each sequence."""
    return np.concatenate([engine.logits(ids, min(last, len(ids))).argmax(1) for ids in sequences])
