"""The bridge between asyncio and the thread on which the scheduler takes its steps."""

import asyncio
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from repotune.core.engine.completer import Completion, Publish
from repotune.core.engine.jobs import Job, Steps
from repotune.core.engine.scheduler import QueueFull, Scheduler, Spare
from repotune.core.progress import log
from repotune.errors import RepotuneError
from repotune.serve.formatted import Cursor

T = TypeVar("T")

Work = Callable[[Publish], Steps[Completion]]
"""The work of a request is a generator function, so that all of it is done on the engine's thread."""

_MAX_TYPED_CHARACTERS = 64  # by which a later request can differ and still be the same typing


class Crashed(Exception):
    """A bug. Its message is kept out of logs and replies, since it might quote code."""


@dataclass(frozen=True)
class Caller:
    name: str
    named_itself: bool
    """False if `name` is only an address and a program, which several editors can share."""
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
        return 0 < len(longer) - len(shorter) <= _MAX_TYPED_CHARACTERS and longer.startswith(shorter)


class AsyncJob(Job[Completion]):
    """A job whose updates are sent to the event loop that made it."""

    def __init__(self, work: Work, caller: Caller, streaming: bool) -> None:
        super().__init__(work(self._publish))
        self.caller = caller
        self._streaming = streaming
        self._published_text = ""
        self._loop = asyncio.get_running_loop()
        self._updates: asyncio.Queue[Completion | None] = asyncio.Queue()  # None says that the job has ended
        self.outcome.add_done_callback(lambda outcome: _log_crash("A request", outcome))
        self.outcome.add_done_callback(lambda _: self._send(None))

    def replaces(self, older: Job[Any]) -> bool:
        return isinstance(older, AsyncJob) and self.caller.replaces(older.caller)

    async def updates(self) -> AsyncIterator[tuple[Completion, bool]]:
        """Yield the answer so far, and whether it is the last."""
        while so_far := await self._updates.get():
            yield so_far, False
        yield self._answer(), True

    def _answer(self) -> Completion:
        if self.outcome.cancelled():
            return Completion("", reason="cancelled")
        if _crash_of(self.outcome):
            raise Crashed
        return self.outcome.result()

    def _publish(self, so_far: Completion) -> None:
        if self._streaming and so_far.text != self._published_text:
            self._published_text = so_far.text
            self._send(so_far)

    def _send(self, update: Completion | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._updates.put_nowait, update)


class Worker:
    """The one thread that computes for a server, whichever of its models a job is for."""

    def __init__(self, max_waiting: int, max_running: int) -> None:
        self.scheduler = Scheduler(interactive=True, max_waiting=max_waiting, max_running=max_running)
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._thread.start()

    def submit(self, work: Work, caller: Caller, streaming: bool = False) -> AsyncJob:
        job = AsyncJob(work, caller, streaming)
        self.scheduler.add(job, job.replaces)
        return job

    def submit_spare(self, steps: Steps[Any], kind: Spare = Spare.GUESS, subject: Hashable = None) -> None:
        job = Job(steps)
        job.outcome.add_done_callback(lambda outcome: _log_crash("Work in spare time", outcome))
        self.scheduler.add_spare(job, kind, subject)

    def call_between_steps(self, function: Callable[[], T]) -> T:
        """Have this worker's thread call a function, so that no step runs meanwhile, and wait for the result."""

        def steps() -> Steps[T]:
            yield from ()
            return function()

        job = Job(steps())
        self.scheduler.add_urgent(job)
        return job.outcome.result()

    def close(self) -> None:
        self.scheduler.close()
        self._thread.join()

    def _serve(self) -> None:
        while self.scheduler.wait_for_work():
            self.scheduler.step()


def _crash_of(outcome: Future[Any]) -> BaseException | None:
    """Return the error that a job ended in, unless it is one of ours, whose message is meant for the user."""
    error = None if outcome.cancelled() else outcome.exception()
    return None if isinstance(error, RepotuneError | QueueFull) else error


def _log_crash(what: str, outcome: Future[Any]) -> None:
    if error := _crash_of(outcome):
        trace = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s failed with %s:\n%s", what, type(error).__name__, trace)
