"""Notes and progress bars, on standard error. They show when the `repotune` logger is at INFO."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

log = logging.getLogger("repotune")

_SECONDS_BETWEEN_LINES = 30


class Advance(Protocol):
    def __call__(self, done: int, status: str, /, total: int | None = ...) -> object:
        """Takes the amount done so far, a short status, and the total if that is not the first one."""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)  # looked up each time, since a progress bar redirects it


def show_notes(level: int = logging.INFO) -> None:
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(level)


@contextmanager
def bar(title: str, total: int | None, done: int = 0) -> Iterator[Advance]:
    """A live bar on a terminal, and a line now and then in a log file."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield _logged(title, total, done)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = [title, BarColumn(24), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)]
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(*columns, remaining, console=Console(stderr=True), speed_estimate_period=300) as progress:  # type: ignore[arg-type]
        task = progress.add_task("", total=total, completed=done)
        yield lambda amount, status, total=None: progress.update(
            task, completed=amount, description=status, total=total
        )


def _logged(title: str, total: int | None, first: int) -> Advance:
    started = printed = time.monotonic()

    def advance(done: int, status: str, total: int | None = total) -> None:
        nonlocal printed
        now = time.monotonic()
        if now - printed >= _SECONDS_BETWEEN_LINES and done > first:
            printed = now
            if total is None:
                log.info("%s %d  %s", title, done, status)
                return
            left = round((now - started) / (done - first) * (total - done))
            log.info("%s %d/%d  %s  %d:%02d left", title, done, total, status, *divmod(left, 60))

    return advance
