"""This module runs a program that a model has had a hand in. The limits stop accidents, and are no sandbox."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory

_MAX_SECONDS = 5
_MAX_MEGABYTES = 1024

_FINISHED_EXIT_CODE = 77  # not 0, so that a program which exits early does not pass
_RUNNER = f"""
import os, resource, sys
for name, limit in (("AS", {_MAX_MEGABYTES} << 20), ("FSIZE", 1 << 20), ("CPU", {_MAX_SECONDS} + 1), ("CORE", 0)):
    try:
        resource.setrlimit(getattr(resource, "RLIMIT_" + name), (limit, limit))
    except ValueError:  # macOS has no limit on the address space
        pass
exec(sys.stdin.buffer.read(), {{"__name__": "candidate"}})
os._exit({_FINISHED_EXIT_CODE})
"""


def passes(program: str, seconds: float = _MAX_SECONDS) -> bool:
    """Return whether a Python program runs to its end, in an empty folder and without this process's environment."""
    with TemporaryDirectory() as folder:
        process = subprocess.Popen(
            [sys.executable, "-I", "-c", _RUNNER],
            cwd=folder,
            env={},
            start_new_session=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(program.encode(), seconds)
            return process.returncode == _FINISHED_EXIT_CODE
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
