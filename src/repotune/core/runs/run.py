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
from repotune.core.progress import log
from repotune.core.prompt.layout import Layout
from repotune.errors import ConfigError, ModelError, StorageError

TRIPLES, DRAFT = "triples", "draft"
"""Folders within a run, or within any model's folder."""
FINAL = "final"
"""The run within a run that has learned the held-out files too."""
GENERATIONS = "generations"
"""Holds the runs that `refresh` has made from this one."""
REPLACED = ".replaced"
"""Holds the run that `fit --fresh` replaces, until the new one has a model."""
UNMEASURED = "-unmeasured"
"""Ends the name of its model."""
READING_RULES = 2
"""Goes up whenever the same files would give another corpus: with the rules for skipping, decoding or masking."""

_FORMAT = ("repotune-run", 1)
_SPARE = ".run.json.spare"  # a copy, since nothing else in the folder could make the record again
_IGNORE_ALL = "*\n"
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
    cuts_lines: bool = False
    """Whether that threshold was chosen for showing the sure part of a line, and not only whole lines."""
    blend: bool = True
    """False where validation found that the blend hurts the system that is served."""
    commit: str | None = None
    """The one that the repository was at, or that it was read as of."""
    edit_threshold: float | None = None
    unmeasured: bool = False
    """Whether it has learned every file, so that none is left for a verdict."""
    reading_rules: int = 1
    """The `READING_RULES` that its snapshot was read by."""
    under_way: bool = False
    """Whether a `fit` has started on it and not come to its end."""
    generation: int = 1

    @property
    def has_threshold(self) -> bool:
        """Whether `threshold` was measured, on this run or on the one that it goes on from."""
        return bool(self.evaluated) or self.unmeasured or self.generation > 1


@dataclass
class Run:
    folder: Path
    record: RunRecord

    @classmethod
    def exists(cls, folder: Path) -> bool:
        return (folder / "run.json").is_file()

    @classmethod
    def named(cls, folder: Path, optional: bool = False) -> "Run":
        """The run that the user gave a command, which may be `optional` there."""
        if not cls.exists(folder):
            or_none = ", or none" if optional else ""
            raise ConfigError(f"{folder} is not a run folder. Name one that `repotune fit` wrote{or_none}.")
        return cls.open(folder)

    @classmethod
    def is_ours(cls, folder: Path) -> bool:
        """Whether repotune wrote its `run.json`, even one that has been cut short. Other programs use that name too."""
        if not cls.exists(folder):
            return False
        with (folder / "run.json").open("rb") as record:
            start = record.read(100)
        if f'"{_FORMAT[0]}"'.encode() in start:
            return True
        too_short_to_tell = f'{{\n "format": "{_FORMAT[0]}"'.encode().startswith(start.rstrip(b"\0"))
        ignored = folder / ".gitignore"
        return too_short_to_tell and ignored.is_file() and ignored.read_bytes() == _IGNORE_ALL.encode()

    @classmethod
    def open(cls, folder: Path) -> "Run":
        file = folder / "run.json"
        try:
            return cls(folder, storage.read_as(RunRecord, file, *_FORMAT, "Restore it, or fit again."))
        except storage.DamagedFile as damage:
            try:
                run = cls(folder, storage.read_as(RunRecord, folder / _SPARE, *_FORMAT, ""))
            except StorageError:
                raise StorageError(
                    f"{damage} Its model/ still opens as a model folder, and `fit --fresh` replaces the run."
                ) from None
        log.warning("%s is damaged, so its spare copy is read. `repotune fit` or `export` writes it again.", file)
        return run

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        for name in ("run.json", _SPARE):
            storage.write_record(self.folder / name, *_FORMAT, self.record.model_dump(mode="json"))

    @property
    def finished(self) -> bool:
        """Whether the last `fit` did all that it was asked to."""
        if self.record.under_way or self.record.evaluated is None:
            return False
        final = self.folder / FINAL  # release 0.1.0 did not record `under_way`
        return not (self.record.settings.final and Run.exists(final) and not (final / "adapter").is_dir())

    @property
    def name(self) -> str:
        folder = self.root.resolve()
        if not self.record.unmeasured:
            return folder.name
        return (folder.parent if folder.name == FINAL else folder).name + UNMEASURED

    @property
    def root(self) -> Path:
        """The folder that the user knows it by."""
        is_within = self.record.generation > 1 and self.folder.resolve().parent.name == GENERATIONS
        folder = self.folder.resolve().parents[1] if is_within else self.folder
        return folder.parent if folder.name == REPLACED else folder

    @property
    def repositories(self) -> list[Path]:
        """Those of its sources that are folders today."""
        return [source for source in map(Path, self.record.sources) if source.is_dir()]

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
        for path in self._made:
            storage.remove(path)

    def set_aside(self) -> None:
        """Keep a run that can be served in `REPLACED`. Its record is written last, and marks the copy as whole."""
        aside = self.folder / REPLACED
        if Run.exists(aside) or not (self.model.is_dir() or (aside / "model").is_dir()):
            return
        with storage.writing(aside):
            aside.mkdir(exist_ok=True)
            for path in filter(Path.exists, [*self._made, self.corpus]):
                storage.rename(path, aside / path.name)
        Run(aside, self.record).update()

    @property
    def _made(self) -> list[Path]:
        made = [self.checkpoints, self.adapter, self.model, self.gguf, self.lookup, self.tables, self.history]
        named = ("Modelfile", "report.json", "report.html", TRIPLES, DRAFT, FINAL, GENERATIONS)
        return [*made, *(self.folder / name for name in named)]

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
        try:
            storage.read_record(folder / "run.json", *_FORMAT)  # other programs write files of that name too
        except storage.DamagedFile:
            if not Run.is_ours(folder):
                raise
    elif folder.exists() and (not folder.is_dir() or {entry.name for entry in folder.iterdir()} - _OWN_FILES):
        raise StorageError(f"{folder} exists and is not a run folder. Give --out a new or empty folder.")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder against other repotune processes."""
    check_usable(folder)
    with storage.locked(folder, "--out"):
        if not (folder / ".gitignore").exists():  # a run holds private code; this hides it from git and from `scan`
            storage.write_text(folder / ".gitignore", _IGNORE_ALL)
        yield
