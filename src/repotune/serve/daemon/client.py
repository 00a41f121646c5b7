"""Finding the user's daemon, starting it, and asking it to report or to stop."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, answer_challenge, deliver_challenge
from typing import Any

from repotune.core.privacy import make_private_folder
from repotune.errors import ConfigError, RepotuneError
from repotune.serve.daemon.messages import (
    EditorOptions,
    address_file,
    daemon_folder,
    installed_at,
    log_file,
    receive,
    send,
    surroundings,
)

_DAEMON_MODULE = "repotune.app.serving.daemon_main"
_START_SECONDS = 30
_ANSWER_SECONDS = 10
_POLL_SECONDS = 0.01
_MAX_LOG_BYTES = 1 << 20


class NoDaemon(RepotuneError):
    """The daemon does not answer, or cannot be started."""


def open_editor(options: EditorOptions, is_returning: bool) -> Connection:
    """Return a connection to a language server in the daemon, which is started or replaced if need be.

    An editor that `is_returning` can no longer have a process of its own, so it takes the daemon as it finds it.
    """
    greeting = {"installed_at": installed_at(), "prefix": sys.prefix, "options": asdict(options)}
    greeting["surroundings"] = {} if is_returning else surroundings()
    deadline = time.monotonic() + _START_SECONDS
    started: subprocess.Popen[bytes] | None = None
    while time.monotonic() < deadline:
        if connection := _connect():
            with suppress(EOFError, OSError):  # a daemon that is older, or is leaving, hangs up
                send(connection, ask="lsp", **greeting)
                reply = receive(connection)
                if "error" in reply:
                    raise ConfigError(reply["error"])
                if "differs" in reply:
                    raise NoDaemon(f"The daemon serves other editors, whose {reply['differs']} is another.")
                return connection
            connection.close()
        elif started is None or started.poll() == 0:  # it ends at once while an earlier one is still leaving
            started = _start()
        if started and started.poll():
            break
        time.sleep(_POLL_SECONDS)
    raise NoDaemon(f"The daemon did not start. {log_file()} may say why.")


def status() -> dict[str, Any] | None:
    """Return what the daemon says of itself, or None if none runs."""
    connection = _connect()
    if connection is None:
        return None
    with connection, suppress(EOFError, OSError):
        send(connection, ask="status")
        return receive(connection)
    return None


def stop() -> bool:
    """End the daemon, by force if it does not answer. Return False if none runs."""
    import psutil

    try:
        record = json.loads(address_file().read_bytes())
        process = psutil.Process(record["pid"])
        if _DAEMON_MODULE not in process.cmdline():  # it crashed, and another process has its number
            return False
    except (OSError, ValueError, KeyError, psutil.Error):
        return False
    with suppress(NoDaemon, OSError, EOFError):
        if connection := _connect():
            with connection:
                send(connection, ask="stop")
    deadline = time.monotonic() + _ANSWER_SECONDS
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(_POLL_SECONDS)
    return True


def _connect() -> Connection | None:
    with suppress(OSError, ValueError, KeyError, EOFError, AuthenticationError):
        record = json.loads(address_file().read_bytes())
        connection: Connection = Client(record["address"])
        if not connection.poll(_ANSWER_SECONDS):
            raise NoDaemon("The daemon does not answer. `repotune stop` ends it.")
        answer_challenge(connection, bytes.fromhex(record["caller_key"]))
        deliver_challenge(connection, bytes.fromhex(record["daemon_key"]))
        return connection
    return None


def _start() -> "subprocess.Popen[bytes]":
    """The daemon outlives the editor, so it must hold none of the editor's pipes, folders or signals."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        make_private_folder(daemon_folder().parent)
        daemon_folder().mkdir(mode=0o700, exist_ok=True)
        with log_file().open("ab") as log:
            if log.tell() > _MAX_LOG_BYTES:
                log.truncate(0)
            return subprocess.Popen(
                [sys.executable, "-P", "-m", _DAEMON_MODULE],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=daemon_folder(),
                env={"MALLOC_ARENA_MAX": "2", **os.environ},  # or glibc would give each thread a heap of its own
                start_new_session=True,
                creationflags=flags,
            )
    except OSError as error:
        raise NoDaemon(f"The daemon cannot be started in {daemon_folder()}: {error.strerror}.") from error
