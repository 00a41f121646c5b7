"""The folder in which large indexes are kept between starts. They hold code, so none stays longer than it is of use."""

import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import platformdirs

from repotune.core import storage
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import secrets

_MAX_BYTES = 4_000_000_000
_MAX_UNUSED_SECONDS = 30 * 24 * 3600
_MAX_WRITING_SECONDS = 3600  # a scratch file that is older was left by a process that was killed
_READING_SOURCES = ("conflicts.py", "rules.py", "scan.py", "text.py", "unlisted.py")  # these skip or decode a file
_READING_PACKAGES = ("repotune", "chardet")


def reading_fingerprint(settings: CorpusSettings) -> str:
    """Return a digest of all that decides what text an index has for a file's bytes."""
    versions = [version(package) for package in _READING_PACKAGES]
    return storage.fingerprint([settings.model_dump(mode="json"), versions, _sources(), secrets.rules_fingerprint()])


@cache
def _sources() -> list[str]:
    corpus = files("repotune.core.corpus")
    return [corpus.joinpath(name).read_text("utf-8") for name in _READING_SOURCES]


def cache_file(roots: Mapping[str, Path], tokenizer_digest: str) -> Path:
    name = storage.fingerprint([{label: str(root) for label, root in roots.items()}, tokenizer_digest])[:32]
    return _folder() / f"{name}.npz"


def note_use(index_file: Path, roots: Iterable[Path]) -> None:
    """Record beside an index which folders it is of. The record's date is that of the index's last use."""
    index_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    storage.write_text(_record_of(index_file), json.dumps([str(root) for root in roots]))


def remove(index_file: Path) -> None:
    index_file.unlink(missing_ok=True)
    _record_of(index_file).unlink(missing_ok=True)


def prune() -> None:
    """Remove the indexes of folders that are gone, those long unused, and the least recently used beyond the limit."""
    now = time.time()
    last_uses = {file: _last_use(file) for file in _folder().glob("*.npz")}
    num_bytes = 0
    for file in sorted(last_uses, key=last_uses.__getitem__, reverse=True):
        with suppress(OSError):  # another server may be pruning too
            size = file.stat().st_size
            is_over_limit = num_bytes > 0 and num_bytes + size > _MAX_BYTES
            if is_over_limit or now - last_uses[file] > _MAX_UNUSED_SECONDS:
                remove(file)
            else:
                num_bytes += size
    for scratch in _folder().glob(".*.partial"):
        with suppress(OSError):
            if now - scratch.stat().st_mtime > _MAX_WRITING_SECONDS:
                scratch.unlink()


def _last_use(index_file: Path) -> float:
    """Return when an index was last used, or 0 if one of its folders is gone or nothing says which they are."""
    record = _record_of(index_file)
    with suppress(OSError, ValueError, TypeError):
        if all(map(os.path.isdir, json.loads(record.read_bytes()))):
            return record.stat().st_mtime
    return 0


def _record_of(index_file: Path) -> Path:
    return index_file.with_suffix(".json")


def _folder() -> Path:
    return platformdirs.user_cache_path("repotune") / "indexes"
