"""Streaming a corpus that is too large to hold, from folders of source code, data files or hub datasets."""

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
from repotune.core.corpus.records import is_data_file, is_hub_name, is_readable_as_rows, read_records, shuffled
from repotune.core.corpus.secrets import redact, withhold
from repotune.core.corpus.source_files import read_document
from repotune.core.corpus.text import printable
from repotune.core.corpus.walk import Found
from repotune.errors import CorpusError

Item = Found | Document
"""A file yet to be read, or a row's text. Neither has been through `clean` yet."""

_TEXT_COLUMNS = ("content", "text", "code")
_LIMITS = CorpusSettings()
_SHUFFLE_BUFFER_FILES = 1_000_000
_SHUFFLE_BUFFER_ROWS = 10_000


class Dataset:
    def __init__(
        self, names: Sequence[str], globs: Sequence[str], text_column: str | None = None, outputs: Sequence[Path] = ()
    ) -> None:
        """`outputs` are the caller's own files and folders, which may lie inside the corpus."""
        if not names:
            raise CorpusError("No corpus was named. Set `tokenize.dataset_path`, or give --data.")
        self._columns = (text_column,) if text_column else _TEXT_COLUMNS
        self._languages = Languages()
        self._outputs = [path.expanduser().resolve() for path in outputs]
        self._data_globs = [glob for glob in globs if is_data_file(glob)]
        takes_every_file = "*" in globs or "*.*" in globs
        source_globs = () if takes_every_file else tuple(glob for glob in globs if not is_data_file(glob))
        self._settings = CorpusSettings(include=source_globs)
        self._wanted = from_setting(source_globs or ["*"], "tokenize.glob_pattern")
        self._folders: list[Path] = []
        self._tables: list[Path | str] = []
        for name in names:
            self._add(name)

    def items(self, seed: int | None = None) -> Iterator[Item]:
        """Yield the files and then the rows, in a fixed order or shuffled by `seed`."""
        files = (found for folder in self._folders for found in self._files(folder))
        if seed is None:
            yield from files
            yield from self._rows(self._tables)
            return
        random = Random(seed)
        yield from shuffled(files, random, _SHUFFLE_BUFFER_FILES)
        tables = random.sample(self._tables, len(self._tables))
        yield from shuffled(self._rows(tables), random, _SHUFFLE_BUFFER_ROWS, lambda row: len(row.text))

    def survey(self) -> tuple[str, int | None]:
        """Return a fingerprint of the files' names, sizes and dates, and the number of items if that is known."""
        digest = hashlib.sha256()
        num_files = 0
        for folder in self._folders:
            for found in self._files(folder):
                digest.update(_stamp(found.path, found.file))
                num_files += 1
        for table in self._tables:
            name = table.name if isinstance(table, Path) else table
            digest.update(_stamp(name, table))
        num_items = None if self._tables else num_files
        return digest.hexdigest(), num_items

    def _add(self, name: str) -> None:
        path = Path(name).expanduser()
        shown = printable(name)
        if path.is_file() and is_readable_as_rows(path):
            self._tables.append(path)
        elif path.is_file():
            raise CorpusError(f"{shown} is not a JSONL, Parquet or CSV file. Name one of those, or a folder of code.")
        elif path.is_dir():
            self._add_folder(path.resolve(), shown)
        elif is_hub_name(name):
            self._tables.append(name)
        else:
            raise CorpusError(f"{shown} does not exist. Name a folder, a JSONL, Parquet or CSV file, or a hub dataset.")

    def _add_folder(self, folder: Path, shown: str) -> None:
        """Add a folder as source code if the globs match any in it. Otherwise the folder stands for its data files."""
        if not self._data_globs and holds_code(self._files(folder), self._languages):
            self._folders.append(folder)
            return
        tables = tables_in(folder, CorpusSettings(include=tuple(self._data_globs)))
        if tables:
            self._tables += tables
        elif not self._data_globs and next(self._files(folder), None):
            self._folders.append(folder)
        else:
            globs = ", ".join([*self._data_globs, *self._settings.include]) or "*"
            raise CorpusError(f"No usable file in {shown} matches {globs}. Check the path and `tokenize.glob_pattern`.")

    def _files(self, folder: Path) -> Iterator[Found]:
        outputs_inside = [path for path in self._outputs if path != folder and path.is_relative_to(folder)]
        for found in files_in(folder, self._settings):
            if not any(found.file.is_relative_to(output) for output in outputs_inside):
                yield found

    def _rows(self, tables: Sequence[Path | str]) -> Iterator[Document]:
        for table in tables:
            for record in read_records(table):
                path = record.hint(*PATH_COLUMNS)
                if not path or covers(self._wanted, path.lstrip("/").removeprefix("./")):
                    yield Document(path, language_of(record, self._languages), record.text(*self._columns, null=""))


def clean(item: Item, languages: Languages) -> Document | Skip:
    """Return the item as a document with its secrets masked, or the reason to skip it.

    Files and rows alike are held to the rules that `scan` has by default.
    """
    if isinstance(item, Found):
        document = read_document(item, _LIMITS, languages)
        if isinstance(document, Skip):
            return document
    else:
        document = item
        reason = _reason_to_skip(document)
        if reason:
            return Skip(document.path, reason)
    return replace(document, text=withhold(redact(document.text, document.language)))


def _stamp(name: str, source: Path | str) -> bytes:
    """Return the name, size and date of a file, or only the name of a hub dataset."""
    size_and_date = None
    if isinstance(source, Path):
        stat = source.stat()
        size_and_date = (stat.st_size, stat.st_mtime_ns)
    return repr((name, size_and_date)).encode()


def _reason_to_skip(row: Document) -> str | None:
    if len(row.text) > _LIMITS.max_file_bytes:
        return "too large"
    # A row without a path may be prose, which has a paragraph on each line.
    max_line_length = _LIMITS.max_line_length if row.path else _LIMITS.max_file_bytes
    return rules.name_reason(PurePosixPath(row.path).name) or rules.text_reason(row.text, max_line_length)
