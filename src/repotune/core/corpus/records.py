"""Rows of JSONL, Parquet and CSV files and of hub datasets, streamed, each with the place that it came from."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from repotune.core.corpus.csv_files import CSV_ENDINGS, csv_rows
from repotune.core.corpus.text import codec_of_bom, normalize, printable
from repotune.errors import CorpusError

T = TypeVar("T")

DATA_ENDINGS = (".jsonl", ".ndjson", ".jsonl.gz", ".json.gz", ".parquet")

LONGEST_LINE = 32_000_000
"""The most characters in a line. A row is held whole, and a file with no line ends would fill the memory."""
MAX_COLUMNS = 1000
MAX_BUFFERED_CHARACTERS = 1_000_000_000
"""The most text that a shuffle holds, however many rows it may."""

_PARQUET_BATCH_ROWS = 256
_MAX_BYTES_PER_CHARACTER = 4
_PARQUET_BUFFER_BYTES = 1 << 20
_SHOWN_VALUE_CHARACTERS = 40
_SHOWN_CAUSE_CHARACTERS = 160


@dataclass(frozen=True)
class Record:
    where: str
    values: dict[str, Any]
    """The row's values by column name, in lower case."""

    @classmethod
    def of(cls, where: str, row: Any) -> "Record":
        if not isinstance(row, Mapping):
            raise CorpusError(f"{where} holds a {type(row).__name__}. Write one JSON object on each line.")
        if len(row) > MAX_COLUMNS:
            raise CorpusError(f"{where} has over {MAX_COLUMNS:,} columns. Keep only those that are learned.")
        values = {normalize(str(name)).strip().lower(): value for name, value in row.items()}
        if len(values) < len(row):
            raise CorpusError(f"{where} names a column twice, in different letter case. Keep one.")
        return cls(where, values)

    def text(self, *columns: str, null: str | None = None) -> str:
        """Return the first of these columns that the row has, with LF line ends. `null` stands in for a JSON null."""
        column = next((name for name in map(str.lower, columns) if name in self.values), None)
        if column is None:
            raise CorpusError(
                f"{self.where} has no `{'` or `'.join(columns)}` column; it has {', '.join(self.values) or 'none'}. "
                "Add or rename the column."
            )
        value = self.values[column]
        if value is None:
            value = null
        if not isinstance(value, str):
            shown = json.dumps(value, default=str)[:_SHOWN_VALUE_CHARACTERS]
            raise CorpusError(f"{self.where}: `{column}` is {shown}. Make it a string.")
        if len(value) > LONGEST_LINE:
            raise CorpusError(f"{self.where}: `{column}` is over {LONGEST_LINE:,} characters. Drop or split the row.")
        return normalize(value)

    def hint(self, *columns: str) -> str:
        """Return the first of these columns that holds text, or an empty string if none does."""
        for name in columns:
            value = self.values.get(name)
            if isinstance(value, str):
                return normalize(value)
        return ""


def is_data_file(name: str | Path) -> bool:
    return str(name).lower().endswith(DATA_ENDINGS)


def is_readable_as_rows(file: Path) -> bool:
    """A file that the user names may also be of a kind that in a folder is mostly something else."""
    return is_data_file(file) or file.suffix.lower() in (".json", *CSV_ENDINGS)


def is_hub_name(name: str) -> bool:
    """Return whether `name` is `owner/name`, where nothing on the disk looks like the start of that path."""
    parts = name.split("/")
    if len(parts) != 2 or not all(parts) or name.startswith((".", "~")):
        return False
    return not os.path.lexists(parts[0]) and not is_data_file(name) and not name.lower().endswith(CSV_ENDINGS)


def read_records(source: Path | str) -> Iterator[Record]:
    """Stream the rows of a source. A path is a file, and a string is a hub dataset."""
    if isinstance(source, str):
        return _hub_rows(source)
    if source.suffix.lower() in CSV_ENDINGS:
        return (Record.of(where, row) for where, row in csv_rows(source, LONGEST_LINE))
    return _parquet_rows(source) if source.suffix.lower() == ".parquet" else _json_lines(source)


def shuffled(
    items: Iterable[T], random: Random, buffer_size: int, length_of: Callable[[T], int] = lambda _: 0
) -> Iterator[T]:
    """Yield each item once in a random order, holding at most `buffer_size` at a time, and fewer if they are long."""
    buffer: list[T] = []
    num_characters = 0
    for item in items:
        num_characters += length_of(item)
        if len(buffer) < buffer_size:
            buffer.append(item)
        else:
            index = random.randrange(buffer_size)
            num_characters -= length_of(buffer[index])
            yield buffer[index]
            buffer[index] = item
        while num_characters > MAX_BUFFERED_CHARACTERS:
            leaving = buffer.pop(random.randrange(len(buffer)))
            num_characters -= length_of(leaving)
            yield leaving
    random.shuffle(buffer)
    yield from buffer


def _json_lines(file: Path) -> Iterator[Record]:
    name = printable(str(file))
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as raw:
            codec = codec_of_bom(raw.read(4)) or "utf-8"
            raw.seek(0)
            # Bad bytes are carried as far as their line, so that the error can name it.
            errors = "surrogateescape" if codec.startswith("utf-8") else "strict"
            read_line = partial(io.TextIOWrapper(raw, codec, errors).readline, LONGEST_LINE + 1)
            for number, line in enumerate(iter(read_line, ""), 1):
                if len(line) > LONGEST_LINE:
                    raise CorpusError(
                        f"{name}, line {number} is over {LONGEST_LINE:,} characters. Write one row on each line."
                    )
                row = line.lstrip(codecs.BOM_UTF8.decode()).strip()  # joined files have a BOM each
                if row:
                    yield _parsed(f"{name}, line {number}", row)
    except UnicodeError:
        raise CorpusError(f"{name} is not valid {codec} text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise CorpusError(f"Could not read {name}: {cause}. Check it.") from error


def _parsed(where: str, line: str) -> Record:
    try:
        line.encode()
        row = json.loads(line)
    except UnicodeError:
        raise CorpusError(f"{where} is not UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        if line.startswith("["):
            raise CorpusError(f"{where} opens a JSON array. Write one object on each line: `jq -c '.[]'`.") from None
        cause = getattr(error, "msg", error)
        raise CorpusError(f"{where} is not JSON ({cause}). Write one whole object on each line, in UTF-8.") from None
    return Record.of(where, row)


def _parquet_rows(file: Path) -> Iterator[Record]:
    import pyarrow
    from pyarrow import parquet

    name = printable(str(file))
    try:
        with parquet.ParquetFile(file, buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False) as table:
            batches = table.iter_batches(_rows_per_batch(name, table.metadata), use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield Record.of(f"{name}, row {number}", row)
    except (OSError, ValueError, OverflowError, pyarrow.ArrowException) as error:
        raise CorpusError(f"{name} cannot be read as Parquet ({error}). Download or write it again.") from error


def _rows_per_batch(name: str, metadata: Any) -> int:
    """The file states its sizes, so rows that are too long are refused before they are unpacked."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    row_bytes = max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0)
    if row_bytes > LONGEST_LINE * _MAX_BYTES_PER_CHARACTER:
        raise CorpusError(f"{name} has rows of over {LONGEST_LINE:,} characters. Drop or split them.")
    return max(1, min(_PARQUET_BATCH_ROWS, LONGEST_LINE // max(1, row_bytes)))


def _hub_rows(name: str) -> Iterator[Record]:
    import datasets

    datasets.logging.set_verbosity_error()
    datasets.disable_progress_bars()
    try:
        splits = datasets.load_dataset(name, streaming=True)
        split = "train" if "train" in splits else next(iter(splits))
        for number, row in enumerate(splits[split], 1):
            yield Record.of(f"{name}, row {number}", row)
    except Exception as error:  # the hub client passes on whatever its HTTP library raises
        cause = " ".join(str(error).split())[:_SHOWN_CAUSE_CHARACTERS]
        raise CorpusError(
            f"{name} is not a file or folder here, and could not be read as a hub dataset ({cause}). "
            "Check the name and the network; a gated dataset needs `hf auth login`."
        ) from error
