"""The digests of a folder's weights, which show damage that leaves a file well formed, such as one flipped bit."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from repotune.core.migrations import formats
from repotune.core.model.digests import digest_of
from repotune.errors import StorageError

DIGESTS_FILE = "repotune_digests.json"
WEIGHT_SUFFIXES = (".safetensors", ".gguf")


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
