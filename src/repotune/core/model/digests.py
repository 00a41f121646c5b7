"""Digests of weight files. They guard against accidents and not forgery, so XXH3 will do."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import platformdirs
import xxhash

from repotune.core import storage
from repotune.core.privacy import make_private_folder
from repotune.errors import StorageError

_REMEMBERED_FILES = 256


def weights_cache() -> Path:
    return platformdirs.user_cache_path("repotune") / "weights"


def digest_of(file: Path) -> str:
    """A command asks several times, so a file is read again only if it has been touched."""
    return _digest(file.resolve(), tuple(_stamp(file)))


def noted_digest_of(file: Path) -> str:
    """Return the digest that any earlier process has noted, unless the file has been touched since."""
    file = file.resolve()
    note = weights_cache() / f"{storage.fingerprint(str(file))[:32]}.json"
    digest = _digest_in(note)
    if digest is None:
        stamp = _stamp(file)  # before reading, so that a write in the meantime is noticed
        digest = digest_of(file)
        with suppress(StorageError, OSError):
            make_private_folder(weights_cache())
            storage.write_text(note, json.dumps({"file": str(file), "stamp": stamp, "digest": digest}))
    return digest


def digests_still_on_disk() -> set[str]:
    """Return the noted digests of the files that are as they were, and drop the other notes."""
    digests = set()
    for note in weights_cache().glob("*.json"):
        if digest := _digest_in(note):
            digests.add(digest)
        else:
            note.unlink(missing_ok=True)
    return digests


def _digest_in(note: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        noted = storage.read_json(note)
        if noted["stamp"] == _stamp(Path(noted["file"])):
            return str(noted["digest"])
    return None


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@lru_cache(_REMEMBERED_FILES)
def _digest(file: Path, _stamp: tuple[int, ...]) -> str:
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, xxhash.xxh3_128).hexdigest()
