"""Atomic, versioned and fingerprinted files."""

import gzip
import hashlib
import json
import os
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from filelock import FileLock, Timeout

from repotune.errors import StorageError

if TYPE_CHECKING:
    from pydantic import BaseModel

LOCK = ".lock"

_RENAME_WAITS = (0.05, 0.2, 0.75, 2.0) if sys.platform == "win32" else ()

Schema = TypeVar("Schema", bound="BaseModel")


class DamagedFile(StorageError):
    """A stored file is there, but is cut short or garbled."""


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to fill with a file or a folder. It takes `target`'s place only once it is whole."""
    scratch = target.with_name(f".{target.name}.partial")
    replaced = target.with_name(f".{target.name}.replaced")
    try:
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            remove(scratch)
            yield scratch
            flush(scratch)
            if target.is_dir():  # a rename cannot replace a folder that holds files
                remove(replaced)
                rename(target, replaced)
            rename(scratch, target)
            remove(replaced)
    finally:
        remove(scratch)


def rename(source: Path, target: Path) -> None:
    """Windows refuses while another program has the file open, as a reader or a virus scanner does for a moment."""
    for wait in _RENAME_WAITS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait)
    source.replace(target)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turns a failed write into an error that says what to do."""
    try:
        yield
    except Exception as error:
        # safetensors and torch report a failed write with error types of their own.
        if not isinstance(error, OSError) and "os error" not in str(error):
            raise
        cause = getattr(error, "strerror", None) or error
        held = sys.platform == "win32" and isinstance(error, PermissionError)
        mend = "Stop the server or program that has it open" if held else "Free some space or choose another folder"
        raise StorageError(
            f"Could not write {target}: {cause}. {mend}, then run the same command again. What was saved before is "
            "intact."
        ) from error


@contextmanager
def locked(folder: Path, setting: str) -> Iterator[None]:
    """Make the folder, and hold it against other repotune processes. `setting` is what the user named it with."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK)
        lock.acquire(timeout=0)
    except Timeout:
        raise StorageError(f"Another repotune is working in {folder}. Wait, or choose another {setting}.") from None
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error.strerror}. Choose another {setting}.") from error
    try:
        yield
    finally:
        lock.release()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def flush(path: Path) -> None:
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())


def write_text(target: Path, text: str) -> None:
    with atomic(target) as scratch:
        scratch.write_bytes(text.encode())


def write_record(target: Path, kind: str, version: int, body: dict[str, Any]) -> None:
    """Write JSON that says what it is and which version of the format. A `.gz` name is compressed."""
    packed = target.suffix == ".gz"
    data = json.dumps({"format": kind, "format_version": version, **body}, indent=None if packed else 1).encode()
    with atomic(target) as scratch:
        scratch.write_bytes(gzip.compress(data, 3, mtime=0) if packed else data + b"\n")


def read_record(source: Path, kind: str, version: int) -> dict[str, Any]:
    """Read what `write_record` wrote, at `version` or an older one."""
    try:
        data = source.read_bytes()
        record = json.loads(gzip.decompress(data) if source.suffix == ".gz" else data)
    except (ValueError, EOFError, RecursionError, zlib.error, gzip.BadGzipFile) as error:
        raise DamagedFile(f"{source} is damaged ({error}). Restore the file, or make it again.") from error
    except OSError as error:
        raise StorageError(f"Could not read {source}: {error}. Restore the file, or make it again.") from error
    if not isinstance(record, dict) or record.get("format") != kind or type(record.get("format_version")) is not int:
        raise StorageError(f"{source} is not a {kind} file. Name a folder that repotune wrote.")
    if record["format_version"] > version:
        raise StorageError(
            f"{source} has format version {record['format_version']}, and this repotune reads up to {version}. "
            "Upgrade repotune."
        )
    return record


def read_as(schema: type[Schema], source: Path, kind: str, version: int, mend: str) -> Schema:
    """A record, validated. `mend` is what to do about a damaged one."""
    from pydantic import ValidationError

    try:
        return schema.model_validate(read_record(source, kind, version))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise DamagedFile(f"{source} is damaged at `{where}`. {mend}") from error


def fingerprint(value: Any) -> str:
    """A digest of any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()
