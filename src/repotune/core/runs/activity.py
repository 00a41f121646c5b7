"""A `fit` or `refresh` notes its progress in the state folder, so that any editor on that code can show it."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

import platformdirs
import psutil
from pydantic import BaseModel, ValidationError

from repotune.core import storage
from repotune.core.privacy import make_private_folder
from repotune.core.progress import latest_wait
from repotune.errors import StorageError

_SECONDS_BETWEEN_NOTES = 2
_BETWEEN_BARS = "Preparing"


class _Activity(BaseModel):
    process: int
    started: float
    """When the process began, since another may get its number after a crash."""
    repositories: list[str]
    stage: str

    @property
    def is_alive(self) -> bool:
        with suppress(psutil.Error):
            return abs(psutil.Process(self.process).create_time() - self.started) < _SECONDS_BETWEEN_NOTES
        return False


@contextmanager
def announced(repositories: Sequence[Path]) -> Iterator[None]:
    """Keep a note of this process's latest progress bar. Training goes on even if none can be written."""
    file = _folder() / f"{os.getpid()}.json"
    started = psutil.Process().create_time()
    paths = [str(path.resolve()) for path in repositories]
    ended = threading.Event()

    def keep_noting() -> None:
        with suppress(OSError, StorageError, ValueError):
            make_private_folder(_folder().parent)
            noted = None
            while not ended.is_set():
                stage = str(latest_wait() or _BETWEEN_BARS)
                if stage != noted:
                    activity = _Activity(process=os.getpid(), started=started, repositories=paths, stage=stage)
                    storage.write_text(file, activity.model_dump_json())
                noted = stage
                ended.wait(_SECONDS_BETWEEN_NOTES)
            file.unlink(missing_ok=True)

    thread = threading.Thread(target=keep_noting, name="activity", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def training_stage(folders: Sequence[Path]) -> str | None:
    """Return the stage of a training that is under way on any of these folders, as in `Training 40%`."""
    for file in _folder().glob("[0-9]*.json"):
        with suppress(OSError, ValidationError):
            activity = _Activity.model_validate_json(file.read_bytes())
            pairs = product(map(Path.resolve, folders), map(Path, activity.repositories))
            if any(_overlap(*pair) for pair in pairs) and activity.is_alive:
                return activity.stage
    return None


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _folder() -> Path:
    return platformdirs.user_state_path("repotune") / "training"
