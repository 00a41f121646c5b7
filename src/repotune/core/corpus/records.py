"""Rows of JSONL files, Parquet files and hub datasets, streamed, each with the place that it came from."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from repotune.core.corpus.text import codec_of_bom, normalize, printable
from repotune.errors import CorpusError

T = TypeVar("T")

DATA_ENDINGS = (".jsonl", ".ndjson", ".jsonl.gz", ".json.gz", ".parquet")

LONGEST_LINE = 32_000_000
"""In characters. A row is held whole, and a file with no line ends would fill the memory."""

_PARQUET_ROWS = 256


@dataclass(frozen=True)
class Record:
    where: str
    values: dict[str, Any]
    """By column name, in lower case."""

    @classmethod
    def of(cls, where: str, row: Any) -> "Record":
        if not isinstance(row, Mapping):
            raise CorpusError(f"{where} holds a {type(row).__name__}. Write one JSON object on each line.")
        values = {normalize(str(name)).strip().lower(): value for name, value in row.items()}
        if len(values) < len(row):
            raise CorpusError(f"{where} names a column twice, in different letter case. Keep one.")
        return cls(where, values)

    def text(self, *columns: str, null: str | None = None) -> str:
        """The first of these columns that the row has, with LF line ends."""
        column = next((name for name in map(str.lower, columns) if name in self.values), None)
        if column is None:
            raise CorpusError(
                f"{self.where} has no `{'` or `'.join(columns)}` column; it has {', '.join(self.values) or 'none'}. "
                "Add or rename the column."
            )
        if not isinstance(value := null if self.values[column] is None else self.values[column], str):
            raise CorpusError(f"{self.where}: `{column}` is {json.dumps(value, default=str)[:40]}. Make it a string.")
        return normalize(value)

    def hint(self, *columns: str) -> str:
        """As `text`, for columns that a row may lack."""
        return normalize(next((value for name in columns if isinstance(value := self.values.get(name), str)), ""))


def is_data_file(name: str | Path) -> bool:
    return str(name).lower().endswith(DATA_ENDINGS)


def is_hub_name(name: str) -> bool:
    """`owner/name`, where nothing on the disk looks like the start of that path."""
    parts = name.split("/")
    return (
        len(parts) == 2 and all(parts) and name[0] not in ".~" and not (os.path.lexists(parts[0]) or is_data_file(name))
    )


def read_records(source: Path | str) -> Iterator[Record]:
    """A path is a file, and a string is a hub dataset."""
    if isinstance(source, str):
        return _hub_rows(source)
    return _parquet_rows(source) if source.suffix.lower() == ".parquet" else _json_lines(source)


def shuffled(items: Iterable[T], random: Random, buffer_size: int) -> Iterator[T]:
    """Each item once, holding at most `buffer_size` at a time."""
    buffer: list[T] = []
    for item in items:
        if len(buffer) < buffer_size:
            buffer.append(item)
        else:
            place = random.randrange(buffer_size)
            yield buffer[place]
            buffer[place] = item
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
                if line := line.lstrip(codecs.BOM_UTF8.decode()).strip():  # joined files have a BOM each
                    yield _parsed(f"{name}, line {number}", line)
    except UnicodeError:
        raise CorpusError(f"{name} is not valid {codec} text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise CorpusError(f"Could not read {name}: {getattr(error, 'strerror', None) or error}. Check it.") from error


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
        with parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table:
            batches = table.iter_batches(_PARQUET_ROWS, use_threads=False)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield Record.of(f"{name}, row {number}", row)
    except (OSError, ValueError, OverflowError, pyarrow.ArrowException) as error:
        raise CorpusError(f"{name} cannot be read as Parquet ({error}). Download or write it again.") from error


def _hub_rows(name: str) -> Iterator[Record]:
    import datasets

    datasets.logging.set_verbosity_error()
    datasets.disable_progress_bars()
    try:
        splits = datasets.load_dataset(name, streaming=True)
        for number, row in enumerate(splits["train" if "train" in splits else next(iter(splits))], 1):
            yield Record.of(f"{name}, row {number}", row)
    except Exception as error:  # the hub client passes on whatever its HTTP library raises
        cause = " ".join(str(error).split())[:160]
        raise CorpusError(
            f"{name} is not a file or folder here, and could not be read as a hub dataset ({cause}). "
            "Check the name and the network; a gated dataset needs `hf auth login`."
        ) from error
