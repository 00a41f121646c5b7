"""A corpus too large to hold: folders of source, data files or hub datasets, as a stream of clean documents."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from random import Random

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import rules
from repotune.core.corpus.data_files import PATH_COLUMNS, files_in, holds_code, language_of, tables_in
from repotune.core.corpus.document import Document, Skip
from repotune.core.corpus.globs import covers, from_setting
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import is_data_file, is_hub_name, read_records, shuffled
from repotune.core.corpus.scan import read_document
from repotune.core.corpus.secrets import redact
from repotune.core.corpus.text import printable
from repotune.core.corpus.walk import Found
from repotune.errors import CorpusError

Item = Found | Document
"""A file yet to be read, or a row's text. Neither is clean yet."""

_TEXT_COLUMNS = ("content", "text", "code")
_LIMITS = CorpusSettings()
_SHUFFLED_FILES, _SHUFFLED_ROWS = 1_000_000, 10_000


class Dataset:
    def __init__(
        self, names: Sequence[str], globs: Sequence[str], text_column: str | None = None, outputs: Sequence[Path] = ()
    ) -> None:
        """`outputs` are the caller's own files and folders, which may lie inside the corpus."""
        if not names:
            raise CorpusError("No corpus was named. Set `tokenize.dataset_path`, or give --data.")
        self._columns = (text_column,) if text_column else _TEXT_COLUMNS
        self._languages, self._outputs = Languages(), [path.expanduser().resolve() for path in outputs]
        self._data_globs = [glob for glob in globs if is_data_file(glob)]
        own = () if {"*", "*.*"} & set(globs) else tuple(glob for glob in globs if not is_data_file(glob))
        self._settings, self._wanted = CorpusSettings(include=own), from_setting(own or ["*"], "tokenize.glob_pattern")
        self._folders: list[Path] = []
        self._tables: list[Path | str] = []
        for name in names:
            self._add(name)

    def items(self, seed: int | None = None) -> Iterator[Item]:
        """In a fixed order, or shuffled by `seed`."""
        files = (found for folder in self._folders for found in self._files(folder))
        if seed is None:
            yield from files
            yield from self._rows(self._tables)
            return
        random = Random(seed)
        yield from shuffled(files, random, _SHUFFLED_FILES)
        yield from shuffled(self._rows(random.sample(self._tables, len(self._tables))), random, _SHUFFLED_ROWS)

    def survey(self) -> tuple[str, int | None]:
        """A fingerprint of the files' names, sizes and dates, and the number of items if that is known."""
        digest, count = hashlib.sha256(), 0

        def note(name: str, file: Path | str) -> None:
            stat = file.stat() if isinstance(file, Path) else None
            digest.update(repr((name, stat and (stat.st_size, stat.st_mtime_ns))).encode())

        for folder in self._folders:
            for found in self._files(folder):
                note(found.path, found.file)
                count += 1
        for table in self._tables:
            note(table.name if isinstance(table, Path) else table, table)
        return digest.hexdigest(), None if self._tables else count

    def _add(self, name: str) -> None:
        path, shown = Path(name).expanduser(), printable(name)
        if path.is_file() and (is_data_file(path) or path.suffix.lower() == ".json"):
            self._tables.append(path)
        elif path.is_file():
            raise CorpusError(f"{shown} is not a JSONL or Parquet file. Name one of those, or a folder of code.")
        elif path.is_dir():
            self._add_folder(path.resolve(), shown)
        elif is_hub_name(name):
            self._tables.append(name)
        else:
            raise CorpusError(f"{shown} does not exist. Name a folder, a JSONL or Parquet file, or a hub dataset.")

    def _add_folder(self, folder: Path, shown: str) -> None:
        """A folder is source code if it has any that the globs match. Otherwise it stands for its data files."""
        if not self._data_globs and holds_code(self._files(folder), self._languages):
            self._folders.append(folder)
            return
        if tables := tables_in(folder, CorpusSettings(include=tuple(self._data_globs))):
            self._tables += tables
        elif not self._data_globs and next(self._files(folder), None):
            self._folders.append(folder)
        else:
            globs = ", ".join([*self._data_globs, *self._settings.include]) or "*"
            raise CorpusError(f"No usable file in {shown} matches {globs}. Check the path and `tokenize.glob_pattern`.")

    def _files(self, folder: Path) -> Iterator[Found]:
        own = [path for path in self._outputs if path != folder and path.is_relative_to(folder)]
        return (found for found in files_in(folder, self._settings) if not any(map(found.file.is_relative_to, own)))

    def _rows(self, tables: Sequence[Path | str]) -> Iterator[Document]:
        for table in tables:
            for record in read_records(table):
                path = record.hint(*PATH_COLUMNS)
                if not path or covers(self._wanted, path.lstrip("/").removeprefix("./")):
                    yield Document(path, language_of(record, self._languages), record.text(*self._columns, null=""))


def clean(item: Item, languages: Languages) -> Document | Skip:
    """Files and rows alike are held to the rules that `scan` has by default, and their secrets are masked."""
    document = read_document(item, _LIMITS, languages) if isinstance(item, Found) else item
    if isinstance(document, Skip):
        return document
    if not isinstance(item, Found) and (reason := _row_reason(document)):
        return Skip(document.path, reason)
    return replace(document, text=redact(document.text, document.language))


def _row_reason(row: Document) -> str | None:
    if len(row.text) > _LIMITS.max_file_bytes:
        return "too large"
    # Prose has a paragraph on each line.
    longest = _LIMITS.max_line_length if row.path else _LIMITS.max_file_bytes
    return rules.name_reason(PurePosixPath(row.path).name) or rules.text_reason(row.text, longest)
