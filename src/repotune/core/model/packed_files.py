"""The kernel's weights as files in the user's cache. They are packed once, and then mapped by every process.

A file holds the arrays end to end, then their index as JSON, and then that index's length. It is named for the content
of the model, so copies of one base share it. Tuned weights hold code, so no file outlasts its model for long.
"""

import json
import math
import mmap
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from repotune.core import storage
from repotune.core.model.digests import digests_still_on_disk, noted_digest_of, weights_cache
from repotune.core.model.folders import weight_files
from repotune.core.privacy import make_private_folder
from repotune.core.progress import bar, log
from repotune.errors import StorageError

VERSION = 1
"""This must be raised with any change to what is packed, or to how the kernel reads it."""

_ALIGNMENT = 64
_LENGTH_BYTES = 8
_MAX_UNUSED_SECONDS = 30 * 24 * 3600
_DESCRIBING_FILES = ("config.json", "generation_config.json", "tokenizer*.json", "special_tokens_map.json", "*.jinja")

Arrays = Iterable[tuple[str, np.ndarray]]


def model_key(folder: Path) -> str:
    """Return a name that only folders with the same weights, config and tokenizer have."""
    described = sorted(file for pattern in _DESCRIBING_FILES for file in folder.glob(pattern))
    digests = [noted_digest_of(file) for file in (*weight_files(folder), *described)]
    return f"{digests[0]}-{storage.fingerprint(digests)[:16]}"


def mapped(folder: Path, kind: str, pack: Callable[[], Arrays]) -> Mapping[str, np.ndarray]:
    """Return a model's arrays of this `kind` from their file, which is made with `pack` if it is missing or damaged."""
    file = weights_cache() / f"{model_key(folder)}-{kind}-v{VERSION}.packed"
    try:
        arrays = _map(file) or _make(file, pack)
    except (StorageError, OSError) as error:
        log.warning("The packed weights cannot be kept, so each start will pack them again. %s", error)
        arrays = None
    with suppress(OSError):
        os.utime(file)
        prune()
    return arrays or dict(pack())


def prune() -> None:
    """Remove the files whose model has gone or changed, and those that have long been unused."""
    digests = digests_still_on_disk()
    for file in (*weights_cache().glob("*.packed"), *weights_cache().glob(".*.packed.partial")):
        with suppress(OSError):  # another process may be pruning too, and Windows keeps a file that is mapped
            weights_digest = file.name.lstrip(".").partition("-")[0]
            if weights_digest not in digests or time.time() - file.stat().st_mtime > _MAX_UNUSED_SECONDS:
                file.unlink()


def _make(file: Path, pack: Callable[[], Arrays]) -> Mapping[str, np.ndarray] | None:
    make_private_folder(file.parent)
    with FileLock(file.parent / storage.LOCK):
        if arrays := _map(file):  # another process has just made it
            return arrays
        log.info("Packing the weights for this processor, which is done once.")
        return written_and_mapped(file, _with_progress(pack()))


def _with_progress(arrays: Arrays) -> Arrays:
    num_bytes = 0
    with bar("Packing", None) as advance:
        for name, array in arrays:
            yield name, array
            num_bytes += array.nbytes
            advance(num_bytes // 1_000_000, "MB")


def written_and_mapped(file: Path, arrays: Arrays) -> Mapping[str, np.ndarray] | None:
    places = {}
    with storage.atomic(file) as scratch, scratch.open("wb") as handle:
        for name, array in arrays:
            handle.write(bytes(-handle.tell() % _ALIGNMENT))
            places[name] = [array.dtype.str, array.shape, handle.tell()]
            handle.write(np.ascontiguousarray(array).data)
        index = json.dumps({"version": VERSION, "bytes": handle.tell(), "arrays": places}).encode()
        handle.write(index + len(index).to_bytes(_LENGTH_BYTES, "little"))
    return _map(file)


def _map(file: Path) -> dict[str, np.ndarray] | None:
    """Return None if the file is missing, cut short or of another version."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError), file.open("rb") as handle:
        pages = mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ)
        index_start = len(pages) - _LENGTH_BYTES - int.from_bytes(pages[-_LENGTH_BYTES:], "little")
        index: dict[str, Any] = json.loads(pages[max(0, index_start) : -_LENGTH_BYTES])
        if index["version"] == VERSION and index["bytes"] == index_start:
            return {
                name: np.frombuffer(pages, dtype, math.prod(shape), offset).reshape(shape)
                for name, (dtype, shape, offset) in index["arrays"].items()
            }
    return None
