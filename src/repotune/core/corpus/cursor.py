"""`FILE:LINE:COL` as the text before and after a cursor."""

import re
from pathlib import Path

from repotune.core.corpus import text
from repotune.errors import ConfigError


def read_cursor(place: str) -> tuple[Path, str, str]:
    """Lines and columns count from 1, and a column counts characters."""
    if not (match := re.fullmatch(r"(.+):(\d{1,9}):(\d{1,9})", place, re.DOTALL)):
        raise ConfigError(f"`{place}` is not a cursor. Write FILE:LINE:COL, as in src/app.py:12:5.")
    file, line, column = Path(match[1]), int(match[2]), int(match[3])
    try:
        content = text.decode(file.read_bytes())
    except OSError as error:
        raise ConfigError(f"Could not read {file}: {error.strerror}. Check the path.") from None
    except text.Unreadable:
        raise ConfigError(f"{file} is binary. Name a source file.") from None
    lines = content.split("\n")
    if not 1 <= line <= len(lines):
        raise ConfigError(f"{file} has no line {line}. Give a line from 1 to {len(lines)}.")
    if not 1 <= column <= (last := len(lines[line - 1]) + 1):
        mend = f"Give a column from 1 to {last}." if last > 1 else "It is empty, so give column 1."
        raise ConfigError(f"Line {line} of {file} has no column {column}. {mend}")
    cursor = sum(len(above) + 1 for above in lines[: line - 1]) + column - 1
    return file, content[:cursor], content[cursor:]
