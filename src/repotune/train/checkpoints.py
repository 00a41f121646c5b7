"""Checkpoints: a folder a step, whole or absent. The last two and the best are kept."""

import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from repotune import storage
from repotune.errors import StorageError
from repotune.progress import log

_FORMAT = ("repotune-checkpoint", 1)


@dataclass
class History:
    position: int = 0
    """How far the data has been read."""
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    validations: list[tuple[int, float]] = field(default_factory=list)

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def best_step(self) -> int:
        return min(self.validations, key=lambda validation: validation[1])[0]


class Checkpoints:
    def __init__(
        self,
        folder: Path,
        parameters: dict[str, torch.nn.Parameter],
        optimizer: torch.optim.Optimizer,
        scaler: torch.amp.GradScaler,
    ) -> None:
        self._folder, self._parameters, self._optimizer, self._scaler = folder, parameters, optimizer, scaler
        self._previous: set[int] = set()

    def save(self, history: History) -> None:
        weights = {name: parameter.detach() for name, parameter in self._parameters.items()}
        state = {"weights": weights, "optimizer": self._optimizer.state_dict(), "scaler": self._scaler.state_dict()}
        buffer = io.BytesIO()  # torch.save would report a full disk as a broken archive
        torch.save(state, buffer)
        with storage.atomic(self._path(history.step)) as scratch:
            scratch.mkdir()
            (scratch / "state.pt").write_bytes(buffer.getbuffer())
            record = {"sha256": storage.file_digest(scratch / "state.pt"), "history": asdict(history)}
            storage.write_record(scratch / "checkpoint.json", *_FORMAT, record)
        needed = {history.step, history.best_step}
        for path in set(self._folder.glob("step-*")) - {self._path(step) for step in needed | self._previous}:
            storage.remove(path)
        self._previous = needed

    def resume(self) -> History | None:
        """Load the last whole checkpoint, if there is one."""
        for unfinished in list(self._folder.glob(".step-*")):
            log.warning("A checkpoint was cut short while it was being saved; going back to the last whole one.")
            storage.remove(unfinished)
        for path in sorted(self._folder.glob("step-*"), reverse=True):
            if (history := self._check(path)) is None or self._check(self._path(history.best_step)) is None:
                log.warning("The checkpoint %s is damaged; going back to the last whole one.", path.name)
                continue
            state = self.restore_weights(history.step)
            self._optimizer.load_state_dict(state["optimizer"])
            if state["scaler"]:  # empty unless the run has been in float16 so far
                self._scaler.load_state_dict(state["scaler"])
            self._previous = {history.step, history.best_step}
            return history
        return None

    def restore_weights(self, step: int) -> dict[str, Any]:
        state: dict[str, Any] = torch.load(self._path(step) / "state.pt", map_location="cpu", weights_only=True)
        with torch.no_grad():
            for name, parameter in self._parameters.items():
                parameter.copy_(state["weights"][name])
        return state

    def _check(self, path: Path) -> History | None:
        try:
            record = storage.read_record(path / "checkpoint.json", *_FORMAT)
            whole = storage.file_digest(path / "state.pt") == record["sha256"]
        except (OSError, StorageError) as error:
            if isinstance(error, StorageError) and error.__cause__ is None:
                raise  # readable, but not ours to read: a newer format must not be overwritten
            return None
        history = History(**record["history"])
        history.validations = [(step, loss) for step, loss in history.validations]
        return history if whole else None

    def _path(self, step: int) -> Path:
        return self._folder / f"step-{step:08d}"
