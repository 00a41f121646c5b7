"""Text that many files share, such as a licence notice. Such text makes no two files similar, and gets no holes."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, takewhile
from typing import NamedTuple

import numpy as np

from repotune.core.corpus.document import Document, Span

MANY_FILES = 4

_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
# Five words with only spaces between them, or a stretch of a script that has no spaces.
_SENTENCE = re.compile(r"\b[^\W\d_]++(?: [^\W\d_]++){4}|[\u3040-\u9fff]{8}")
_IMPORT = r"^\s*(?:import|from \S+ import|package|using|use|require|#\s*include)\b"
_CODE = re.compile(rf"[={{}}\[\]]|\w\(|;$|{_IMPORT}")
_PART_OF_IMPORTS = re.compile(rf"""{_IMPORT}|\brequire\(|^\s+(?:\w+,|(?:\w+ )?"[^"]+")$|^}} from """)
_MIN_NOTICE_BYTES = 150
_MAX_LINES_BETWEEN_SENTENCES = 6
_MAX_LINES_ABOVE_NOTICE = 3
_MIN_PREAMBLE_LINES = 10


class _Line(NamedTuple):
    start: int
    end: int
    text: str
    key: int


def mark_boilerplate(documents: Sequence[Document]) -> list[Document]:
    """Return the documents with their notices and preambles marked as boilerplate.

    Notices are shared prose, anywhere in a file. A preamble is a long list of imports that many files open with.
    Other shared code is not boilerplate: it is what makes files copies of one another.
    """
    keys_by_text = {document.text: array("q", map(_key, document.text.split("\n"))) for document in documents}
    shared_keys = _keys_in_many_files(keys_by_text.values())
    notices = {}
    openings = {}
    for text, keys in keys_by_text.items():
        lines = _lines_with_letters(text, keys)
        notices[text] = _notices(lines, shared_keys)
        openings[text] = _openings(lines, notices[text])
    files_with_opening = Counter(key for opening in openings.values() for key, _ in opening)

    def spans(text: str) -> tuple[Span, ...]:
        shared_ends = [end for key, end in openings[text] if files_with_opening[key] >= MANY_FILES]
        if len(shared_ends) < _MIN_PREAMBLE_LINES:
            return tuple(notices[text])
        preamble_end = shared_ends[-1]
        later_notices = [(start, end) for start, end in notices[text] if start >= preamble_end]
        return ((0, preamble_end), *later_notices)

    return [replace(document, boilerplate=spans(document.text)) for document in documents]


def without_boilerplate(document: Document) -> str:
    pieces = []
    position = 0
    for start, end in document.boilerplate:
        pieces.append(document.text[position:start])
        position = end
    pieces.append(document.text[position:])
    return "".join(pieces)


def _key(line: str) -> int:
    """Hash a line's letters alone, so that neither the year nor the kind of comment matters. No letters give 0."""
    return hash(line.encode().translate(None, _NOT_LETTERS))


def _keys_in_many_files(keys_by_file: Iterable[Sequence[int]]) -> set[int]:
    """The keys are counted in an array, since a Counter of every line takes more memory than the texts do."""
    keys = np.fromiter((key for file_keys in keys_by_file for key in set(file_keys)), np.int64)
    keys.sort()
    later_keys = keys[MANY_FILES - 1 :]
    return set(later_keys[later_keys == keys[: len(later_keys)]].tolist())


def _lines_with_letters(text: str, keys: Sequence[int]) -> list[_Line]:
    lines = []
    start = 0
    for line, key in zip(text.split("\n"), keys, strict=True):
        if key:
            lines.append(_Line(start, start + len(line), line, key))
        start += len(line) + 1
    return lines


def _notices(lines: list[_Line], shared_keys: set[int]) -> list[Span]:
    spans: list[Span] = []
    for is_shared, run in groupby(lines, lambda line: line.key in shared_keys):
        if is_shared:
            spans += _passages(list(run))
    if not spans:
        return spans
    # Above a notice that opens a file stands the line with the file's own name, year or owner.
    start, end = spans[0]
    above = [line for line in lines[: _MAX_LINES_ABOVE_NOTICE + 1] if line.start < start]
    if 0 < len(above) <= _MAX_LINES_ABOVE_NOTICE and not any(map(_is_code, above)):
        spans[0] = (0, end)
    return spans


def _passages(lines: list[_Line]) -> Iterator[Span]:
    """Yield the stretches of sentences, each with the short lines that lead into it and end it."""
    first_free = 0
    for group in _sentence_groups(lines):
        prose = [lines[index] for index in group if not _is_code(lines[index])]
        if sum(len(line.text.encode()) for line in prose) < _MIN_NOTICE_BYTES:
            continue
        first = max(first_free, group[0])
        last = group[-1]
        while first > first_free and _adjoin(lines[first - 1], lines[first]) and not _is_code(lines[first - 1]):
            first -= 1
        while last + 1 < len(lines) and _adjoin(lines[last], lines[last + 1]) and not _is_code(lines[last + 1]):
            last += 1
        if first <= last:
            yield lines[first].start, lines[last].end
        first_free = last + 1


def _sentence_groups(lines: list[_Line]) -> list[list[int]]:
    """Return the indexes of the lines that hold a sentence, with those that lie close together in one group."""
    groups: list[list[int]] = []
    for index, line in enumerate(lines):
        if not _SENTENCE.search(line.text):
            continue
        if not groups or index - groups[-1][-1] > _MAX_LINES_BETWEEN_SENTENCES:
            groups.append([])
        groups[-1].append(index)
    return groups


def _adjoin(upper: _Line, lower: _Line) -> bool:
    """Return whether two lines are neighbours. An empty line of a comment may part them, but not the comment's end."""
    return lower.start - upper.end <= len("\n#\n")


def _is_code(line: _Line) -> bool:
    return _CODE.search(line.text) is not None


def _openings(lines: list[_Line], notices: list[Span]) -> list[tuple[int, int]]:
    """Return, for each line of the imports at the top, a key of all the imports so far and the line's end."""
    heading_start, heading_end = notices[0] if notices else (0, 0)
    outside_heading = (line for line in lines if not heading_start <= line.start < heading_end)
    imports = list(takewhile(lambda line: _PART_OF_IMPORTS.search(line.text), outside_heading))
    keys = accumulate((hash(line.text) for line in imports), lambda above, key: hash((above, key)))
    return [(key, line.end) for key, line in zip(keys, imports, strict=True)]
