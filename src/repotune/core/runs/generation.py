"""One generation of a run: a trained model, the code that it learned, and the record of how it was made.

Once a generation has its number, its weights and its snapshot never change. It can be scored and exported again, lost
files can be made again, and it can be told where its base and its sources have moved to.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from repotune.core import storage
from repotune.core.config.sections import ChatStyle, Quantization
from repotune.core.config.settings import Settings
from repotune.core.migrations import formats
from repotune.core.progress import log
from repotune.core.prompt.layout import Layout
from repotune.core.runs.assessment import Assessment
from repotune.errors import ModelError, StorageError

GENERATIONS = "generations"
PENDING = "pending"
FINAL = "final"
"""The folder, within a run, of the run that has learned the held-out files too."""
UNMEASURED = "-unmeasured"
"""The suffix of a `--final` run's model name."""

GGUF = "model.gguf"
MODELFILE = "Modelfile"
RECORD = "generation.json"
_SPARE_RECORD = ".generation.json.spare"  # nothing else in the folder could make the record again
_ASSESSMENT = "assessment.json"
_ROLLED_BACK = "rolled-back"

GenerationKind = Literal["fit", "refresh", "final"]
Ending = Literal["budget", "passes", "no_gain"]
"""Training ends with its budget, or sooner where more passes would overfit or validation has stopped improving."""


class Plan(BaseModel):
    """What was derived before the first step. A resumed run follows it, whatever the machine is like by then."""

    layout: Layout
    native: bool
    """True if the base came with FIM training."""
    taught: tuple[int, ...]
    """The markers whose embeddings are trained."""
    steps: int
    batch_tokens: int
    learning_rate: float
    context_weight: float
    dtype: str
    longest: int
    """The most tokens in an example."""
    most_steps: int | None = None
    """If this is set, the clock ends the training at this step or sooner, and `steps` was the first estimate."""
    patience: int | None = None
    """If this is set, training winds down once validation has not improved for so many steps."""
    anchors_per_window: float = 0.0
    """An anchor is unrelated text on which the model is held to its base."""


class TrainingSummary(BaseModel):
    best_step: int
    seconds: float
    passes: float
    device: str
    losses: list[float]
    validations: list[tuple[int, float]]
    rows: dict[str, int] = {}
    """How many rows of a dataset were `read`, `cut` and `left_out`."""
    tokens: int = 0
    """About how many tokens were read."""
    ended_by: Ending = "budget"
    is_validated: bool = True
    """False if `validations` are losses on a training batch, as in a refresh."""


class GenerationRecord(BaseModel):
    number: int
    kind: GenerationKind
    settings: Settings
    sources: list[str]
    base: str
    fingerprints: dict[str, str]
    commit: str | None = None
    """The commit that the repository was at, or was read as of."""
    plan: Plan | None = None
    training: TrainingSummary | None = None
    sampler_path: str | None = None
    """Where the weights are on Tinker."""
    left_remote: str | None = None
    """Why the model stays on Tinker, if it does."""
    exported: Quantization | None = None
    """The quantisation of `model.gguf`."""
    gguf_missing: str | None = None
    """Why there is no GGUF file, if there can be none."""


@dataclass
class RunGeneration:
    folder: Path
    run_folder: Path
    record: GenerationRecord
    assessment: Assessment | None = None
    """None while the generation is pending, and if its file is lost."""
    rolled_back: bool = False

    @classmethod
    def exists(cls, folder: Path) -> bool:
        return (folder / RECORD).is_file() or (folder / _SPARE_RECORD).is_file()

    @classmethod
    def open(cls, folder: Path) -> "RunGeneration":
        rolled_back = (folder / _ROLLED_BACK).exists()
        return cls(folder, folder.parent.parent, _read_record(folder), _read_assessment(folder), rolled_back)

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        for name in (RECORD, _SPARE_RECORD):
            formats.RUN.write(self.folder / name, self.record.model_dump(mode="json"))

    def assess(self, assessment: Assessment) -> None:
        formats.ASSESSMENT.write(self.folder / _ASSESSMENT, assessment.model_dump(mode="json"))
        self.assessment = assessment

    def roll_back(self) -> None:
        storage.write_text(self.folder / _ROLLED_BACK, "`repotune refresh --rollback` took this out of service.\n")
        self.rolled_back = True

    def check_local(self) -> None:
        if self.record.left_remote:
            raise ModelError(
                f"The model of {self.run_folder} stays on Tinker, because {self.record.left_remote}. Use its adapter/ "
                "elsewhere, or on a machine that can hold it run the same `repotune fit` with `tinker.merge: true`."
            )

    @property
    def is_pending(self) -> bool:
        return self.folder.name == PENDING

    @property
    def numbered_folder(self) -> Path:
        """The path by which a user can name this generation, also once it is no longer pending."""
        return self.run_folder / GENERATIONS / str(self.record.number)

    @property
    def is_unmeasured(self) -> bool:
        """True if the generation has learned every file, so that none is left for a verdict."""
        return self.record.kind == "final"

    @property
    def run_name(self) -> str:
        folder = self.run_folder.resolve()
        if self.is_unmeasured and folder.name == FINAL:
            return folder.parent.name
        return folder.name

    @property
    def model_name(self) -> str:
        return self.run_name + UNMEASURED if self.is_unmeasured else self.run_name

    @property
    def repositories(self) -> list[Path]:
        """Those of the sources that are folders today."""
        return [source for source in map(Path, self.record.sources) if source.is_dir()]

    @property
    def learned_edits(self) -> bool:
        return self.record.settings.edits.learn

    @property
    def chat_style(self) -> ChatStyle | None:
        """The style that conversations were learned in, if one was asked for."""
        return self.record.settings.dataset.prompt_format

    @property
    def asked_quantization(self) -> Quantization:
        """The quantisation that `fit` was asked to export."""
        return self.record.settings.export.quantization

    @property
    def quantization(self) -> Quantization:
        return self.record.exported or self.asked_quantization

    @property
    def plan(self) -> Plan:
        if self.record.plan is None:
            raise self._unfinished()
        return self.record.plan

    @property
    def training(self) -> TrainingSummary:
        if self.record.training is None:
            raise self._unfinished()
        return self.record.training

    @property
    def adapter(self) -> Path:
        return self.folder / "adapter"

    @property
    def spare_adapter(self) -> Path:
        """A copy of the adapter. All other weights follow from that, and a refresh keeps no checkpoints."""
        return self.folder / ".adapter.spare"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def gguf(self) -> Path:
        return self.folder / GGUF

    @property
    def has_gguf(self) -> bool:
        return self.record.exported is not None and self.gguf.is_file()

    @property
    def base_files(self) -> Path:
        """The folder with the base's own `model/` and export. They are made once the run has to fall back on them."""
        return self.folder / "base"

    @property
    def report(self) -> Path:
        return self.folder / "report.json"

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    @property
    def corpus(self) -> Path:
        return self.folder / "corpus.json.gz"

    @property
    def tables(self) -> Path:
        return self.folder / "dataset.json.gz"

    @property
    def history(self) -> Path:
        return self.folder / "history.json.gz"

    @property
    def lookup(self) -> Path:
        return self.folder / "lookup.npz"

    @property
    def checkpoints(self) -> Path:
        """A fit's checkpoints stay in the run, for repairs and for `--final`. Those of a refresh are scratch."""
        owner = self.folder if self.record.kind == "refresh" else self.run_folder
        return owner / "checkpoints"

    def _unfinished(self) -> StorageError:
        return StorageError(
            f"{self.run_folder} has not finished training. Run the same `repotune fit` again to resume."
        )


def _read_record(folder: Path) -> GenerationRecord:
    try:
        return formats.RUN.read_as(GenerationRecord, folder / RECORD, "Restore it, or fit again.")
    except StorageError as error:
        if (folder / RECORD).exists() and not isinstance(error, storage.DamagedFile):
            raise
        try:
            record = formats.RUN.read_as(GenerationRecord, folder / _SPARE_RECORD, "")
        except StorageError:
            raise StorageError(
                f"{error} Its model/ still opens as a model folder, and `fit --fresh` replaces the run."
            ) from None
    log.warning("%s is damaged, so its spare copy is read. `repotune fit` writes it again.", folder / RECORD)
    return record


def _read_assessment(folder: Path) -> Assessment | None:
    if not (folder / _ASSESSMENT).exists():
        return None
    try:
        return formats.ASSESSMENT.read_as(Assessment, folder / _ASSESSMENT, "")
    except storage.DamagedFile:
        return None
