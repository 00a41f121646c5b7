"""An edit of a file's cleaned text, as a diff against the bytes that the file really has."""

import os
import re
from difflib import diff_bytes, unified_diff
from pathlib import Path

from repotune.core.corpus.diffs import hunks_between, lines_of


def patch_for(file: Path, before: str, after: str) -> bytes:
    """For `git apply` or `patch -p1`, in the current folder. New lines are UTF-8, with the file's own line ends."""
    data, lines = file.read_bytes(), lines_of(before)
    old = re.findall(rb".*\n|.+", data)
    if len(old) != len(lines) or b"\0" in data:  # UTF-16 or bare CRs, which no diff can be applied to
        old = [line.encode() for line in lines]
    ending, unended = b"\r\n" if old[0].endswith(b"\r\n") else b"\n", not old[-1].endswith(b"\n")
    new = [*old[:-1], old[-1] + ending * unended]
    for hunk in reversed(list(hunks_between(lines, lines_of(after)))):
        new[hunk.start : hunk.end] = [line.encode().replace(b"\n", ending) for line in hunk.new]
    for side in (old, new) if unended else ():
        side[-1] = side[-1].removesuffix(ending) + b"\n\\ No newline at end of file\n"
    name = os.fsencode(Path(os.path.relpath(file)).as_posix())
    return b"".join(diff_bytes(unified_diff, old, new, b"a/" + name, b"b/" + name))
