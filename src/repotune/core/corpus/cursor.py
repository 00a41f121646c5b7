"""`FILE:LINE:COL` as the text before and after a cursor."""

import re
from collections.abc import Sequence
from pathlib import Path

from repotune.core.corpus import text
from repotune.errors import ConfigError


def read_cursor(place: str, encodings: Sequence[str] = text.ENCODINGS) -> tuple[Path, str, str]:
    """Lines and columns count from 1, and a column counts characters."""
    if not (match := re.fullmatch(r"(.+):(\d{1,9}):(\d{1,9})", place, re.DOTALL)):
        raise ConfigError(f"`{place}` is not a cursor. Write FILE:LINE:COL, as in src/app.py:12:5.")
    file, line, column = Path(match[1]), int(match[2]), int(match[3])
    try:
        content = text.decode(file.read_bytes(), encodings)
    except OSError as error:
        raise ConfigError(f"Could not read {file}: {error.strerror}. Check the path.") from None
    except text.Unreadable as error:
        problem = "is binary. Name a source file" if str(error) == "binary" else f"has an {error}. Save it as UTF-8"
        raise ConfigError(f"{file} {problem}.") from None
    lines = content.split("\n")
    if not 1 <= line <= len(lines):
        raise ConfigError(f"{file} has no line {line}. Give a line from 1 to {len(lines)}.")
    if not 1 <= column <= (last := len(lines[line - 1]) + 1):
        mend = f"Give a column from 1 to {last}." if last > 1 else "It is empty, so give column 1."
        raise ConfigError(f"Line {line} of {file} has no column {column}. {mend}")
    cursor = sum(len(above) + 1 for above in lines[: line - 1]) + column - 1
    return file, content[:cursor], content[cursor:]
