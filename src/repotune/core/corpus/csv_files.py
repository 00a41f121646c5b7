"""The rows of a CSV or TSV file, as spreadsheets and scripts save them."""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from repotune.core.corpus.text import ENCODINGS, Unreadable, codec_of_bom, decode_naming, printable
from repotune.errors import CorpusError

CSV_ENDINGS = (".csv", ".tsv")
EXAMPLE_COLUMNS = {"prefix", "middle", "suffix", "messages"}

_KNOWN_COLUMNS = {*EXAMPLE_COLUMNS, "content", "text", "code"}
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20
_MAX_HEADER_CHARACTERS = 100_000
_SAMPLE_BYTES = 1 << 20


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    columns: list[str]
    is_spaced: bool
    """True if a space follows each delimiter, as in a file that was typed. That space is then no part of a cell."""

    @classmethod
    def of(cls, line: int, text: str, delimiter: str) -> "_Header":
        cells = next(csv.reader([text], delimiter=delimiter), [])
        is_spaced = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
        return cls(line, delimiter, _names(cells), is_spaced)

    @property
    def likelihood(self) -> tuple[int, bool, int, int]:
        """The header has the most columns that are known. Without any, it is the first line with text."""
        return len(_KNOWN_COLUMNS.intersection(self.columns)), any(self.columns), -self.line, len(self.columns)


def header_of(file: Path) -> list[str]:
    """Return the names of the columns in lower case, or none if the file cannot be read."""
    try:
        with file.open("rb") as raw:
            codec = codec_of_bom(raw.read(4)) or "utf-8"
        with file.open(encoding=codec, errors="replace", newline="") as text:
            return _find_header(text).columns
    except (OSError, csv.Error):
        return []


def csv_rows(file: Path, max_row_characters: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row by its columns' names, with the place where it starts."""
    name = printable(str(file))
    csv.field_size_limit(max(csv.field_size_limit(), max_row_characters))
    where = name
    try:
        with file.open(encoding=_encoding_of(file, max_row_characters), newline="") as text:
            header = _find_header(text)
            columns = header.columns
            _check_header(f"{name}, line {header.line}", columns)
            lines = _BoundedLines(text, max_row_characters)
            reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=header.is_spaced, strict=True)
            while True:
                where = f"{name}, line {header.line + reader.line_num + 1}"
                lines.start_row()
                cells = next(reader, None)
                if cells is None:
                    return
                if "".join(cells).strip() and _names(cells) != columns:  # joined files have a header each
                    yield where, _by_column(where, columns, cells)
    except csv.Error as error:
        raise CorpusError(
            f'{where} is not CSV ({error}). Put each cell of code in quotes, and write a quote within it as "".'
        ) from None
    except (UnicodeError, Unreadable):
        raise CorpusError(f"{name} holds NUL bytes, or has an unknown encoding. Save it as CSV in UTF-8.") from None
    except OSError as error:
        raise CorpusError(f"Could not read {name}: {error.strerror}. Check it.") from error


class _BoundedLines:
    """A file's lines. A quote that is never closed would otherwise make one row of all the rest."""

    def __init__(self, text: TextIO, max_row_characters: int) -> None:
        self._text = text
        self._max_row_characters = max_row_characters
        self._row_characters = 0

    def start_row(self) -> None:
        self._row_characters = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._text.readline(self._max_row_characters + 1):
            self._row_characters += len(line)
            if self._row_characters > self._max_row_characters:
                raise csv.Error(f"the row is over {self._max_row_characters:,} characters")
            yield line


def _encoding_of(file: Path, max_line_bytes: int) -> str:
    """Without a BOM, the first lines that are not ASCII tell."""
    sample = bytearray()
    with file.open("rb") as raw:
        if codec := codec_of_bom(raw.read(4)):
            return codec
        raw.seek(0)
        for line in iter(partial(raw.readline, max_line_bytes), b""):
            if not line.isascii() or b"\0" in line:
                sample += line
            if len(sample) > _SAMPLE_BYTES:
                break
    return decode_naming(bytes(sample), ENCODINGS)[1]


def _find_header(text: TextIO) -> _Header:
    """Read up to the end of the header, which may stand below a title."""
    read_line = partial(text.readline, _MAX_HEADER_CHARACTERS)
    lines = [read_line() for _ in range(_MAX_TITLE_LINES + 1)]
    candidates = [_Header.of(number, line, mark) for number, line in enumerate(lines, 1) for mark in _DELIMITERS]
    header = max(candidates, key=lambda candidate: candidate.likelihood)
    text.seek(0)
    for _ in range(header.line):
        read_line()
    return header


def _names(cells: list[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip().strip('"').lower() for cell in cells]


def _check_header(where: str, columns: list[str]) -> None:
    named = [column for column in columns if column]
    if len(set(named)) < len(named):
        raise CorpusError(f"{where} names a column twice. Keep one.")


def _by_column(where: str, columns: list[str], cells: list[str]) -> dict[str, Any]:
    """A cell that has slipped into another column would be learned as other code, so a ragged row is refused."""
    is_short = any(columns[len(cells) :])
    is_long = any(cell.strip() for cell in cells[len(columns) :])
    if is_short or is_long:
        raise CorpusError(
            f"{where} has {len(cells)} cells, and the header has {len(columns)}. Put each cell of code in quotes, and "
            "remove lines that are no rows."
        )
    row: dict[str, Any] = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
    for optional in ("messages", "completion"):  # CSV has no null
        if row.get(optional) == "":
            row[optional] = None
    if row.get("messages"):
        try:
            row["messages"] = json.loads(row["messages"])
        except (ValueError, RecursionError):
            raise CorpusError(f"{where}: `messages` is not JSON. Write it with `json.dumps`, or use JSONL.") from None
    return row
