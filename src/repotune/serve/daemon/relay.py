"""`lsp` as a thin client, which passes messages between an editor and the daemon.

The daemon hangs up when the editor has long been idle, and when it is stopped, replaced or killed. The editor need not
notice: at its next message the relay connects again, and repeats what a language server must know of the session.
"""

import json
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

from repotune.errors import RepotuneError
from repotune.serve.daemon.client import NoDaemon
from repotune.serve.daemon.messages import log_file
from repotune.serve.protocols.lsp_input import MAX_DOCUMENT_CHARACTERS, BoundedInput

_CONTENT_LENGTH = re.compile(rb"content-length: *(\d{1,18})\s*", re.IGNORECASE)
_OF_THE_SESSION = ("initialize", "initialized", "workspace/didChangeWorkspaceFolders")
_NOT_WORTH_A_DAEMON = (None, "shutdown", "textDocument/didClose", "textDocument/didSave", "$/cancelRequest")
_CONTENT_MODIFIED = -32801  # the one error that editors drop in silence
_MAX_RESTARTS = 5
_RESTART_SECONDS = 60
_RETRY_SECONDS = 30
_ERROR_MESSAGE = 1


class Relay:
    def __init__(self, connect: Callable[[bool], Connection]) -> None:
        """`connect` is told whether this editor has been connected before."""
        self._connect = connect
        self._to_editor: BinaryIO = BytesIO()  # the daemon says nothing before `run` has spoken to it
        self._daemon: Connection | None = None
        self._session: list[bytes] = []
        self._documents: dict[str, list[bytes]] = {}  # by URI: its opening and its last change, which has all its text
        self._unanswered: dict[int | str, str] = {}  # the method of each request, by its id
        self._restarts: deque[float] = deque(maxlen=_MAX_RESTARTS)
        self._sending = threading.Lock()  # guards the connection and the session
        self._answering = threading.RLock()  # guards the editor's stream and the unanswered requests
        self._next_try = 0.0
        self._attach(connect(False))

    def run(self, from_editor: BinaryIO, to_editor: BinaryIO) -> None:
        """Relay until the editor says `exit`, or closes its stream."""
        self._to_editor = to_editor
        for body in _bodies(from_editor):
            message = _parsed(body)
            if message.get("method") == "exit":
                return
            with self._sending:
                self._pass_on(message, body)

    def _pass_on(self, message: dict[str, Any], body: bytes) -> None:
        method = message.get("method")
        if self._daemon is None and method not in _NOT_WORTH_A_DAEMON:
            self._reconnect()
        self._remember(message, body)
        if method and isinstance(message.get("id"), int | str):
            with self._answering:
                self._unanswered[message["id"]] = method
        if self._daemon is None:
            self._give_up_requests()
        else:
            with suppress(OSError):  # the thread that listens will notice
                self._daemon.send_bytes(body)

    def _remember(self, message: dict[str, Any], body: bytes) -> None:
        method = message.get("method")
        if method in _OF_THE_SESSION:
            self._session.append(body)
        with suppress(KeyError, TypeError):
            uri = message["params"]["textDocument"]["uri"]
            if method == "textDocument/didOpen":
                self._documents[uri] = [body]
            elif method == "textDocument/didChange":
                self._documents[uri] = [self._documents.pop(uri)[0], body]
            elif method == "textDocument/didClose":
                del self._documents[uri]

    def _reconnect(self) -> None:
        if len(self._restarts) == _MAX_RESTARTS and time.monotonic() - self._restarts[0] < _RESTART_SECONDS:
            raise NoDaemon(f"The daemon keeps ending. See {log_file()}, or give `repotune lsp` --no-daemon.")
        if time.monotonic() < self._next_try:
            return
        try:
            daemon = self._connect(True)
        except RepotuneError as error:  # such as a config that is being edited, or an upgrade that is under way
            self._next_try = time.monotonic() + _RETRY_SECONDS
            shown = {"type": _ERROR_MESSAGE, "message": f"repotune: {error}"}
            self._pass_back(json.dumps({"jsonrpc": "2.0", "method": "window/showMessage", "params": shown}).encode())
            return
        self._restarts.append(time.monotonic())
        self._attach(daemon)
        with suppress(OSError):
            for body in (*self._session, *(body for bodies in self._documents.values() for body in bodies)):
                daemon.send_bytes(body)

    def _attach(self, daemon: Connection) -> None:
        self._daemon = daemon
        threading.Thread(target=self._listen, args=(daemon,), daemon=True).start()

    def _listen(self, daemon: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._pass_back(daemon.recv_bytes())
        with self._sending, suppress(OSError):
            daemon.close()
            self._daemon = None
            if "initialize" in self._unanswered.values():  # the editor will say nothing more until that is answered
                with suppress(RepotuneError):
                    self._reconnect()
            if self._daemon is None:
                self._give_up_requests()

    def _pass_back(self, body: bytes) -> None:
        """The answer to a repeated `initialize` is dropped, since the editor has had one."""
        message = _parsed(body)
        is_answer = "method" not in message and isinstance(message.get("id"), int | str)
        with self._answering:
            if is_answer and message["id"] not in self._unanswered:
                return
            if is_answer:
                del self._unanswered[message["id"]]
            self._to_editor.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self._to_editor.flush()

    def _give_up_requests(self) -> None:
        failure = {"error": {"code": _CONTENT_MODIFIED, "message": "The daemon of repotune has ended."}}
        with self._answering:
            for request_id, method in list(self._unanswered.items()):
                outcome = {"result": None} if method == "shutdown" else failure
                self._pass_back(json.dumps({"jsonrpc": "2.0", "id": request_id, **outcome}).encode())


def _bodies(stream: BinaryIO) -> Iterator[bytes]:
    bounded = BoundedInput(stream, MAX_DOCUMENT_CHARACTERS)
    length = 0
    while header := bounded.readline():
        if match := _CONTENT_LENGTH.fullmatch(header):
            length = int(match[1])
        elif length and not header.strip():
            yield bounded.read(length)
            length = 0


def _parsed(body: bytes) -> dict[str, Any]:
    """Return nothing of a message that is no JSON object. The daemon is left to refuse it."""
    with suppress(ValueError, RecursionError):
        message = json.loads(body)
        if isinstance(message, dict):
            return message
    return {}
