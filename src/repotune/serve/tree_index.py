"""This module indexes a working tree. Only changed files are read again, and a large index is kept between starts."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import secrets
from repotune.core.corpus.document import Skip
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.roots import is_folder, resolve_roots
from repotune.core.corpus.secrets.masking import Finding
from repotune.core.corpus.source_files import read_document
from repotune.core.corpus.text import printable
from repotune.core.corpus.walk import Found, find_files, walk, within_limits
from repotune.core.progress import bar, log
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.segment import encode_files
from repotune.core.prompt.context.stored import load_index, save_index
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import StorageError
from repotune.serve import index_cache
from repotune.serve.known_secrets import KnownSecrets

_WORTH_KEEPING = 100_000  # tokens; a smaller index is built in a fraction of a second
_HAS_SECRETS = " secrets"  # this follows the stamp in the note that is stored for a file

Item = TypeVar("Item")


@dataclass(frozen=True)
class _FileReading:
    """One file, as it was when it was read. A reading is never kept beyond one update, since it is not masked."""

    path: str
    stamp: str
    text: str | None
    """The file's text, or None if the file is to be skipped."""
    secret_spans: list[Finding] = field(default_factory=list)
    secret_values: Mapping[str, str] = field(default_factory=dict)
    """The kind of each value that has to be masked in other files too."""


class TreeIndex:
    """The index holds what `scan` would read, with secrets masked. Copies stay, since no verdict rests on them."""

    def __init__(self, paths: Sequence[Path], settings: CorpusSettings, tokenizer: Tokenizer) -> None:
        self._settings = settings.model_copy(update={"validation": (), "test": (), "until": None})
        self._tokenizer = tokenizer
        self._languages = Languages(settings.languages)
        self.roots = resolve_roots(paths, self._settings)[0]
        self.index = RepoIndex.of([], tokenizer)
        self._rules = index_cache.reading_fingerprint(self._settings)[:16]
        self._cache_file = index_cache.cache_file(self.roots, tokenizer.text_digest)
        self.tracked_only: set[Path] = set()
        """The files that git ignores, and that are read only for as long as it tracks them."""
        self._stamps: dict[str, str] = {}  # by path, of each file as the index has it
        self._paths_with_secrets: set[str] = set()
        self._known_secrets = KnownSecrets()  # these are masked wherever they stand, and are never stored

    def open(self) -> None:
        """Start from the index that an earlier start kept, if there is one, and bring it up to date."""
        with suppress(StorageError):
            self._load()
        found = self._walk()
        self._recall_secrets(found)
        gone = self._stamps.keys() - found.keys()
        if self._update(found, gone, show_progress=True):
            self.index = self.index.merged(self._tokenizer)
            self._keep()
        with suppress(OSError, StorageError):
            if self._cache_file.exists():
                index_cache.note_use(self._cache_file, self.roots.values())
        index_cache.prune()

    def refresh(self, files: Collection[Path] | None = None, written: Collection[Path] = ()) -> bool:
        """Look again at these files, or at the whole tree if none are named. Return whether the index has changed.

        The `written` files are read whatever their dates say, since a tool may have put those back.
        """
        if files is None:
            found = self._walk()
            return self._update(found, self._stamps.keys() - found.keys(), written)
        found = {}
        named_paths = set()
        for label, root in self.roots.items():
            inside = [file for file in files if file.is_relative_to(root)]
            named_paths |= {label + printable(file.relative_to(root).as_posix()) for file in inside}
            found |= {entry.path: entry for entry in find_files(root, label, self._settings, inside)}
        missing = named_paths - found.keys()
        # A folder that is moved away has one event for all its files.
        missing_folders = tuple(f"{path}/" for path in missing)
        not_found = self._stamps.keys() - found.keys()
        gone = {path for path in not_found if path in missing or path.startswith(missing_folders)}
        return self._update(found, gone, written)

    def _walk(self) -> dict[str, Found]:
        roots = {label: root for label, root in self.roots.items() if is_folder(root)}
        entries = (entry for label, root in roots.items() for entry in walk(root, label, self._settings))
        return {entry.path: entry for entry in within_limits(entries) if isinstance(entry, Found)}

    def _recall_secrets(self, found: Mapping[str, Found]) -> None:
        """Read the secrets that the kept index has masked again from their files, since they are not stored."""
        values: dict[str, str] = {}
        for path in self._paths_with_secrets & found.keys():
            reading = self._read(found[path])
            if reading.stamp == self._stamps[path]:  # only then are its secrets masked in the other files already
                values |= reading.secret_values
        self._known_secrets = self._known_secrets.with_values(values)

    def _update(
        self, found: Mapping[str, Found], gone: set[str], written: Collection[Path] = (), show_progress: bool = False
    ) -> bool:
        """Index those of the `found` files that have changed, and drop the `gone`. Return whether the index changed."""
        readings = {}
        values: dict[str, str] = {}
        self.tracked_only |= {file.file for file in found.values() if file.is_ignored_by_git}
        changed = [file for path, file in found.items() if file.file in written or self._is_outdated(path, file)]
        for file in _counted("Reading", changed, len(changed), show_progress):
            readings[file.path] = self._read(file)
            values |= readings[file.path].secret_values
        known_secrets = self._known_secrets.with_values(values)
        if len(known_secrets) > len(self._known_secrets) and self.index.paths:
            # A new secret may stand bare in any other file.
            readings |= self._unchanged_files_with(known_secrets, except_paths=readings.keys())

        outdated = (gone | readings.keys()) & self.index.paths
        changes: dict[str, np.ndarray | None] = dict.fromkeys(outdated)  # None removes a file
        changes |= self._encode(_masked_texts(readings.values(), known_secrets), show_progress)
        if changes:
            self.index = self.index.updated(self._tokenizer, changes)

        # Nothing is noted until the new index stands, so an update that fails can be made again.
        self._known_secrets = known_secrets
        self._note(readings.values(), gone)
        return bool(changes)

    def _is_outdated(self, path: str, file: Found) -> bool:
        return self._stamps.get(path) != self._stamp(file)

    def _unchanged_files_with(
        self, known_secrets: KnownSecrets, except_paths: Collection[str]
    ) -> dict[str, _FileReading]:
        """Return the files that hold one of these secrets. A file that has changed is left to its own event."""
        readings = {}
        for path, file in self._walk().items():
            if path in except_paths:
                continue
            reading = self._read(file)
            if reading.stamp == self._stamps.get(path) and known_secrets.find(reading.text or ""):
                readings[path] = reading
        return readings

    def _note(self, readings: Iterable[_FileReading], gone: set[str]) -> None:
        for path in gone:
            del self._stamps[path]
        for reading in readings:
            self._stamps[reading.path] = reading.stamp
            if reading.secret_values:
                self._paths_with_secrets.add(reading.path)
            else:
                self._paths_with_secrets.discard(reading.path)

    def _read(self, file: Found) -> _FileReading:
        stamp = self._stamp(file)  # before reading, so that a write in the meantime is noticed
        document = read_document(file, self._settings, self._languages)
        if isinstance(document, Skip):
            return _FileReading(file.path, stamp, None)
        spans = secrets.find_secrets(document.text, document.language)
        return _FileReading(file.path, stamp, document.text, spans, secrets.telling_values(document.text, spans))

    def _stamp(self, found: Found) -> str:
        """Return a string that changes with the file, and with the rules that the file is read by."""
        try:
            status = found.file.stat()
        except OSError:
            return "gone"
        return f"{self._rules}-{found.named}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_size}"

    def _encode(self, texts: Mapping[str, str], show_progress: bool) -> dict[str, np.ndarray]:
        paths_and_tokens = zip(texts, encode_files(self._tokenizer, list(texts.values())), strict=True)
        return dict(_counted("Indexing", paths_and_tokens, len(texts), show_progress))

    def _load(self) -> None:
        self.index, notes = load_index(self._cache_file, self._tokenizer)
        self._stamps = {path: note.removesuffix(_HAS_SECRETS) for path, note in notes.items()}
        self._paths_with_secrets = {path for path, note in notes.items() if note.endswith(_HAS_SECRETS)}

    def _keep(self) -> None:
        """Store the index for the next start, if it is large enough for that to save time."""
        notes = {}
        for path, stamp in self._stamps.items():
            notes[path] = stamp + _HAS_SECRETS if path in self._paths_with_secrets else stamp
        try:
            if len(self.index.main.segment.tokens) < _WORTH_KEEPING:
                index_cache.remove(self._cache_file)
                return
            index_cache.note_use(self._cache_file, self.roots.values())  # first, or another server would prune it
            save_index(self.index, self._tokenizer, self._cache_file, notes)
        except (OSError, StorageError) as error:
            log.warning("The index could not be kept, so the next start will build it again (%s).", error)


def _counted(title: str, files: Iterable[Item], total: int, show_progress: bool) -> Iterator[Item]:
    if not (show_progress and total):
        yield from files
        return
    with bar(title, total) as advance:
        for number, file in enumerate(files, 1):
            yield file
            advance(number, "files")


def _masked_texts(readings: Iterable[_FileReading], known_secrets: KnownSecrets) -> dict[str, str]:
    """Return, by path, the text of each file that is not skipped, without its own secrets or any known one."""
    texts = {}
    for reading in readings:
        if reading.text is not None:
            spans = reading.secret_spans + known_secrets.find(reading.text)
            texts[reading.path], _ = secrets.mask(reading.text, spans, secrets.GAP_MARK)
    return texts
