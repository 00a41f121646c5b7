"""Which files of a folder are data rather than code, and which file a record stands for."""

from collections.abc import Iterator
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import Record, is_data_file
from repotune.core.corpus.walk import Found, walk

PATH_COLUMNS = ("path", "file_path", "max_stars_repo_path", "filename", "file_name")
_LANGUAGE_COLUMNS = ("language", "lang")


def data_files_of(folder: Path, settings: CorpusSettings) -> list[Path | str]:
    """None, if the folder holds source code."""
    folder = folder.resolve()
    return [] if holds_code(files_in(folder, settings), Languages(settings.languages)) else tables_in(folder, settings)


def files_in(folder: Path, settings: CorpusSettings, data: bool = False) -> Iterator[Found]:
    return (entry for entry in walk(folder, "", settings, data) if isinstance(entry, Found))


def holds_code(files: Iterator[Found], languages: Languages) -> bool:
    return any(languages[languages.of(found.path)].code for found in files)


def tables_in(folder: Path, settings: CorpusSettings) -> list[Path | str]:
    visible = (found for found in files_in(folder, settings, data=True) if "/." not in f"/{found.path}")
    return [*sorted(found.file for found in visible if is_data_file(found.path))]


def language_of(record: Record, languages: Languages) -> str:
    by_path = languages.of(record.hint(*PATH_COLUMNS))
    return by_path if by_path != "text" else languages.named(record.hint(*_LANGUAGE_COLUMNS))
