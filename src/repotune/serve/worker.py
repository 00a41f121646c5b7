"""One thread that advances all running jobs in turn, with a bounded queue in front of it."""

import asyncio
import threading
import traceback
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from repotune.core.engine.caches import MOST_RUNNING
from repotune.core.engine.completer import Completion
from repotune.core.progress import log
from repotune.errors import RepotuneError
from repotune.serve.formatted import Cursor

Work = Callable[[Callable[[], bool]], Iterator[Completion]]
"""Takes a test for having been cancelled, and yields the answer so far after each of the engine's steps."""

SpareWork = Callable[[Callable[[], bool]], object]
"""Something for when no one is waiting. It takes a test for someone having come, and should then return."""

_QUIET_SECONDS = 0.015  # before spare work, since requests come in bursts and each would wait for one of its steps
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
    is_warm_up: bool = False

    def replaces(self, older: "Caller") -> bool:
        if self.name != older.name or self.named_itself != older.named_itself:
            return False
        if self.is_warm_up and not older.is_warm_up:  # the two may have been sent the other way round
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
        self.caller, self.streaming, self.cancelled = caller, streaming, False
        self._steps, self._latest = self._run(work), Completion("")
        self._loop = asyncio.get_running_loop()
        self._updates: asyncio.Queue[tuple[Completion | Exception, bool]] = asyncio.Queue()

    def advance(self) -> bool:
        """Returns whether there is more to do."""
        try:
            earlier, self._latest = self._latest, next(self._steps)
        except StopIteration:
            self.publish(self._latest, last=True)
        except RepotuneError as error:
            self.publish(error, last=True)
        except Exception as error:
            _log_crash("A request", error)
            self.publish(Crashed(), last=True)
        else:
            if self.streaming and self._latest.text != earlier.text:
                self.publish(self._latest, last=False)
            return True
        return False

    def _run(self, work: Work) -> Iterator[Completion]:
        yield from work(lambda: self.cancelled)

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
    def __init__(self, queue_size: int, most_running: int = MOST_RUNNING) -> None:
        self._size, self._most_running = queue_size, most_running
        self._waiting: deque[Job] = deque()
        self._running: list[Job] = []
        self._spare: SpareWork | None = None
        self._changed = threading.Condition()
        self._closed = self._busy = False
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._thread.start()

    def submit(self, work: Work, caller: Caller, streaming: bool = False) -> Job:
        job = Job(work, caller, streaming)
        with self._changed:
            for older in [*self._running, *self._waiting]:
                if caller.replaces(older.caller):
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

    @property
    def jobs(self) -> int:
        """Those that run or wait."""
        return len(self._running) + len(self._waiting)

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
            for job in [*self._running, *self._waiting]:
                self.cancel(job)
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._busy = bool(self._running)
                self._changed.wait_for(lambda: self._running or self._waiting or self._spare or self._closed)
                if not self._running:
                    self._changed.wait_for(lambda: self._waiting or self._closed, _QUIET_SECONDS)
                if self._closed and not self._running:
                    return
                if self._waiting and len(self._running) < self._most_running:
                    self._running.append(self._waiting.popleft())
                spare, self._busy = None, True
                if not self._running:
                    spare, self._spare = self._spare, None
            if spare:
                self._run_spare(spare)
            self._running = [job for job in self._running if job.advance()]

    def _run_spare(self, work: SpareWork) -> None:
        try:
            work(lambda: bool(self._waiting) or self._closed)
        except Exception as error:
            _log_crash("Reading ahead", error)


def _log_crash(what: str, error: Exception) -> None:
    log.error("%s failed with %s:\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
