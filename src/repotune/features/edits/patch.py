"""An edit of a file's cleaned text, as a diff against the bytes that the file really has."""

import codecs
import os
import re
from collections.abc import Sequence
from difflib import diff_bytes, unified_diff
from pathlib import Path

from repotune.core.corpus.diffs import lines_of
from repotune.core.corpus.text import ENCODINGS, decode_naming
from repotune.errors import CorpusError
from repotune.features.edits.hunks import bounded_hunks

_LINE_END = re.compile(rb"\r\n|\r|\n")
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f"\\]')


def patch_for(file: Path, before: str, after: str, encodings: Sequence[str] = ENCODINGS) -> bytes:
    """Return a diff for `git apply` or `patch -p1` in the current folder.

    New lines have the file's own encoding and line ends.
    """
    data = file.read_bytes()
    if b"\0" in data:  # UTF-16, which no diff can be applied to, so this one is for reading
        data = before.encode()
    encoding = decode_naming(data.removeprefix(codecs.BOM_UTF8), encodings)[1]
    try:
        edited = _edited(data, before, after, encoding)
    except UnicodeEncodeError:
        raise CorpusError(f"The edit has a character that {encoding} lacks. Save {file} as UTF-8.") from None
    old = _diff_lines(data)
    new = _diff_lines(edited)
    return b"".join(diff_bytes(unified_diff, old, new, _header(b"a/", file), _header(b"b/", file)))


def _edited(data: bytes, before: str, after: str, encoding: str) -> bytes:
    """Return the edited file. Lines that stay keep their bytes, and a BOM or the lack of a last line end is kept."""
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    lines = data.removeprefix(bom).splitlines(keepends=True) or [b""]
    first_end = _LINE_END.search(data)
    ending = first_end[0] if first_end else b"\n"
    lacks_last_end = not data.endswith((b"\n", b"\r"))
    if lacks_last_end:
        lines[-1] += ending
    for hunk in reversed(list(bounded_hunks(lines_of(before), lines_of(after)))):
        lines[hunk.start : hunk.end] = [line.encode(encoding).replace(b"\n", ending) for line in hunk.new]
    if lacks_last_end and lines:
        lines[-1] = lines[-1].rstrip(b"\r\n") or lines[-1]  # an empty line is nothing but its end
    return bom + b"".join(lines)


def _diff_lines(data: bytes) -> list[bytes]:
    *ended, last = data.split(b"\n")
    lines = [line + b"\n" for line in ended]
    return [*lines, last + b"\n\\ No newline at end of file\n"] if last else lines


def _header(side: bytes, file: Path) -> bytes:
    """Return the file's name as git writes it: quoted if it must be, and closed by a tab if it has a space."""
    name = side + os.fsencode(Path(os.path.relpath(file)).as_posix())
    if _NEEDS_QUOTING.search(name):
        return b'"' + _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % ord(match[0]), name) + b'"'
    return name + b"\t" if b" " in name else name
