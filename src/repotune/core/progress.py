"""Notes and progress bars, on standard error. They show when the `repotune` logger is at INFO."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

log = logging.getLogger("repotune")

_SECONDS_BETWEEN_LINES = 30
_SPEED_ESTIMATE_SECONDS = 300
_BAR_COLUMNS = 24


class Advance(Protocol):
    def __call__(self, done: int, status: str, /, total: int | None = ...) -> object:
        """Report the amount done so far, a short status, and the total if that has changed."""


@dataclass(eq=False)
class Wait:
    """Work that has a progress bar, as an editor's status item shows it."""

    title: str
    done: int = 0
    total: int | None = None

    def __str__(self) -> str:
        return f"{self.title} {min(1, self.done / self.total):.0%}" if self.total else self.title


_waits: list[Wait] = []


def latest_wait() -> Wait | None:
    """Return the newest work of this process that is still under way."""
    return next(iter(_waits[-1:]), None)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)  # looked up each time, since a progress bar redirects it


def show_notes(level: int = logging.INFO) -> None:
    log.handlers = [_Notes()]
    log.propagate = False
    log.setLevel(level)


@contextmanager
def bar(title: str, total: int | None, done: int = 0) -> Iterator[Advance]:
    """Show a live bar on a terminal, and a line now and then in a log file."""
    wait = Wait(title, done, total)
    _waits.append(wait)
    try:
        with _drawn(title, total, done) as draw:

            def advance(done: int, status: str, total: int | None = None) -> None:
                wait.done = done
                wait.total = wait.total if total is None else total
                draw(done, status, total=wait.total)

            yield advance
    finally:
        _waits.remove(wait)


@contextmanager
def _drawn(title: str, total: int | None, done: int) -> Iterator[Advance]:
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield _logged(title, total, done)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, Task, TextColumn, TimeRemainingColumn
    from rich.text import Text

    class Count(MofNCompleteColumn):
        def render(self, task: Task) -> Text:
            return Text(f"{task.completed or ''}") if task.total is None else super().render(task)

    progress = Progress(
        title,
        BarColumn(_BAR_COLUMNS),
        Count(),
        TextColumn("{task.description}", markup=False),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        speed_estimate_period=_SPEED_ESTIMATE_SECONDS,
    )
    with progress:
        task = progress.add_task("", total=total, completed=done)

        def advance(done: int, status: str, total: int | None = None) -> None:
            progress.update(task, completed=done, description=status, total=total)

        yield advance


def _logged(title: str, total: int | None, done_at_start: int) -> Advance:
    started = time.monotonic()
    last_logged = started

    def advance(done: int, status: str, total: int | None = total) -> None:
        nonlocal last_logged
        now = time.monotonic()
        if now - last_logged < _SECONDS_BETWEEN_LINES or done <= done_at_start:
            return
        last_logged = now
        if total is None:
            log.info("%s %d  %s", title, done, status)
            return
        seconds_each = (now - started) / (done - done_at_start)
        minutes, seconds = divmod(round(seconds_each * (total - done)), 60)
        log.info("%s %d/%d  %s  %d:%02d left", title, done, total, status, minutes, seconds)

    return advance
