"""`refresh` while nobody types. It is a process of its own, so the daemon stays small and can halt it at once."""

import subprocess
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from repotune.core.corpus.git import Git
from repotune.core.processes import lower_priority
from repotune.core.progress import log
from repotune.core.runs.run import Run
from repotune.core.shell import REPOTUNE
from repotune.errors import RepotuneError

# A budget of passes, unlike one of minutes, is not used up while the process is paused.
_REFRESH = (*REPOTUNE, "refresh", "--passes", "1")
_SECONDS_TO_END = 5


@dataclass(frozen=True)
class _Attempt:
    commits: tuple[str, ...]
    started: float


class IdleRefresher:
    """One run is refreshed at a time, and only on mains power."""

    def __init__(self, quiet_seconds: float, seconds_between: float) -> None:
        """A refresh goes on after `quiet_seconds` without a key, and a run has one in `seconds_between` at most."""
        self._quiet_seconds = quiet_seconds
        self._seconds_between = seconds_between
        self._last_key = time.monotonic()
        self._attempts: dict[Path, _Attempt] = {}
        self._run: Path | None = None
        self._process: psutil.Popen | None = None
        self._paused: list[psutil.Process] = []
        self._lock = threading.Lock()

    @property
    def is_running(self) -> bool:
        return self._process is not None and not self._paused

    def note_key(self) -> None:
        with self._lock:
            self._last_key = time.monotonic()
            self._pause()

    def look(self, runs: Sequence[Path]) -> None:
        """Pause, resume or start a refresh, as the keys and the power now allow. `runs` are those that want one."""
        if self._process is None and not runs:  # most daemons have no need to ask about the battery
            return
        due = self._first_due(runs) if self._process is None and self._may_work() else None
        with self._lock:
            if self._process and self._process.poll() is not None:
                log.info("The refresh of %s has %s.", self._run, "failed" if self._process.returncode else "ended")
                if self._process.returncode and self._run:  # the same commits are tried again when the next is due
                    self._attempts[self._run] = replace(self._attempts[self._run], commits=())
                self._process = None
                self._paused = []
            elif not self._may_work():
                self._pause()
            elif due:
                self._start(*due)
            else:
                self._resume()

    def describe(self) -> dict[str, str] | None:
        if self._process is None:
            return None
        return {"run": str(self._run), "state": "running" if self.is_running else "paused"}

    def close(self) -> None:
        """End a refresh that is under way. What it has begun is discarded, and the run goes on as it was."""
        with self._lock:
            if self._process is None:
                return
            self._process.terminate()
            self._resume()
            _, alive = psutil.wait_procs([self._process], _SECONDS_TO_END)
            for process in alive:
                process.kill()

    def _may_work(self) -> bool:
        return time.monotonic() - self._last_key >= self._quiet_seconds and not is_on_battery()

    def _first_due(self, runs: Iterable[Path]) -> tuple[Path, tuple[str, ...]] | None:
        """Return a run whose repositories have new commits, with those commits."""
        for run in runs:
            attempt = self._attempts.get(run)
            if attempt and time.monotonic() - attempt.started < self._seconds_between:
                continue
            with suppress(RepotuneError):  # a run that is being moved, or code that git does not keep
                latest = Run.open(run).latest
                commits = tuple(Git(folder).commit("HEAD") for folder in latest.repositories)
                if commits and commits != (attempt.commits if attempt else (latest.record.commit,)):
                    return run, commits
        return None

    def _start(self, run: Path, commits: tuple[str, ...]) -> None:
        log.info("Refreshing %s, since there are new commits and nobody is typing.", run)
        self._attempts[run] = _Attempt(commits, time.monotonic())
        self._run = run
        # If the daemon dies, the system hangs up on a paused group, which would otherwise hold the run for ever.
        self._process = psutil.Popen([*_REFRESH, str(run)], stdin=subprocess.DEVNULL, process_group=0)
        lower_priority(self._process)

    def _pause(self) -> None:
        if self._process is None or self._paused:
            return
        with suppress(psutil.NoSuchProcess):
            self._process.suspend()
            self._paused = [self._process, *self._process.children(recursive=True)]
        for child in self._paused[1:]:
            with suppress(psutil.NoSuchProcess):
                child.suspend()

    def _resume(self) -> None:
        for process in self._paused:
            with suppress(psutil.NoSuchProcess):
                process.resume()
        self._paused = []


def is_on_battery() -> bool:
    battery = psutil.sensors_battery()
    return battery is not None and not battery.power_plugged
