"""A run folder: its generations, and the pointer to the one that it serves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from repotune.core import storage
from repotune.core.migrations import formats
from repotune.core.migrations.run_folder import OldGeneration, old_generations
from repotune.core.migrations.upgrading import needs_upgrade, upgrade_run
from repotune.core.runs.assessment import Assessment
from repotune.core.runs.decision import Choice, decide
from repotune.core.runs.generation import FINAL, GENERATIONS, PENDING, GenerationRecord, RunGeneration
from repotune.core.shell import command_line
from repotune.errors import ConfigError, StorageError

TRIPLES = "triples"
DRAFT = "draft"
"""The folders of a draft head and its training data, within a run or any model's folder."""

_IGNORE_ALL = "*\n"
_FILES_OF_AN_EMPTY_RUN = {".gitignore", storage.LOCK, ".run.json.partial"}


class Pointer(BaseModel):
    """What `generations/served.json` holds. All but `declined` can be worked out again from the generations."""

    choice: Choice | None = None
    published: Choice | None = None
    """The choice whose files lie at the top of the run. It differs from `choice` only while they are being made."""
    declined: str | None = None
    """The fingerprint of the code that the last refresh learned, if the result was not served."""


@dataclass(frozen=True)
class Run:
    folder: Path
    _in_memory: Mapping[str, RunGeneration] | None = None
    """The generations by folder name, if they do not lie in `generations/`, as before an upgrade."""

    @classmethod
    def exists(cls, folder: Path) -> bool:
        try:
            return (folder / "run.json").is_file()
        except PermissionError as error:
            raise StorageError(
                f"{folder} is closed to this user. Run the command as its owner, or have the owner give it to a group "
                "of both: `chgrp -R GROUP`, `chmod -R g+rwX` and `chmod g+s`."
            ) from error

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """Open a run for reading. Only `claimed` writes to one."""
        if RunGeneration.exists(folder) and not cls.exists(folder):  # a generation that was copied out of its run
            alone = replace(RunGeneration.open(folder), run_folder=folder)
            return cls(folder, {str(alone.record.number): alone})
        old = old_generations(folder)
        if old is None:
            return cls(folder)
        generations = [_in_place(generation, folder) for generation in old]
        return cls(folder, {str(own.record.number) if own.assessment else PENDING: own for own in generations})

    @classmethod
    def named(cls, folder: Path, optional: bool = False) -> "Run":
        """Open the run that the user gave a command. If it is `optional` there, an error says so."""
        if not cls.exists(folder):
            or_none = ", or none" if optional else ""
            raise ConfigError(f"{folder} is not a run folder. Name one that `repotune fit` wrote{or_none}.")
        return cls.open(folder)

    @classmethod
    def is_ours(cls, folder: Path) -> bool:
        """Return whether repotune wrote the folder's `run.json`, even if it is cut short. Others use the name."""
        if not cls.exists(folder):
            return False
        with (folder / "run.json").open("rb") as record:
            start = record.read(100)
        if f'"{formats.RUN.kind}"'.encode() in start:
            return True
        too_short_to_tell = f'{{\n "format": "{formats.RUN.kind}"'.encode().startswith(start.rstrip(b"\0"))
        ignore_file = folder / ".gitignore"
        return too_short_to_tell and ignore_file.is_file() and ignore_file.read_bytes() == _IGNORE_ALL.encode()

    @property
    def numbers(self) -> list[int]:
        """The numbers of the generations, the oldest first."""
        if self._in_memory is not None:
            names = list(self._in_memory)
        else:
            names = [entry.name for entry in self.folder.glob(f"{GENERATIONS}/*") if RunGeneration.exists(entry)]
        return sorted(int(name) for name in names if name.isdecimal())

    def generation(self, name: int | str) -> RunGeneration:
        """Return the generation with this number, or the pending one."""
        generation = self._find(str(name))
        if generation is None:
            raise StorageError(f"{self.folder} has no generation {name}. Name the run itself.")
        return generation

    @property
    def pending(self) -> RunGeneration | None:
        return self._find(PENDING)

    @property
    def lineage(self) -> list[RunGeneration]:
        """The newest finished fit and the refreshes that followed it, the oldest first."""
        lineage: list[RunGeneration] = []
        for number in reversed(self.numbers):
            lineage.insert(0, self.generation(number))
            if lineage[0].record.kind != "refresh":
                break
        return lineage

    @property
    def fit(self) -> RunGeneration | None:
        """The generation that `fit` resumes or repairs. A fresh fit that failed before its first step is none."""
        pending = self.pending
        if pending and pending.record.kind != "refresh" and (pending.record.plan or not self.numbers):
            return pending
        return next(iter(self.lineage), None)

    @property
    def candidates(self) -> dict[int, Assessment]:
        """The assessments of the generations that may be served, by number."""
        candidates = {}
        for generation in self.lineage:
            if generation.rolled_back:
                continue
            if generation.assessment is None:
                raise StorageError(
                    f"The assessment.json of {generation.folder} is damaged or missing. "
                    f"`repotune eval {command_line(generation.folder)}` scores it again."
                )
            candidates[generation.record.number] = generation.assessment
        return candidates

    @property
    def pointer(self) -> Pointer:
        """The stored pointer. If it is missing or damaged, this is a blank one."""
        if not self._pointer_file.exists():
            return Pointer()
        try:
            return formats.POINTER.read_as(Pointer, self._pointer_file, "")
        except storage.DamagedFile:
            return Pointer()

    @property
    def choice(self) -> Choice:
        """What the run serves. If the pointer is lost, the decision is made again."""
        stored = self.pointer.choice
        numbers = self.numbers
        if stored and stored.generation in numbers:
            return stored
        if not numbers:
            formats.RUN.read_as_stored(self.folder / "run.json")  # it may say more about what is wrong
            if self.pending is None and (self.folder / "model").is_dir():
                raise StorageError(
                    f"{self.folder / GENERATIONS} is gone. Restore it, or fit again. {self.folder / 'model'} still "
                    "opens as a model folder."
                )
            raise StorageError(f"{self.folder} has no model yet. Run the same `repotune fit` again to finish it.")
        return decide(self.candidates)

    @property
    def served(self) -> RunGeneration:
        """The generation that the pointer names. `choice` says whether its tuned weights or its base answer."""
        return self.generation(self.choice.generation)

    @property
    def latest(self) -> RunGeneration:
        """The served generation, or the pending one of a run that has no other."""
        pending = None if self.numbers else self.pending
        return pending or self.served

    @property
    def is_settled(self) -> bool:
        """True if the run has today's version, and its pointer and its published files are up to date."""
        if needs_upgrade(self.folder):
            return False
        if not self.numbers or not Run.exists(self.folder):
            return True
        try:
            return self.pointer.published == self.pointer.choice == decide(self.candidates)
        except StorageError:  # with an assessment lost, the pointer is all that there is to go by
            return True

    @property
    def final(self) -> Path:
        return self.folder / FINAL

    def point(self, pointer: Pointer) -> None:
        formats.POINTER.write(self._pointer_file, pointer.model_dump(mode="json"))

    def begin(self, record: GenerationRecord) -> RunGeneration:
        """Start a pending generation, in place of any other. What the run serves stays as it is."""
        self.discard_pending()
        if not self.numbers:  # this file marks the folder as a run
            formats.RUN.write(self.folder / "run.json", record.model_dump(mode="json"))
        generation = RunGeneration(self.folder / GENERATIONS / PENDING, self.folder, record)
        generation.update()
        return generation

    @property
    def next_number(self) -> int:
        """No number that was served is given twice, so that usage counts by generation stay apart."""
        taken = [int(entry.name) for entry in self.folder.glob(f"{GENERATIONS}/*") if entry.name.isdecimal()]
        return max(taken, default=0) + 1

    def accept(self, pending: RunGeneration) -> RunGeneration:
        """Give an assessed generation its number, in one atomic step."""
        folder = self.folder / GENERATIONS / str(pending.record.number)
        with storage.writing(folder):
            storage.rename(pending.folder, folder)
        return RunGeneration.open(folder)

    def discard_pending(self) -> None:
        self._discard(self.folder / GENERATIONS / PENDING)

    def keep_only(self, numbers: set[int]) -> None:
        for number in self.numbers:
            if number not in numbers:
                self._discard(self.folder / GENERATIONS / str(number))

    def _discard(self, generation: Path) -> None:
        """Rename the folder first, so that a kill never leaves half a generation."""
        discarded = self.folder / GENERATIONS / ".discarded"
        with storage.writing(generation):
            storage.remove(discarded)
            if generation.exists():
                storage.rename(generation, discarded)
                storage.remove(discarded)

    def _find(self, name: str) -> RunGeneration | None:
        if self._in_memory is not None:
            return self._in_memory.get(name)
        folder = self.folder / GENERATIONS / name
        return RunGeneration.open(folder) if RunGeneration.exists(folder) else None

    @property
    def _pointer_file(self) -> Path:
        return self.folder / GENERATIONS / "served.json"


def check_usable(folder: Path) -> None:
    """Refuse a folder that holds anything but a run, so that nothing of the user's is overwritten."""
    if Run.exists(folder):
        try:
            formats.RUN.read_as_stored(folder / "run.json")  # other programs write files of that name too
        except storage.DamagedFile:
            if not Run.is_ours(folder):
                raise
    elif folder.exists() and not _is_unused(folder):
        raise StorageError(f"{folder} exists and is not a run folder. Give --out a new or empty folder.")


@contextmanager
def claimed(folder: Path) -> Iterator[Run]:
    """Open a run for writing, or make an empty one. It is held against other processes, and upgraded if need be."""
    check_usable(folder)
    with storage.locked(folder, "--out", private=["*"]):
        if not (folder / ".gitignore").exists():  # a run holds private code; this hides it from git and from `scan`
            storage.write_text(folder / ".gitignore", _IGNORE_ALL)
        upgrade_run(folder)
        yield Run(folder)


def _is_unused(folder: Path) -> bool:
    return folder.is_dir() and {entry.name for entry in folder.iterdir()} <= _FILES_OF_AN_EMPTY_RUN


def _in_place(old: OldGeneration, run_folder: Path) -> RunGeneration:
    try:
        record = GenerationRecord.model_validate(old.record)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise storage.DamagedFile(f"{old.folder / 'run.json'} is damaged at `{where}`. Restore it.") from error
    assessment = Assessment.model_validate(old.assessment) if old.assessment else None
    return RunGeneration(old.folder, run_folder, record, assessment, old.rolled_back)
