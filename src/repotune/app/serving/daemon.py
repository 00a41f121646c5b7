"""The daemon, which the first `repotune lsp` starts. It answers all of a user's editors, and exits when unused."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from importlib.metadata import version
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection
from typing import Any

import psutil

from repotune.app.serving.editing import editor_server
from repotune.app.serving.idle_refresh import IdleRefresher
from repotune.app.serving.projects import Projects
from repotune.core.progress import log, show_notes
from repotune.errors import RepotuneError
from repotune.serve.daemon.listening import Door, only_door
from repotune.serve.daemon.messages import EditorOptions, installed_at, log_file, receive, send, surroundings
from repotune.serve.daemon.session import converse
from repotune.serve.protocols.lsp import EditorServer


@dataclass(frozen=True)
class Patience:
    """The seconds for which the daemon keeps what is not in use, and waits before it does anything unasked."""

    idle_editor: float = 30 * 60
    project_without_editor: float = 5 * 60
    between_looks: float = 10
    quiet_before_refresh: float = 5 * 60
    between_refreshes: float = 6 * 60 * 60


class Daemon:
    def __init__(self, door: Door, patience: Patience) -> None:
        self._door = door
        self._patience = patience
        self._installed_at = installed_at()
        self._surroundings = surroundings()
        self._version = version("repotune")
        self._projects = Projects()
        self._refresher = IdleRefresher(patience.quiet_before_refresh, patience.between_refreshes)
        self._connections: set[Connection] = set()
        self._editors: dict[Connection, EditorServer] = {}
        self._leaving = threading.Event()

    def run(self) -> None:
        """Serve until stopped, replaced or unused. The editors' connections end with the process."""
        threading.Thread(target=self._accept, name="door", daemon=True).start()
        try:
            while not self._leaving.wait(self._patience.between_looks):
                self._projects.free_unused(self._patience.project_without_editor)
                self._refresher.look(self._projects.runs_to_refresh())
                is_in_use = self._connections or self._projects or self._refresher.is_running
                if not (self._door.can_be_found and is_in_use):
                    break
        finally:
            self._leaving.set()
            self._door.close()
            self._refresher.close()
            self._projects.close()

    def _accept(self) -> None:
        while not self._leaving.is_set():
            try:
                connection = self._door.accept()
            except OSError:  # such as too many open files
                self._leaving.wait(1)
                continue
            self._connections.add(connection)
            threading.Thread(target=self._serve, args=(connection,), name="editor", daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        try:
            with connection, suppress(EOFError, OSError, AuthenticationError):
                self._door.check_key(connection)
                self._answer(receive(connection), connection)
        finally:
            self._projects.leave(connection)
            self._editors.pop(connection, None)
            self._connections.remove(connection)

    def _answer(self, greeting: dict[str, Any], connection: Connection) -> None:
        if greeting["ask"] == "status":
            send(connection, **self._describe())
        elif greeting["ask"] == "stop":
            self._leaving.set()
        else:
            self._admit(greeting, connection)

    def _admit(self, greeting: dict[str, Any], connection: Connection) -> None:
        """Give way to a newer install. Give way to an editor with other surroundings too, unless others are here."""
        is_newer = greeting["installed_at"] > self._installed_at
        is_upgrade = is_newer and greeting["prefix"] == sys.prefix
        asked = greeting["surroundings"]
        differences = [name for name, own in self._surroundings.items() if asked.get(name, own) != own]
        if differences and len(self._connections) > 1 and not is_upgrade:
            send(connection, differs=differences[0])
        elif differences or is_newer:
            log.info("Another daemon takes over, since its %s is another.", "install" if is_newer else differences[0])
            self._leaving.set()
        elif not self._leaving.is_set():
            known = {field.name for field in fields(EditorOptions)}
            options = EditorOptions(**{name: value for name, value in greeting["options"].items() if name in known})
            self._answer_editor(options, connection)

    def _answer_editor(self, options: EditorOptions, connection: Connection) -> None:
        try:
            server = editor_server(options, partial(self._projects.open, connection), self._projects.between_steps)
        except (RepotuneError, OSError) as error:
            send(connection, error=str(error))
            return
        send(connection)
        self._editors[connection] = server
        converse(server, connection, self._patience.idle_editor, self._refresher.note_key)

    def _describe(self) -> dict[str, Any]:
        process = psutil.Process()
        return {
            "pid": process.pid,
            "version": self._version,
            "seconds": round(time.time() - process.create_time()),
            "memory_bytes": process.memory_info().rss,
            "log": str(log_file()),
            "projects": self._projects.describe(),
            "editors": [server.describe() for server in list(self._editors.values()) if server.editor_name],
            "refresh": self._refresher.describe(),
        }


def main(patience: Patience) -> None:
    show_notes()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with only_door() as door, suppress(KeyboardInterrupt):
        if door:
            Daemon(door, patience).run()
    sys.stderr.flush()
    os._exit(0)  # Python would wait for the threads that listen to editors
