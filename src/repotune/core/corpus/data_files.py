"""Which files of a folder are data rather than code, and which file a record stands for."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.csv_files import CSV_ENDINGS, EXAMPLE_COLUMNS, header_of
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import Record, is_data_file
from repotune.core.corpus.walk import Found, walk
from repotune.errors import CorpusError

MAX_DATA_FILES = 100_000
PATH_COLUMNS = ("path", "file_path", "max_stars_repo_path", "filename", "file_name")
_LANGUAGE_COLUMNS = ("language", "lang")


def data_files_of(folder: Path, settings: CorpusSettings) -> list[Path | str]:
    """Return a folder's data files, or an empty list if the folder holds source code."""
    folder = folder.resolve()
    if holds_code(files_in(folder, settings), Languages(settings.languages)):
        return []
    return tables_in(folder, settings) or tables_in(folder, settings, _is_csv_of_examples)


def files_in(folder: Path, settings: CorpusSettings, data: bool = False) -> Iterator[Found]:
    return (entry for entry in walk(folder, "", settings, data) if isinstance(entry, Found))


def holds_code(files: Iterator[Found], languages: Languages) -> bool:
    return any(languages[languages.of(found.path)].code for found in files)


def tables_in(
    folder: Path, settings: CorpusSettings, is_wanted: Callable[[Path], bool] = is_data_file
) -> list[Path | str]:
    visible = (found for found in files_in(folder, settings, data=True) if "/." not in f"/{found.path}")
    files = list(islice((found.file for found in visible if is_wanted(found.file)), MAX_DATA_FILES + 1))
    if len(files) > MAX_DATA_FILES:
        raise CorpusError(f"{folder} holds over {MAX_DATA_FILES:,} data files. Join them, or name a part.")
    return [*sorted(files)]


def _is_csv_of_examples(file: Path) -> bool:
    return file.suffix.lower() in CSV_ENDINGS and not EXAMPLE_COLUMNS.isdisjoint(header_of(file))


def language_of(record: Record, languages: Languages) -> str:
    by_path = languages.of(record.hint(*PATH_COLUMNS))
    if by_path != "text":
        return by_path
    return languages.named(record.hint(*_LANGUAGE_COLUMNS))
