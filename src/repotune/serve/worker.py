"""One thread that runs the engine, with a bounded queue in front of it."""

import asyncio
import threading
import traceback
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from repotune.core.engine.completer import Completion
from repotune.core.progress import log
from repotune.errors import RepotuneError
from repotune.serve.formatted import Cursor

Work = Callable[[Callable[[], bool]], Iterator[Completion]]
"""Takes a test for having been cancelled, and yields the answer as it grows."""

SpareWork = Callable[[Callable[[], bool]], object]
"""Something for when no one is waiting. It takes a test for someone having come, and should then return."""

_KEYSTROKES = 64  # the most characters by which a later request can differ and still be the same typing


class QueueFull(Exception):
    pass


class Crashed(Exception):
    """A bug. Its message is kept out of logs and replies, since it might quote code."""


@dataclass(frozen=True)
class Caller:
    name: str
    named_itself: bool
    """If not, `name` is only an address and a program, which several editors can share."""
    cursor: Cursor | None = None

    def replaces(self, older: "Caller") -> bool:
        if self.name != older.name or self.named_itself != older.named_itself:
            return False
        if self.named_itself:
            return True
        if self.cursor is None or older.cursor is None:
            return False
        # The rest of the cursor's own line may differ, since editors close brackets as they are typed.
        if self.cursor.suffix.partition("\n")[2] != older.cursor.suffix.partition("\n")[2]:
            return False
        shorter, longer = sorted((self.cursor.prefix, older.cursor.prefix), key=len)
        return 0 < len(longer) - len(shorter) <= _KEYSTROKES and longer.startswith(shorter)


class Job:
    def __init__(self, work: Work, caller: Caller, streaming: bool) -> None:
        self.work, self.caller, self.streaming, self.cancelled = work, caller, streaming, False
        self._loop = asyncio.get_running_loop()
        self._updates: asyncio.Queue[tuple[Completion | Exception, bool]] = asyncio.Queue()

    def publish(self, update: Completion | Exception, last: bool) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._updates.put_nowait, (update, last))

    async def updates(self) -> AsyncIterator[tuple[Completion, bool]]:
        """The answer so far, and whether it is the last."""
        last = False
        while not last:
            update, last = await self._updates.get()
            if isinstance(update, Exception):
                raise update
            yield update, last


class Worker:
    def __init__(self, queue_size: int) -> None:
        self._size = queue_size
        self._waiting: deque[Job] = deque()
        self._running: Job | None = None
        self._spare: SpareWork | None = None
        self._changed = threading.Condition()
        self._closed = self._busy = False
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._thread.start()

    def submit(self, work: Work, caller: Caller, streaming: bool = False) -> Job:
        job = Job(work, caller, streaming)
        with self._changed:
            for older in [self._running, *self._waiting]:
                if older and caller.replaces(older.caller):
                    self.cancel(older)
            if len(self._waiting) >= self._size:
                raise QueueFull
            self._waiting.append(job)
            self._changed.notify()
        return job

    @property
    def is_idle(self) -> bool:
        with self._changed:
            return not (self._busy or self._waiting or self._spare)

    def in_spare_time(self, work: SpareWork) -> None:
        """It takes the place of any that has not begun."""
        with self._changed:
            self._spare = work
            self._changed.notify()

    def cancel(self, job: Job) -> None:
        """A waiting job gives up its place at once, and a running one stops within a step."""
        with self._changed:
            job.cancelled = True
            if job in self._waiting:
                self._waiting.remove(job)
                job.publish(Completion("", reason="cancelled"), last=True)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for job in filter(None, [self._running, *self._waiting]):
                self.cancel(job)
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._running, self._busy = None, False
                self._changed.wait_for(lambda: self._waiting or self._spare or self._closed)
                if self._closed:
                    return
                spare, self._spare, self._busy = self._spare, None, True
                self._running = job = self._waiting.popleft() if self._waiting else None
            if job:
                self._run(job)
            elif spare:
                self._run_spare(spare)

    def _run(self, job: Job) -> None:
        latest = Completion("")
        try:
            for latest in job.work(lambda: job.cancelled):
                if job.streaming:
                    job.publish(latest, last=False)
            job.publish(latest, last=True)
        except RepotuneError as error:
            job.publish(error, last=True)
        except Exception as error:
            _log_crash("A request", error)
            job.publish(Crashed(), last=True)

    def _run_spare(self, work: SpareWork) -> None:
        try:
            work(lambda: bool(self._waiting) or self._closed)
        except Exception as error:
            _log_crash("Reading ahead", error)


def _log_crash(what: str, error: Exception) -> None:
    log.error("%s failed with %s:\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
