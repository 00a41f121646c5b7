"""Checkpoints: a folder a step, whole or absent. The last two and the best are kept."""

import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from repotune.core import storage
from repotune.core.progress import log
from repotune.errors import StorageError

_FORMAT = ("repotune-checkpoint", 1)


@dataclass
class TrainingProgress:
    position: int = 0
    """How far the data has been read."""
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    validations: list[tuple[int, float]] = field(default_factory=list)
    last_step: int | None = None
    """Where a run against the clock is now set to end."""

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def best_step(self) -> int:
        return min(self.validations, key=lambda validation: validation[1])[0]


class Checkpoints:
    def __init__(self, folder: Path, name: str = "step") -> None:
        self._folder, self._name = folder, name
        self._previous: set[int] = set()

    def save(self, progress: TrainingProgress, state: dict[str, Any]) -> None:
        buffer = io.BytesIO()  # torch.save would report a full disk as a broken archive
        torch.save(state, buffer)
        with storage.atomic(self._path(progress.step)) as scratch:
            scratch.mkdir()
            (scratch / "state.pt").write_bytes(buffer.getbuffer())
            record = {"sha256": storage.file_digest(scratch / "state.pt"), "history": asdict(progress)}
            storage.write_record(scratch / "checkpoint.json", *_FORMAT, record)
        needed = {progress.step, progress.best_step}
        for path in set(self._all()) - {self._path(step) for step in needed | self._previous}:
            storage.remove(path)
        self._previous = needed

    def resume(self) -> TrainingProgress | None:
        """The history of the last whole checkpoint, if there is one."""
        for unfinished in self._all("."):
            log.warning("A checkpoint was cut short while it was being saved; going back to the last whole one.")
            storage.remove(unfinished)
        for path in reversed(self._all()):
            if (progress := self._check(path)) is None or self._check(self._path(progress.best_step)) is None:
                log.warning("The checkpoint %s is damaged; going back to the last whole one.", path.name)
                continue
            self._previous = {progress.step, progress.best_step}
            return progress
        return None

    def load(self, step: int) -> dict[str, Any]:
        if not (file := self._path(step) / "state.pt").is_file():
            raise StorageError(f"{file} is missing. With several nodes, put the folder on a disk that all of them see.")
        return dict(torch.load(file, map_location="cpu", weights_only=True))

    def _all(self, mark: str = "") -> list[Path]:
        return sorted(self._folder.glob(f"{mark}{self._name}-{'[0-9]' * 8}*"))

    def _check(self, path: Path) -> TrainingProgress | None:
        try:
            record = storage.read_record(path / "checkpoint.json", *_FORMAT)
            whole = storage.file_digest(path / "state.pt") == record["sha256"]
        except (OSError, StorageError) as error:
            if isinstance(error, StorageError) and error.__cause__ is None:
                raise  # readable, but not ours to read: a newer format must not be overwritten
            return None
        progress = TrainingProgress(**record["history"])
        progress.validations = [(step, loss) for step, loss in progress.validations]
        return progress if whole else None

    def _path(self, step: int) -> Path:
        return self._folder / f"{self._name}-{step:08d}"
