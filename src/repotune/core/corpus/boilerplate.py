"""Text that many files share, such as a licence notice. It makes no two files alike, and gets no holes."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, takewhile
from typing import NamedTuple

from repotune.core.corpus.document import Document, Span

MANY_FILES = 4

_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
# Five words with only spaces between them, or a stretch of a script that has no spaces.
_SENTENCE = re.compile(r"\b[^\W\d_]++(?: [^\W\d_]++){4}|[\u3040-\u9fff]{8}")
_IMPORT = r"^\s*(?:import|from \S+ import|package|using|use|require|#\s*include)\b"
_CODE = re.compile(rf"[={{}}\[\]]|\w\(|;$|{_IMPORT}")
_PART_OF_IMPORTS = re.compile(rf"""{_IMPORT}|\brequire\(|^\s+(?:\w+,|(?:\w+ )?"[^"]+")$|^}} from """)
_NOTICE_BYTES = 150
_LINES_BETWEEN_SENTENCES = 6
_PREAMBLE_LINES = 10


class _Line(NamedTuple):
    start: int
    end: int
    text: str
    key: int


def mark_boilerplate(documents: Sequence[Document]) -> list[Document]:
    """Notices are shared prose, anywhere in a file. A preamble is a long list of imports that many files open with.

    Other shared code is not boilerplate: it is what makes files copies of one another.
    """
    keys = {document.text: array("q", map(_key, document.text.split("\n"))) for document in documents}
    files_with = Counter(key for own in keys.values() for key in set(own))
    notices, openings = {}, {}
    for text, own in keys.items():
        lines = _lines(text, own)
        notices[text] = _notices(lines, files_with)
        openings[text] = _openings(lines, notices[text])
    files_opening = Counter(key for opening in openings.values() for key, _ in opening)

    def spans(text: str) -> tuple[Span, ...]:
        shared = [end for key, end in openings[text] if files_opening[key] >= MANY_FILES]
        if len(shared) < _PREAMBLE_LINES:
            return tuple(notices[text])
        return ((0, shared[-1]), *(span for span in notices[text] if span[0] >= shared[-1]))

    return [replace(document, boilerplate=spans(document.text)) for document in documents]


def without_boilerplate(document: Document) -> str:
    bounds = [0, *(offset for span in document.boilerplate for offset in span), len(document.text)]
    return "".join(document.text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))


def _key(line: str) -> int:
    """Of its letters alone, so that neither the year nor the kind of comment matters. It is 0 if there are none."""
    return hash(line.encode().translate(None, _NOT_LETTERS))


def _lines(text: str, keys: Sequence[int]) -> list[_Line]:
    """Those with a letter in them."""
    lines, start = [], 0
    for line, key in zip(text.split("\n"), keys, strict=True):
        if key:
            lines.append(_Line(start, start + len(line), line, key))
        start += len(line) + 1
    return lines


def _notices(lines: list[_Line], files_with: Counter[int]) -> list[Span]:
    spans: list[Span] = []
    for is_shared, run in groupby(lines, lambda line: files_with[line.key] >= MANY_FILES):
        if is_shared:
            spans += _passages(list(run))
    # Above a notice that opens a file stands the line with its own name, year or owner.
    above = [line for line in lines[:4] if spans and line.start < spans[0][0]]
    if 0 < len(above) < 4 and not any(_CODE.search(line.text) for line in above):
        spans[0] = (0, spans[0][1])
    return spans


def _passages(shared: list[_Line]) -> Iterator[Span]:
    """The stretches of sentences, each with the short lines that lead into it and end it."""
    groups: list[list[int]] = []
    for number, line in enumerate(shared):
        if _SENTENCE.search(line.text):
            if not groups or number - groups[-1][-1] > _LINES_BETWEEN_SENTENCES:
                groups.append([])
            groups[-1].append(number)
    done = 0
    for group in groups:
        sentences = [number for number in group if not _CODE.search(shared[number].text)]
        if sum(len(shared[number].text.encode()) for number in sentences) < _NOTICE_BYTES:
            continue
        first, last = max(done, group[0]), group[-1]
        while first > done and _continues(shared[first - 1], shared[first], shared[first - 1]):
            first -= 1
        while last + 1 < len(shared) and _continues(shared[last], shared[last + 1], shared[last + 1]):
            last += 1
        if first <= last:
            yield shared[first].start, shared[last].end
        done = last + 1


def _continues(upper: _Line, lower: _Line, added: _Line) -> bool:
    """Across an empty line of a comment, but not across its end."""
    return lower.start - upper.end <= len("\n#\n") and not _CODE.search(added.text)


def _openings(lines: list[_Line], notices: list[Span]) -> list[tuple[int, int]]:
    """For each line of the imports at the top, a key of all of them up to it, and where it ends."""
    heading = notices[0] if notices else (0, 0)
    below = (line for line in lines if not heading[0] <= line.start < heading[1])
    code = list(takewhile(lambda line: _PART_OF_IMPORTS.search(line.text), below))
    keys = accumulate((hash(line.text) for line in code), lambda above, key: hash((above, key)))
    return list(zip(keys, (line.end for line in code), strict=True))
