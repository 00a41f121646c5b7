"""Where the daemon listens, and the greeting with which each connection opens.

After the greeting and its reply, an editor's connection carries the bodies of LSP's messages. Other versions of
repotune may be at either end, so a key of the greeting may be added, but never change its meaning.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import platformdirs

from repotune.core.extras import has_torch

_PACKAGE = Path(__file__).parents[2]
_MAX_GREETING_BYTES = 1 << 20
_TELLING_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "HF_ENDPOINT",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_HUB_OFFLINE",
    "OMP_NUM_THREADS",
    "REPOTUNE_KERNEL",
    "XDG_CACHE_HOME",
)


@dataclass(frozen=True)
class EditorOptions:
    """The arguments of `repotune lsp`."""

    folder: str
    """The working folder, which relative paths start from."""
    model: str | None = None
    repositories: list[str] = field(default_factory=list)
    config: str | None = None
    flags: dict[str, Any] = field(default_factory=dict)


def daemon_folder() -> Path:
    """Machines can share a home folder, and each has its own daemon. A Mac's name changes with its network."""
    host = "local" if sys.platform == "darwin" else socket.gethostname().partition(".")[0]
    return platformdirs.user_state_path("repotune") / f"daemon-{host}"


def address_file() -> Path:
    """Return the file with the daemon's address, and the keys that the two ends must prove that they know."""
    return daemon_folder() / "address.json"


def log_file() -> Path:
    return daemon_folder() / "daemon.log"


def installed_at() -> int:
    """Return when this installation's code last changed. A daemon gives way to any that is newer than its own."""
    newest = 0
    for folder, _, names in os.walk(_PACKAGE):
        for name in names:
            if "__pycache__" not in folder:
                with suppress(OSError):  # an upgrade may be under way
                    status = Path(folder, name).stat()
                    newest = max(newest, status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns)
    return newest


def surroundings() -> dict[str, Any]:
    """Return what decides where a process finds models and how it runs them, by a name that the user knows."""
    return {name: os.environ.get(name) for name in _TELLING_VARIABLES} | {"install": has_torch()}


def send(connection: Connection, **fields: Any) -> None:
    connection.send_bytes(json.dumps(fields).encode())


def receive(connection: Connection) -> dict[str, Any]:
    return dict(json.loads(connection.recv_bytes(_MAX_GREETING_BYTES)))
