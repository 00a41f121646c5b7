"""`FILE:LINE:COL` as the text before and after a cursor."""

import re
from collections.abc import Sequence
from pathlib import Path

from repotune.core.corpus import text
from repotune.errors import ConfigError

_MAX_FILE_BYTES = 20_000_000


def read_cursor(place: str, encodings: Sequence[str] = text.ENCODINGS) -> tuple[Path, str, str]:
    """Return the file, and its text before and after the cursor. Lines and columns count from 1, in characters."""
    match = re.fullmatch(r"(.+):(\d{1,9}):(\d{1,9})", place, re.DOTALL)
    if not match:
        raise ConfigError(f"`{place}` is not a cursor. Write FILE:LINE:COL, as in src/app.py:12:5.")
    file = Path(match[1])
    line = int(match[2])
    column = int(match[3])
    content = _read_text(file, encodings)
    lines = content.split("\n")
    if not 1 <= line <= len(lines):
        raise ConfigError(f"{file} has no line {line}. Give a line from 1 to {len(lines)}.")
    last_column = len(lines[line - 1]) + 1
    if not 1 <= column <= last_column:
        advice = f"Give a column from 1 to {last_column}." if last_column > 1 else "It is empty, so give column 1."
        raise ConfigError(f"Line {line} of {file} has no column {column}. {advice}")
    line_start = sum(len(above) + 1 for above in lines[: line - 1])
    cursor = line_start + column - 1
    return file, content[:cursor], content[cursor:]


def _read_text(file: Path, encodings: Sequence[str]) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise ConfigError(f"{file} has over {_MAX_FILE_BYTES:,} bytes. Name a source file.")
        return text.decode(data, encodings)
    except OSError as error:
        raise ConfigError(f"Could not read {file}: {error.strerror}. Check the path.") from None
    except text.Unreadable as error:
        if str(error) == "binary":
            raise ConfigError(f"{file} is binary. Name a source file.") from None
        raise ConfigError(f"{file} has an {error}. Save it as UTF-8.") from None
