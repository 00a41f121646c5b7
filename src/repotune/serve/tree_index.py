"""The index of a working tree. Only changed files are read again, and a large index is kept between starts."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import platformdirs

from repotune.core import storage
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import secrets
from repotune.core.corpus.document import Skip
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.roots import resolve_roots
from repotune.core.corpus.scan import read_document
from repotune.core.corpus.text import printable
from repotune.core.corpus.walk import Found, find_files, walk
from repotune.core.progress import bar, log
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.segment import encode_files
from repotune.core.prompt.context.stored import load_index, save_index
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import StorageError

_WORTH_KEEPING = 500_000  # tokens; a smaller index is built in about a second
_HAS_SECRETS = " secrets"  # follows the stamp in a stored note


@dataclass(frozen=True)
class _Reading:
    """One file, as it was when it was read."""

    path: str
    stamp: str
    text: str | None
    """None if the file is to be skipped."""
    spans: list[tuple[int, int, str]] = field(default_factory=list)
    secrets: Mapping[str, str] = field(default_factory=dict)


class TreeIndex:
    """It holds what `scan` would read, with secrets masked. Copies stay, since no verdict rests on them."""

    def __init__(self, paths: Sequence[Path], settings: CorpusSettings, tokenizer: Tokenizer) -> None:
        self._settings = settings.model_copy(update={"validation": (), "test": (), "until": None})
        self._tokenizer, self._languages = tokenizer, Languages(settings.languages)
        self.roots = resolve_roots(paths, self._settings)[0]
        self.index = RepoIndex.of([], tokenizer)
        self._rules = storage.fingerprint([self._settings.model_dump(mode="json"), version("repotune")])[:16]
        self._stamps: dict[str, str] = {}  # by path, of each file as the index has it
        self._with_secrets: set[str] = set()
        self._secrets: dict[str, str] = {}  # values that are masked wherever they stand; they are never stored

    def open(self) -> None:
        """Start from the index that an earlier start kept, if there is one, and bring it up to date."""
        with suppress(StorageError):
            self.index, notes = load_index(self._cache_file, self._tokenizer)
            self._stamps = {path: note.removesuffix(_HAS_SECRETS) for path, note in notes.items()}
            self._with_secrets = {path for path, note in notes.items() if note.endswith(_HAS_SECRETS)}
        found = self._walk()
        for path in self._with_secrets & found.keys():
            reading = self._read(found[path])
            if reading.stamp == self._stamps[path]:  # only then are its secrets masked in the other files already
                self._secrets |= reading.secrets
        if self._update(found, self._stamps.keys() - found.keys(), show_progress=True):
            self.index = self.index.merged(self._tokenizer)
            self._keep()

    def refresh(self, files: Collection[Path] | None = None) -> bool:
        """Look at these files again, or at all. Returns whether the index has changed."""
        if files is None:
            found = self._walk()
            return self._update(found, self._stamps.keys() - found.keys())
        found, asked = {}, set()
        for label, root in self.roots.items():
            inside = [file for file in files if file.is_relative_to(root)]
            asked |= {label + printable(file.relative_to(root).as_posix()) for file in inside}
            found |= {entry.path: entry for entry in find_files(root, label, self._settings, inside)}
        gone, known = asked - found.keys(), self._stamps.keys() - found.keys()
        folders = tuple(f"{path}/" for path in gone)  # a folder that is moved away has one event for all its files
        return self._update(found, {path for path in known if path in gone or path.startswith(folders)})

    def _walk(self) -> dict[str, Found]:
        entries = (entry for label, root in self.roots.items() for entry in walk(root, label, self._settings))
        return {entry.path: entry for entry in entries if isinstance(entry, Found)}

    def _update(self, found: Mapping[str, Found], gone: set[str], show_progress: bool = False) -> bool:
        """Nothing is noted until the new index stands, so an update that fails can be made again."""
        readings = {
            path: self._read(file) for path, file in found.items() if self._stamps.get(path) != self._stamp(file)
        }
        values = self._secrets | {value: kind for read in readings.values() for value, kind in read.secrets.items()}
        if len(values) > len(self._secrets) and self.index.paths:  # a new key may stand bare in any other file
            others = (self._read(file) for path, file in self._walk().items() if path not in readings)
            readings |= {
                other.path: other
                for other in others
                if other.stamp == self._stamps.get(other.path) and secrets.find_values(other.text or "", values)
            }
        changed: dict[str, np.ndarray | None] = dict.fromkeys((gone | readings.keys()) & self.index.paths)
        changed |= self._encode([*readings.values()], values, show_progress)
        if changed:
            self.index = self.index.updated(self._tokenizer, changed)
        self._secrets = values
        self._stamps = {path: stamp for path, stamp in self._stamps.items() if path not in gone}
        self._stamps |= {path: reading.stamp for path, reading in readings.items()}
        self._with_secrets -= readings.keys()
        self._with_secrets |= {path for path, reading in readings.items() if reading.secrets}
        return bool(changed)

    def _read(self, file: Found) -> _Reading:
        stamp = self._stamp(file)  # before reading, so that a write in the meantime is noticed
        document = read_document(file, self._settings, self._languages)
        if isinstance(document, Skip):
            return _Reading(file.path, stamp, None)
        spans = secrets.find_secrets(document.text, document.language)
        return _Reading(file.path, stamp, document.text, spans, secrets.telling_values(document.text, spans))

    def _stamp(self, found: Found) -> str:
        """It changes with the file, and with the rules that it is read by."""
        try:
            status = found.file.stat()
        except OSError:
            return "gone"
        return f"{self._rules}-{status.st_mtime_ns}-{status.st_size}"

    def _encode(
        self, readings: Sequence[_Reading], values: Mapping[str, str], show_progress: bool
    ) -> dict[str, np.ndarray]:
        masked = {
            reading.path: secrets.mask(reading.text, reading.spans + secrets.find_values(reading.text, values))[0]
            for reading in readings
            if reading.text is not None
        }
        encoded: dict[str, np.ndarray] = {}
        with bar("Indexing", len(masked)) if show_progress and masked else nullcontext() as advance:
            for path, tokens in zip(masked, encode_files(self._tokenizer, [*masked.values()]), strict=True):
                encoded[path] = tokens
                if advance:
                    advance(len(encoded), "files")
        return encoded

    def _keep(self) -> None:
        try:
            if len(self.index.main.segment.tokens) < _WORTH_KEEPING:
                storage.remove(self._cache_file)
                return
            self._cache_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds the user's code
            notes = {path: stamp + _HAS_SECRETS * (path in self._with_secrets) for path, stamp in self._stamps.items()}
            save_index(self.index, self._tokenizer, self._cache_file, notes)
        except (OSError, StorageError) as error:
            log.warning("The index could not be kept, so the next start will build it again (%s).", error)

    @cached_property
    def _cache_file(self) -> Path:
        roots = {label: str(root) for label, root in self.roots.items()}
        name = storage.fingerprint([roots, self._tokenizer.fingerprint])[:32]
        return platformdirs.user_cache_path("repotune") / "indexes" / f"{name}.npz"
