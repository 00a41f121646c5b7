"""Which lines of today's files are new."""

from collections.abc import Sequence

from repotune.core.corpus.diffs import hunks_between, lines_of, telling_lines
from repotune.core.corpus.document import Document


def fresh_lines(today: Sequence[Document], *earlier: Sequence[Document]) -> dict[str, set[int]]:
    """By path, the lines (from 0) that each earlier version lacks. A long line that was moved or copied is not new."""
    known = {line for version in earlier for document in version for line in telling_lines(document.text)}
    texts, fresh = [{document.path: document.text for document in version} for version in earlier], {}
    paths = {document.path for document in today}
    for document in today:
        lines = lines_of(document.text)
        new = {number for number, line in enumerate(lines) if line.strip() not in known}
        for version in texts:
            old = version.get(document.path) or _renamed_from(document, version, paths)
            undoing = hunks_between(lines, lines_of(old))
            new &= {number for hunk in undoing for number in range(hunk.start, hunk.end)}
        if new:
            fresh[document.path] = new
    return fresh


def _renamed_from(document: Document, version: dict[str, str], paths: set[str]) -> str:
    """The text of the vanished file that has the most long lines in common with it, if there is one."""
    own = telling_lines(document.text)
    shared = {text: len(own & telling_lines(text)) for path, text in version.items() if path not in paths}
    return max((text for text, count in shared.items() if 2 * count > len(own)), key=shared.__getitem__, default="")
