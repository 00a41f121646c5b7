"""Files that are written atomically, carry the version of their format, and can be fingerprinted."""

import gzip
import hashlib
import json
import os
import shutil
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from filelock import FileLock, Timeout

from repotune.core.privacy import make_private_folder, restrict_own
from repotune.errors import StorageError

if TYPE_CHECKING:
    from pydantic import BaseModel

LOCK = ".lock"
MAX_JSON_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 4 << 30
"""The limit of a compressed record, which may hold a whole repository."""

_RENAME_WAIT_SECONDS = (0.05, 0.2, 0.75, 2.0) if sys.platform == "win32" else ()
_GZIP_LEVEL = 3
_MAX_GZIP_RATIO = 100  # code shrinks about five times
_BYTES_AT_ANY_RATIO = 64 << 20
_READ_BYTES = 1 << 20

Schema = TypeVar("Schema", bound="BaseModel")
Json = dict[str, Any]


class DamagedFile(StorageError):
    """A stored file is there, but is cut short or garbled."""


@dataclass(frozen=True)
class Format:
    """A kind of JSON record. A file whose name ends in `.gz` is compressed."""

    kind: str
    upgrades: tuple[Callable[[Json], Json], ...] = ()
    """The steps from each version to the next, starting at version 1."""

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)

    def write(self, target: Path, body: Json) -> None:
        record = {"format": self.kind, "format_version": self.version, **body}
        if target.suffix == ".gz":
            text = json.dumps(record).encode()
            data = gzip.compress(text, _GZIP_LEVEL, mtime=0)
            if len(text) > _most_bytes(target, len(data)):  # it has shrunk more than `read_json` believes
                data = gzip.compress(text, 0, mtime=0)
        else:
            text = json.dumps(record, indent=1).encode() + b"\n"
            data = text
        limit = _most_bytes(target, len(data))
        if len(text) > limit:
            raise StorageError(f"{target} would hold over {limit >> 20:,} MiB, which is its limit. Use fewer files.")
        with atomic(target) as scratch:
            scratch.write_bytes(data)

    def read(self, source: Path) -> Json:
        """Return the record in today's version. The file stays as it is."""
        return self.upgraded(self.read_as_stored(source))

    def read_as(self, schema: type[Schema], source: Path, fix_hint: str) -> Schema:
        """Return the record, validated. `fix_hint` tells the user what to do about a damaged one."""
        from pydantic import ValidationError

        try:
            return schema.model_validate(self.read(source))
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise DamagedFile(f"{source} is damaged at `{where}`. {fix_hint}") from error
        except (KeyError, TypeError, AttributeError) as error:  # from an upgrade
            raise DamagedFile(f"{source} is damaged ({error!r}). {fix_hint}") from error

    def read_as_stored(self, source: Path) -> Json:
        """Return the record in whichever version the file has, unless that is newer than today's."""
        try:
            record = read_json(source)
        except ValueError as error:
            raise DamagedFile(f"{source} is damaged ({error}). Restore the file, or make it again.") from error
        except OSError as error:
            raise StorageError(f"Could not read {source}: {error}. Restore the file, or make it again.") from error
        is_of_this_kind = isinstance(record, dict) and record.get("format") == self.kind
        if not is_of_this_kind or type(record.get("format_version")) is not int or record["format_version"] < 1:
            raise StorageError(f"{source} is not a {self.kind} file. Name a folder that repotune wrote.")
        if record["format_version"] > self.version:
            raise StorageError(
                f"{source} has format version {record['format_version']}, and this repotune reads up to "
                f"{self.version}. Upgrade repotune."
            )
        return record

    def upgraded(self, record: Json) -> Json:
        for upgrade in self.upgrades[record["format_version"] - 1 :]:
            record = upgrade(record)
        return record | {"format_version": self.version}


def read_json(file: Path) -> Any:
    """Return what a JSON file holds, compressed or not. Raise ValueError if it is garbled, too large or too deep."""
    size = file.stat().st_size
    limit = _most_bytes(file, size)
    if not file.is_file():  # a device or a pipe may never end
        raise ValueError("it is not a regular file")
    try:
        if size > limit or (file.suffix == ".gz" and _unpacks_beyond(file, limit)):
            raise ValueError(f"it holds over {limit >> 20:,} MiB, which is its limit")
        data = file.read_bytes()
        return json.loads(gzip.decompress(data) if file.suffix == ".gz" else data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(str(error)) from error


def _most_bytes(file: Path, stored_bytes: int) -> int:
    if file.suffix != ".gz":
        return MAX_JSON_BYTES
    return min(MAX_UNPACKED_BYTES, max(_BYTES_AT_ANY_RATIO, _MAX_GZIP_RATIO * stored_bytes))


def _unpacks_beyond(file: Path, limit: int) -> bool:
    """The bytes are counted and not kept, so a refusal takes no memory."""
    with gzip.open(file) as handle:
        while handle.read(_READ_BYTES):
            if handle.tell() > limit:
                return True
    return False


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
    """Rename with a few retries, since Windows refuses while a reader or a virus scanner has the file open."""
    for seconds in _RENAME_WAIT_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def link(source: Path, target: Path) -> None:
    """Give a file, or each file of a folder, a second name. It is copied if the file system has no hard links."""
    if source.is_dir():
        target.mkdir()
        for entry in source.iterdir():
            link(entry, target / entry.name)
        return
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copy2(source, target)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turn a failed write into an error that says what to do."""
    try:
        yield
    except Exception as error:
        # safetensors and torch report a failed write with error types of their own.
        if not isinstance(error, OSError) and "os error" not in str(error):
            raise
        cause = getattr(error, "strerror", None) or error
        fix_hint = "Free some space or choose another folder"
        if sys.platform == "win32" and isinstance(error, PermissionError):
            fix_hint = "Stop the server or program that has it open"
        raise StorageError(
            f"Could not write {target}: {cause}. {fix_hint}, then run the same command again. What was saved before is "
            "intact."
        ) from error


@contextmanager
def locked(folder: Path, setting: str, private: Sequence[str] = ()) -> Iterator[None]:
    """Make the folder, and hold it against other repotune processes. `setting` is what the user named it with.

    Only the owner may open a new folder, and the entries that match the patterns in `private`.
    """
    try:
        make_private_folder(folder)
        lock = FileLock(folder / LOCK)
        lock.acquire(timeout=0)
    except Timeout:
        raise StorageError(f"Another repotune is working in {folder}. Wait, or choose another {setting}.") from None
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error.strerror}. Choose another {setting}.") from error
    try:
        restrict_own(folder, (LOCK, *private))
        yield
    finally:
        with suppress(OSError):
            restrict_own(folder, (LOCK, *private))
        lock.release()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def flush(path: Path) -> None:
    files = path.rglob("*") if path.is_dir() else [path]
    for file in files:
        if file.is_file():
            with file.open("r+b" if sys.platform == "win32" else "rb") as handle:  # Windows syncs only for a writer
                os.fsync(handle.fileno())


def write_text(target: Path, text: str) -> None:
    with atomic(target) as scratch:
        scratch.write_bytes(text.encode())


def fingerprint(value: Any) -> str:
    """Return a digest of any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()
