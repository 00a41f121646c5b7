"""A training run's checkpoints. Each is a folder that is whole or absent, and the last two and the best are kept."""

import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from repotune.core import storage
from repotune.core.migrations import formats
from repotune.core.progress import log
from repotune.errors import StorageError

_STEP_DIGITS = 8


@dataclass
class TrainingProgress:
    position: int = 0
    """The position in the data at which the next batch starts."""
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    validations: list[tuple[int, float]] = field(default_factory=list)
    """The step and the loss of each validation."""
    last_step: int | None = None
    """The step at which a run with a budget of time is now set to end."""
    has_stalled: bool = False
    """True if validation had stopped improving, so that the end was brought forward."""

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def best_step(self) -> int:
        step, _ = min(self.validations, key=lambda validation: validation[1])
        return step


class Checkpoints:
    def __init__(self, folder: Path, name: str = "step") -> None:
        self._folder = folder
        self._name = name
        self._fallback_steps: set[int] = set()  # what a resume would need if the next checkpoint were damaged

    def save(self, progress: TrainingProgress, state: dict[str, Any]) -> None:
        buffer = io.BytesIO()  # torch.save would report a full disk as a broken archive
        torch.save(state, buffer)
        with storage.atomic(self._path(progress.step)) as scratch:
            scratch.mkdir()
            (scratch / "state.pt").write_bytes(buffer.getbuffer())
            record = {"sha256": storage.file_digest(scratch / "state.pt"), "history": asdict(progress)}
            formats.CHECKPOINT.write(scratch / "checkpoint.json", record)
        needed_steps = {progress.step, progress.best_step}
        kept = {self._path(step) for step in needed_steps | self._fallback_steps}
        for path in set(self._folders()) - kept:
            storage.remove(path)
        self._fallback_steps = needed_steps

    def resume(self) -> TrainingProgress | None:
        """Return the history of the last whole checkpoint, if there is one."""
        for unfinished in self._folders(prefix="."):
            log.warning("A checkpoint was cut short while it was being saved; going back to the last whole one.")
            storage.remove(unfinished)
        for path in reversed(self._folders()):
            progress = self._read_if_whole(path)
            if progress is None or self._read_if_whole(self._path(progress.best_step)) is None:
                log.warning("The checkpoint %s is damaged; going back to the last whole one.", path.name)
                continue
            self._fallback_steps = {progress.step, progress.best_step}
            return progress
        return None

    def load(self, step: int) -> dict[str, Any]:
        file = self._path(step) / "state.pt"
        if not file.is_file():
            raise StorageError(f"{file} is missing. With several nodes, put the folder on a disk that all of them see.")
        return dict(torch.load(file, map_location="cpu", weights_only=True))

    def _folders(self, prefix: str = "") -> list[Path]:
        digits = "[0-9]" * _STEP_DIGITS
        return sorted(self._folder.glob(f"{prefix}{self._name}-{digits}*"))

    def _read_if_whole(self, path: Path) -> TrainingProgress | None:
        try:
            record = formats.CHECKPOINT.read(path / "checkpoint.json")
            whole = storage.file_digest(path / "state.pt") == record["sha256"]
        except (OSError, StorageError) as error:
            if isinstance(error, StorageError) and error.__cause__ is None:
                raise  # the file is sound but of a newer format, and must not be overwritten
            return None
        progress = TrainingProgress(**record["history"])
        progress.validations = [(step, loss) for step, loss in progress.validations]  # JSON has no tuples
        return progress if whole else None

    def _path(self, step: int) -> Path:
        return self._folder / f"{self._name}-{step:0{_STEP_DIGITS}d}"
