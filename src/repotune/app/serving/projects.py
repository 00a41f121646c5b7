"""The daemon's projects. Editors with the same model, folders and settings share one, and an unused one is freed."""

import gc
import threading
import time
from collections.abc import Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from repotune.app.serving.services import Host, Served, load_in_background
from repotune.core.config.settings import Settings
from repotune.core.engine.caches import MAX_RUNNING
from repotune.core.model.placement import release_torch_memory
from repotune.core.processes import give_back_memory
from repotune.core.progress import log
from repotune.core.runs.run import Run
from repotune.errors import RepotuneError
from repotune.serve.service import Service
from repotune.serve.worker import Worker

_MAX_WAITING = 64  # an editor's request replaces its last, so this is about as many editors


@dataclass
class _Project:
    served: Served
    service: Future[Service]
    wants_refresh: bool
    editors: set[Hashable] = field(default_factory=set)
    last_left: float = 0.0

    @property
    def has_failed(self) -> bool:
        return self.service.done() and self.service.exception() is not None

    def close(self) -> None:
        if self.service.done() and not self.has_failed:
            self.service.result().close()

    def describe(self) -> dict[str, Any]:
        description = {
            "folders": [str(folder) for folder in self.served.repositories],
            "model": self.served.name,
            "editors": len(self.editors),
            "state": "loading",
        }
        if self.has_failed:
            error = self.service.exception()  # the message of any other error may quote code
            return description | {"state": "failed", "error": str(error) if isinstance(error, RepotuneError) else ""}
        if not self.service.done():
            return description
        service = self.service.result()
        index = service.model.index
        return description | {
            "state": "indexing" if service.is_indexing else "ready",
            "precision": service.engine.model.decoder.precision,
            "files": len(index.paths) if index else 0,
        }


class Projects:
    def __init__(self) -> None:
        worker = Worker(_MAX_WAITING, MAX_RUNNING)
        self._host = Host(worker)
        self.between_steps = worker.call_between_steps
        self._projects: dict[Hashable, _Project] = {}
        self._has_just_freed = False
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._projects)

    def open(self, editor: Hashable, served: Served, settings: Settings) -> Future[Service]:
        """Return a project's service, which may still be loading.

        One that no editor has open is loaded anew, so that restarting an editor takes up whatever has changed.
        """
        self.leave(editor)
        folders = tuple(folder.resolve() for folder in served.repositories)
        key = (served.name, folders, settings.model_dump_json(exclude_unset=True))
        with self._lock:
            old = self._projects.get(key)
            if old is None or old.has_failed or (old.service.done() and not old.editors):
                loading = load_in_background(served, settings, self._host)
                self._projects[key] = _Project(served, loading, settings.serve.refresh_when_idle)
                if old:
                    _close_after(loading, old)
                    self._has_just_freed = True
            self._projects[key].editors.add(editor)
            return self._projects[key].service

    def leave(self, editor: Hashable) -> None:
        with self._lock:
            for project in self._projects.values():
                if editor in project.editors:
                    project.editors.remove(editor)
                    project.last_left = time.monotonic()

    def free_unused(self, seconds: float) -> None:
        """Free the projects that have had no editor for so long. Weights go with the last project that has them."""
        with self._lock:
            unused = [
                self._projects.pop(key)
                for key, project in list(self._projects.items())
                if not project.editors and project.service.done() and time.monotonic() - project.last_left >= seconds
            ]
        needs_collecting = self._has_just_freed or bool(unused)  # a project's threads take a moment to let go of it
        self._has_just_freed = bool(unused)
        while unused:
            log.info("Freeing %s.", ", ".join(unused[-1].describe()["folders"]) or unused[-1].served.name)
            unused.pop().close()
        if needs_collecting:
            gc.collect()
            self.between_steps(release_torch_memory)
            give_back_memory()

    def runs_to_refresh(self) -> list[Path]:
        """Return the runs whose editors have asked for refreshes. A named generation never changes, so it has none."""
        with self._lock:
            named = [Path(project.served.name) for project in self._projects.values() if project.wants_refresh]
        return [folder for folder in named if Run.exists(folder)]

    def describe(self) -> list[dict[str, Any]]:
        with self._lock:
            return [project.describe() for project in self._projects.values()]

    def close(self) -> None:
        with self._lock:
            for project in self._projects.values():
                project.close()


def _close_after(loading: Future[Service], old: _Project) -> None:
    """The old project keeps the weights and caches until the new one has them. A future would keep it for ever."""

    def close() -> None:
        wait([loading])
        old.close()

    threading.Thread(target=close, name="closer", daemon=True).start()
