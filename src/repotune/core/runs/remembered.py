"""What repotune has found out once about this user's machine or about a base, and keeps in the state folder."""

from pathlib import Path
from typing import TypeVar

import platformdirs
from pydantic import BaseModel

from repotune.core import storage
from repotune.core.privacy import restrict
from repotune.core.progress import log
from repotune.errors import StorageError

Finding = TypeVar("Finding", bound=BaseModel)


def recall(kind: storage.Format, schema: type[Finding], key: str) -> Finding | None:
    """Return None if nothing is stored under the key, or if that cannot be read and so must be found out again."""
    file = _file(kind, key)
    try:
        return kind.read_as(schema, file, "It is worked out again.") if file.is_file() else None
    except StorageError as error:
        log.warning("%s", error)
        return None


def remember(kind: storage.Format, key: str, finding: BaseModel) -> None:
    """Each key has a small file of its own, so that two processes never undo each other's."""
    try:
        kind.write(_file(kind, key), finding.model_dump(mode="json"))
        restrict(_file(kind, key).parent.parent)
    except StorageError as error:
        log.warning("This will have to be worked out again next time. %s", error)


def _file(kind: storage.Format, key: str) -> Path:
    folder = platformdirs.user_state_path("repotune") / kind.kind.removeprefix("repotune-")
    return folder / f"{storage.fingerprint(key)[:32]}.json"
