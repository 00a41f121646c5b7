"""A process's cores and memory, and what worker processes have in common."""

import ctypes
import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.2
_NICEST = 19


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does: an orphan would write to a folder that nobody holds."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):  # Windows keeps giving a dead parent's id, so the process is asked
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


def lower_priority(process: psutil.Process) -> None:
    """Let a process that has just started have only the time that no other wants."""
    with suppress(psutil.Error):
        if sys.platform == "win32":
            process.nice(psutil.IDLE_PRIORITY_CLASS)
        else:
            process.nice(_NICEST)


def give_back_memory() -> None:
    """Return freed memory to the system. glibc would keep what loading and indexing have used for a moment."""
    if sys.platform == "linux" and hasattr(ctypes.CDLL(None), "malloc_trim"):
        ctypes.CDLL(None).malloc_trim(0)
