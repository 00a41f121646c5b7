"""This module finds which lines of today's files are new."""

from collections.abc import Sequence

from repotune.core.corpus.diffs import earlier_paths, hunks_between, lines_of, telling_lines
from repotune.core.corpus.document import Document


def fresh_lines(today: Sequence[Document], *earlier: Sequence[Document]) -> dict[str, set[int]]:
    """Return, by path, the numbers (from 0) of the lines that every earlier version of the files lacks.

    A long line that was moved or copied is not new.
    """
    known_lines = {line for version in earlier for document in version for line in telling_lines(document.text)}
    earlier_texts = [_earlier_texts(version, today) for version in earlier]
    fresh = {}
    for document in today:
        lines = lines_of(document.text)
        new_numbers = {number for number, line in enumerate(lines) if line.strip() not in known_lines}
        for texts in earlier_texts:
            new_numbers &= _changed_line_numbers(lines, texts.get(document.path, ""))
        if new_numbers:
            fresh[document.path] = new_numbers
    return fresh


def _earlier_texts(version: Sequence[Document], today: Sequence[Document]) -> dict[str, str]:
    """Return the text that each file had in an earlier version, by today's path, even if the file has moved."""
    old_texts = {document.path: document.text for document in version}
    new_texts = {document.path: document.text for document in today}
    return {path: old_texts[old_path] for path, old_path in earlier_paths(old_texts, new_texts).items()}


def _changed_line_numbers(lines: list[str], old_text: str) -> set[int]:
    # The diff runs from today back to the old text, so that its hunks count today's lines.
    hunks = hunks_between(lines, lines_of(old_text))
    return {number for hunk in hunks for number in range(hunk.start, hunk.end)}
