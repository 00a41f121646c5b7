"""Which lines of today's files are new."""

from collections.abc import Sequence

from repotune.core.corpus.diffs import earlier_paths, hunks_between, lines_of, telling_lines
from repotune.core.corpus.document import Document


def fresh_lines(today: Sequence[Document], *earlier: Sequence[Document]) -> dict[str, set[int]]:
    """By path, the lines (from 0) that each earlier version lacks. A long line that was moved or copied is not new."""
    known = {line for version in earlier for document in version for line in telling_lines(document.text)}
    texts, fresh = [{document.path: document.text for document in version} for version in earlier], {}
    now = {document.path: document.text for document in today}
    moves = [earlier_paths(version, now) for version in texts]
    for document in today:
        lines = lines_of(document.text)
        new = {number for number, line in enumerate(lines) if line.strip() not in known}
        for version, paths in zip(texts, moves, strict=True):
            old = version[paths[document.path]] if document.path in paths else ""
            undoing = hunks_between(lines, lines_of(old))
            new &= {number for hunk in undoing for number in range(hunk.start, hunk.end)}
        if new:
            fresh[document.path] = new
    return fresh
