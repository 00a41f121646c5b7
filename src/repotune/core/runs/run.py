"""A run folder: what is in it, and `run.json`, which says how it was made and how far it got."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from repotune.core import storage
from repotune.core.config.sections import PromptFormat, Quantization
from repotune.core.config.settings import Settings
from repotune.core.prompt.layout import Layout
from repotune.errors import ModelError, StorageError

TRIPLES, DRAFT = "triples", "draft"
"""Folders within a run, or within any model's folder."""
FINAL = "final"
"""The run within a run that has learned the held-out files too."""
UNMEASURED = "-unmeasured"
"""Ends the name of its model."""

_FORMAT = ("repotune-run", 1)
_OWN_FILES = {".gitignore", storage.LOCK, ".run.json.partial"}


class Plan(BaseModel):
    """What was derived before the first step. A resumed run follows it, whatever the machine is like by then."""

    layout: Layout
    native: bool
    taught: tuple[int, ...]
    steps: int
    batch_tokens: int
    learning_rate: float
    context_weight: float
    dtype: str
    longest: int | None = None
    """The most tokens in an example."""
    most_steps: int | None = None
    """If set, the clock decides where training ends, up to here, and `steps` was the first estimate."""


class TrainingSummary(BaseModel):
    best_step: int
    seconds: float
    passes: float
    device: str
    losses: list[float]
    validations: list[tuple[int, float]]
    rows: dict[str, int] = {}
    """Of a dataset: how many were `read`, `cut` and `left_out`."""


class RunRecord(BaseModel):
    settings: Settings
    sources: list[str]
    base: str
    fingerprints: dict[str, str]
    plan: Plan | None = None
    training: TrainingSummary | None = None
    sampler_path: str | None = None
    """Of the weights on Tinker."""
    left_remote: str | None = None
    """Why the model stays on Tinker, if it does."""
    gguf_missing: str | None = None
    """Why there is no GGUF file, if there can be none."""
    exported: str | None = None
    """The quantisation of `model.gguf`."""
    evaluated: str | None = None
    """A fingerprint of the settings that the report was made with."""
    holes: int = 0
    """How many the report rests on."""
    serves: Literal["tuned", "base_retrieval"] = "tuned"
    threshold: float = 0.0
    """The confidence below which an editor is shown nothing."""
    edit_threshold: float | None = None
    unmeasured: bool = False
    """Whether it has learned every file, so that none is left for a verdict."""


@dataclass
class Run:
    folder: Path
    record: RunRecord

    @classmethod
    def exists(cls, folder: Path) -> bool:
        return (folder / "run.json").is_file()

    @classmethod
    def is_ours(cls, folder: Path) -> bool:
        """Whether repotune wrote its `run.json`, even one that has been cut short. Other programs use that name too."""
        if not cls.exists(folder):
            return False
        with (folder / "run.json").open("rb") as record:
            return f'"{_FORMAT[0]}"'.encode() in record.read(100)

    @classmethod
    def open(cls, folder: Path) -> "Run":
        return cls(folder, storage.read_as(RunRecord, folder / "run.json", *_FORMAT, "Restore it, or fit again."))

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        storage.write_record(self.folder / "run.json", *_FORMAT, self.record.model_dump(mode="json"))

    @property
    def name(self) -> str:
        folder = self.folder.resolve()
        if not self.record.unmeasured:
            return folder.name
        return (folder.parent if folder.name == FINAL else folder).name + UNMEASURED

    @property
    def learned_edits(self) -> bool:
        return self.record.settings.edits.learn

    @property
    def chat_style(self) -> PromptFormat | None:
        """The one that it learned conversations in, if one was asked for."""
        return self.record.settings.dataset.prompt_format

    @property
    def quantization(self) -> Quantization:
        """The one that `fit` was asked to export."""
        return self.record.settings.export.quantization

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

    def clear(self) -> None:
        """Remove all that an earlier run has made here."""
        made = [self.checkpoints, self.adapter, self.model, self.gguf, self.lookup, self.tables, self.history]
        named = ("Modelfile", "report.json", "report.html", TRIPLES, DRAFT, FINAL)
        for path in [*made, *(self.folder / name for name in named)]:
            storage.remove(path)

    def check_local(self) -> None:
        if self.record.left_remote:
            raise ModelError(
                f"The model of {self.folder} stays on Tinker, because {self.record.left_remote}. Use its adapter/ "
                "elsewhere, or on a machine that can hold it run the same `repotune fit` with `tinker.merge: true`."
            )

    def _unfinished(self) -> StorageError:
        return StorageError(f"{self.folder} has not finished training. Run the same `repotune fit` again to resume.")

    @property
    def adapter(self) -> Path:
        return self.folder / "adapter"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def gguf(self) -> Path:
        return self.folder / "model.gguf"

    @property
    def has_gguf(self) -> bool:
        return self.record.exported is not None and self.gguf.is_file()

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
        return self.folder / "checkpoints"


def check_usable(folder: Path) -> None:
    """Refuse a folder that holds anything but a run, so that nothing of the user's is overwritten."""
    if Run.exists(folder):
        storage.read_record(folder / "run.json", *_FORMAT)  # other programs write files of that name too
    elif folder.exists() and (not folder.is_dir() or {entry.name for entry in folder.iterdir()} - _OWN_FILES):
        raise StorageError(f"{folder} exists and is not a run folder. Give --out a new or empty folder.")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder against other repotune processes."""
    check_usable(folder)
    with storage.locked(folder, "--out"):
        if not (folder / ".gitignore").exists():  # a run holds private code; this hides it from git and from `scan`
            storage.write_text(folder / ".gitignore", "*\n")
        yield
