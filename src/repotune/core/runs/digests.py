"""The digests of a folder's weights, which show damage that leaves a file well formed, such as one flipped bit."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import file_digest
from pathlib import Path

import xxhash
from pydantic import BaseModel

from repotune.core.migrations import formats
from repotune.errors import StorageError

DIGESTS_FILE = "repotune_digests.json"
WEIGHT_SUFFIXES = (".safetensors", ".gguf")

_REMEMBERED_FILES = 256


class _Digests(BaseModel):
    xxh3_128: dict[str, str]
    """The digest of each file, by its name."""


def recorded_digests(folder: Path) -> dict[str, str]:
    """Return none if their file is missing or damaged. The weights may well be whole."""
    try:
        return formats.DIGESTS.read_as(_Digests, folder / DIGESTS_FILE, "").xxh3_128
    except StorageError:
        return {}


def record_digests(files: Iterable[Path]) -> None:
    """Take these files as they are now for the right ones."""
    for file in files:
        recorded = recorded_digests(file.parent)
        digest = digest_of(file)
        if recorded.get(file.name) != digest:
            formats.DIGESTS.write(file.parent / DIGESTS_FILE, {"xxh3_128": recorded | {file.name: digest}})


def digest_of(file: Path) -> str:
    """A command asks several times, so a file is read again only if it has been touched."""
    status = file.stat()
    return _digest(file.resolve(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(_REMEMBERED_FILES)
def _digest(file: Path, _stamp: tuple[int, ...]) -> str:
    # This guards against accidents, not forgery. XXH3 is fast enough for a server to check at each start.
    with file.open("rb") as handle:
        return file_digest(handle, xxhash.xxh3_128).hexdigest()
