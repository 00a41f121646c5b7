"""The daemon's end of its socket, which on Windows is a named pipe. Only its user can get in."""

import json
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Listener, answer_challenge, deliver_challenge
from typing import cast

from filelock import FileLock, Timeout

from repotune.core import storage
from repotune.serve.daemon.messages import address_file, daemon_folder

_MAX_SOCKET_PATH_BYTES = 100
_KEY_BYTES = 32
_BACKLOG = 64
_ANSWER_SECONDS = 10


class _Impatient:
    """A connection that gives up on a silent caller, who would otherwise keep the daemon from ever leaving."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.send_bytes = connection.send_bytes

    def recv_bytes(self, max_bytes: int) -> bytes:
        if not self._connection.poll(_ANSWER_SECONDS):
            raise TimeoutError
        return self._connection.recv_bytes(max_bytes)


class Door:
    """The socket lies in a private folder. A pipe has none, so each end must also know a key from that folder.

    The two keys differ, or an impostor could have one caller answer another's challenge.
    """

    def __init__(self) -> None:
        socket_file = daemon_folder() / "socket"
        socket_file.unlink(missing_ok=True)  # a crash leaves it behind
        fits = sys.platform != "win32" and len(os.fsencode(socket_file)) <= _MAX_SOCKET_PATH_BYTES
        # Given no address, the library makes up a pipe's name, or a socket in a private temporary folder.
        self._listener = Listener(str(socket_file) if fits else None, backlog=_BACKLOG)
        self._caller_key = secrets.token_bytes(_KEY_BYTES)
        self._daemon_key = secrets.token_bytes(_KEY_BYTES)
        keys = {"caller_key": self._caller_key.hex(), "daemon_key": self._daemon_key.hex()}
        self._address = self._listener.address
        self._record = json.dumps({"address": self._address, "pid": os.getpid(), **keys})
        storage.write_text(address_file(), self._record)

    def accept(self) -> Connection:
        connection: Connection = self._listener.accept()
        return connection

    def check_key(self, connection: Connection) -> None:
        deliver_challenge(cast("Connection", _Impatient(connection)), self._caller_key)
        answer_challenge(connection, self._daemon_key)

    @property
    def can_be_found(self) -> bool:
        """False once the files that lead here have been deleted, as by a tool that cleans up."""
        with suppress(OSError):
            has_socket = sys.platform == "win32" or os.path.lexists(self._address)
            return has_socket and address_file().read_bytes() == self._record.encode()
        return False

    def close(self) -> None:
        with suppress(OSError):
            if self.can_be_found:
                address_file().unlink()
                self._listener.close()


@contextmanager
def only_door() -> Iterator[Door | None]:
    """Yield None if another daemon runs. The system frees the lock of one that has crashed."""
    daemon_folder().mkdir(parents=True, exist_ok=True)
    daemon_folder().chmod(0o700)
    lock = FileLock(daemon_folder() / storage.LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        yield None
        return
    try:
        yield Door()
    finally:
        lock.release()
