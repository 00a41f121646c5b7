"""The index of a working tree. Only changed files are read again, and a large index is kept between starts."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import platformdirs

from repotune.core import storage
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import secrets
from repotune.core.corpus.document import Document, Skip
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
_FILES_AT_ONCE = 128
_HAS_SECRETS = " secrets"  # ends a file's stamp


class TreeIndex:
    """It holds what `scan` would read, with secrets masked. Copies stay, since no verdict rests on them."""

    def __init__(self, paths: Sequence[Path], settings: CorpusSettings, tokenizer: Tokenizer) -> None:
        self._settings = settings.model_copy(update={"validation": (), "test": (), "until": None})
        self._tokenizer, self._languages = tokenizer, Languages(settings.languages)
        self.roots = resolve_roots(paths, self._settings)[0]
        self.index = RepoIndex.of([], tokenizer)
        self._stamps: dict[str, str] = {}  # by path, of each file as it was last read
        self._secrets: dict[str, str] = {}  # values that are masked wherever they stand; they are never stored

    def open(self) -> None:
        """Start from the index that an earlier start kept, if there is one, and bring it up to date."""
        with suppress(StorageError):
            self.index, self._stamps = load_index(self._cache_file, self._tokenizer)
        found = self._walk()
        for path in (path for path, stamp in self._stamps.items() if stamp.endswith(_HAS_SECRETS) and path in found):
            self._read(found[path])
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
        gone, known = asked - found.keys(), list(self._stamps)
        folders = tuple(f"{path}/" for path in gone)  # a folder that is moved away has one event for all its files
        return self._update(found, {path for path in known if path in gone or path.startswith(folders)})

    def _walk(self) -> dict[str, Found]:
        entries = (entry for label, root in self.roots.items() for entry in walk(root, label, self._settings))
        return {entry.path: entry for entry in entries if isinstance(entry, Found)}

    def _update(self, found: Mapping[str, Found], gone: set[str], show_progress: bool = False) -> bool:
        stale = [file for path, file in found.items() if self._stamps.get(path, "").partition(" ")[0] != _stamp(file)]
        known = len(self._secrets)
        documents = [document for file in stale if (document := self._read(file))]
        if len(self._secrets) > known:  # a key that has just been recognised may stand bare in any other file
            unread = (file for path, file in (self._walk() if self.index.paths else {}).items() if path not in gone)
            others = (self._read(file) for file in set(unread) - set(stale))
            documents += [other for other in others if other and secrets.find_values(other[0].text, self._secrets)]
        changed: dict[str, np.ndarray | None] = dict.fromkeys([*gone, *(file.path for file in stale)])
        changed |= self._encode(documents, show_progress)
        for path in gone:
            del self._stamps[path]
        changed = {path: tokens for path, tokens in changed.items() if tokens is not None or path in self.index.paths}
        if changed:
            self.index = self.index.updated(self._tokenizer, changed)
        return bool(changed)

    def _read(self, file: Found) -> tuple[Document, list[tuple[int, int, str]]] | None:
        """The file's text and its secrets, unless it is to be skipped."""
        self._stamps[file.path] = _stamp(file)  # before reading, so that a write in the meantime is noticed
        document = read_document(file, self._settings, self._languages)
        if isinstance(document, Skip):
            return None
        spans = secrets.find_secrets(document.text, document.language)
        if values := secrets.telling_values(document.text, spans):
            self._secrets |= values
            self._stamps[file.path] += _HAS_SECRETS
        return document, spans

    def _encode(
        self, documents: Sequence[tuple[Document, list[tuple[int, int, str]]]], show_progress: bool
    ) -> dict[str, np.ndarray]:
        encoded: dict[str, np.ndarray] = {}
        with bar("Indexing", len(documents)) if show_progress and documents else nullcontext() as advance:
            for first in range(0, len(documents), _FILES_AT_ONCE):
                masked = {
                    document.path: secrets.mask(
                        document.text, spans + secrets.find_values(document.text, self._secrets)
                    )
                    for document, spans in documents[first : first + _FILES_AT_ONCE]
                }
                encoded |= zip(
                    masked, encode_files(self._tokenizer, [text for text, _ in masked.values()]), strict=True
                )
                if advance:
                    advance(len(encoded), "files")
        return encoded

    def _keep(self) -> None:
        try:
            if len(self.index.main.segment.tokens) < _WORTH_KEEPING:
                storage.remove(self._cache_file)
                return
            self._cache_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds the user's code
            save_index(self.index, self._tokenizer, self._cache_file, self._stamps)
        except (OSError, StorageError) as error:
            log.warning("The index could not be kept, so the next start will build it again (%s).", error)

    @cached_property
    def _cache_file(self) -> Path:
        roots = {label: str(root) for label, root in self.roots.items()}
        made_from = [roots, self._settings.model_dump(mode="json"), self._tokenizer.fingerprint, version("repotune")]
        return platformdirs.user_cache_path("repotune") / "indexes" / f"{storage.fingerprint(made_from)[:32]}.npz"


def _stamp(found: Found) -> str:
    try:
        status = found.file.stat()
    except OSError:
        return "gone"
    return f"{status.st_mtime_ns}-{status.st_size}"
