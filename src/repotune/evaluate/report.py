"""The report as a typed value. Its field names are the keys of `report.json`."""

import datetime
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final, Protocol, Self

from pydantic import TypeAdapter

from repotune.core.engine.showing import net_keys
from repotune.core.runs.decision import System
from repotune.core.runs.generation import RunGeneration, TrainingSummary
from repotune.evaluate.scoring import Scores
from repotune.evaluate.verdict import Interval, Outcome, Verdict

BASELINE: Final = "base_retrieval"


@dataclass(frozen=True)
class ComparedScores(Scores):
    versus_baseline: Verdict | None


@dataclass(frozen=True)
class TypingSection:
    threshold: float = 0.0
    lines: int = 0
    characters: int = 0
    characters_saved: int = 0
    """Characters that accepted suggestions wrote, less one key press for accepting each."""
    shown: int = 0
    shown_right: int = 0
    share_saved: float | None = None
    share_right: float | None = None
    threshold_is_default: bool = False
    """True if there were too few validation lines to choose a threshold."""

    @property
    def keys_saved(self) -> float:
        """The saving after the cost of reading and accepting the right suggestions, and of reading the wrong ones."""
        num_wrong = self.shown - self.shown_right
        return net_keys(self.characters_saved + self.shown_right, self.shown_right, num_wrong)

    @property
    def share_of_keys_saved(self) -> float | None:
        return self.keys_saved / self.characters if self.characters else None


@dataclass(frozen=True)
class SystemScores(ComparedScores):
    """One system's scores on the holes that run to the end of a line. `by_kind` has the other kinds too."""

    by_kind: dict[str, ComparedScores]
    by_language: dict[str, ComparedScores]
    by_slice: dict[str, ComparedScores]
    """`with_a_word`, `name_from_another_file` and `nothing_below`, where there are such lines."""
    invented_names: float | None
    """The share of its answers that use a name which exists nowhere in the repository."""
    ran_on: float
    """The share of its answers that never ended, and were cut off at the limit of tokens."""
    blend: bool
    typing: TypingSection | None


@dataclass(frozen=True)
class HoleAnswer:
    text: str
    exact_match: bool
    confidence: float


@dataclass(frozen=True)
class ScoredHole:
    path: str
    line: int
    column: int
    kind: str
    language: str
    before: str
    middle: str
    answers: dict[str, HoleAnswer]
    """The answer of each system that was asked, by its name."""
    commit: str | None = None
    """The commit in which the line was typed, if it comes from a replay."""


@dataclass(frozen=True)
class DriftSection:
    """The loss on unrelated code, in nats a token."""

    base: float
    tuned: float
    change: float


@dataclass(frozen=True)
class ExportSection:
    missing: str | None = None
    """Why there is no GGUF file."""
    quantization: str | None = None
    agreement: float | None = None
    """The share of `positions` at which the file's top token is the float model's."""
    positions: int = 0
    command: str | None = None
    recommended: bool = True
    """False if the tuned export is not the one that the run offers, because it or the tuned model lost to the base."""


@dataclass(frozen=True)
class EditScores:
    exact_match: float | None
    false_alarms: float | None
    share_right: float | None
    parse_rate: float | None


@dataclass(frozen=True)
class EditComparison:
    due: int
    quiet: int
    """How many cases had no change due."""
    commits: int
    systems: dict[str, EditScores]
    versus_repeat_last: Interval


@dataclass(frozen=True)
class EditSection:
    threshold: float
    held_out: str
    caveats: tuple[str, ...]
    real: EditComparison | None
    made_up: EditComparison | None


@dataclass(frozen=True, kw_only=True)
class Report:
    """How some systems did on the same holes. Without a tuned one there is no verdict."""

    verdict: Outcome | None = None
    summary: str = ""
    caveats: tuple[str, ...] = ()
    files: int = 0
    commits: int = 0
    cut_off: str | None = None
    """The commit after which the lines were written. It is None if they come from held-out files."""
    systems: dict[str, SystemScores] = field(default_factory=dict)
    holes: tuple[ScoredHole, ...] = ()
    tuned_versus_base: Verdict | None = None
    """The whole gain, of retrieval and training together."""

    def with_caveats(self, *caveats: str) -> Self:
        return replace(self, caveats=(*self.caveats, *caveats))

    def to_json(self) -> dict[str, Any]:
        return dict(TypeAdapter(type(self)).dump_python(self, mode="json"))

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(values)


@dataclass(frozen=True, kw_only=True)
class RunReport(Report):
    name: str
    base: str
    precision: str
    training: TrainingSummary
    sampler_path: str | None
    folder: str
    sources: tuple[str, ...]
    commit: str | None
    date: str
    serves: System = "tuned"
    serves_another: bool = False
    """True if the tuned model that the run serves is not the one that this report is on."""
    why_served: str = ""
    """The last sentences of the summary, which say what the run serves and why."""
    typing: TypingSection = TypingSection()
    unrelated_code: DriftSection | None = None
    export: ExportSection = ExportSection()
    edits: EditSection | None = None
    reply_loss: Interval | None = None

    @classmethod
    def blank(cls, generation: RunGeneration, precision: str) -> Self:
        """Return a report with what is known before any scorer has added to it."""
        record = generation.record
        return cls(
            name=", ".join(Path(source).name for source in record.sources),
            base=record.base,
            precision=precision,
            training=generation.training,
            sampler_path=record.sampler_path,
            folder=str(generation.run_folder),
            sources=tuple(record.sources),
            commit=record.commit,
            date=datetime.date.today().isoformat(),
            export=_export_section(generation),
        )


class Scorer(Protocol):
    def add_to(self, report: RunReport) -> RunReport:
        """Measure one thing, and give the report with that section filled in. Earlier scorers' sections may be read."""


def _export_section(generation: RunGeneration) -> ExportSection:
    record = generation.record
    if generation.has_gguf:
        return ExportSection(quantization=record.exported)
    unwritten = "it has not been written; `repotune export` writes it"
    return ExportSection(missing=record.left_remote or record.gguf_missing or unwritten)
