"""A masked document as the index and as training take it."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate

from repotune.core.corpus.document import Document
from repotune.core.corpus.secrets.binding import Span
from repotune.core.corpus.secrets.lexer import lex
from repotune.core.corpus.secrets.masking import GAP_MARK, MASK
from repotune.core.corpus.secrets.withholding import find_withheld, replace_spans

_BLANK_MASK = GAP_MARK * len(MASK)
_WORD = re.compile(r"\w{4,}")


def masks_in(document: Document) -> list[Span]:
    own_words = set(document.own_words)
    return [word.span() for word in re.finditer(MASK, document.text) if word.start() not in own_words]


def with_gap_marks(document: Document) -> str:
    return replace_spans(document.text, masks_in(document), GAP_MARK)


def for_learning(document: Document) -> Document:
    """Return the document with a mask for each withheld literal.

    A hole or a window could cut a literal into pieces that look harmless, so it goes before either is chosen.
    """
    return _with_masks(document, find_withheld(_blanked(document)))


class Retractions:
    """What has been taken out of the code for good. Someone may have done that to a secret which no rule knows."""

    def __init__(self, today: Sequence[Document]) -> None:
        self._texts = {document.path: document.text for document in today}
        self._words = {word for document in today for word in _WORD.findall(document.text)}
        self._lines_of = cache(lambda path: set(self._texts[path].split("\n")))
        self._spans_in = cache(self._retracted_spans)

    def masked(self, old: Document) -> Document:
        """Mask each literal of an earlier version that its file has lost, and each word that no file has any more."""
        spans = []
        offset = 0
        for line in _blanked(old).split("\n"):
            if line not in self._lines_of(old.path):
                spans += [(offset + start, offset + end) for start, end in self._spans_in(old.path, line)]
            offset += len(line) + 1
        return _with_masks(old, spans)

    def _retracted_spans(self, path: str, line: str) -> list[Span]:
        literals = [lexeme for lexeme in lex(line, (0, len(line))) if lexeme.is_literal and GAP_MARK not in lexeme.text]
        spans = [literal.span for literal in literals if literal.text not in self._texts[path]]
        for word in _WORD.finditer(line):
            is_in_a_span = any(start < word.end() and word.start() < end for start, end in spans)
            if word[0] not in self._words and not is_in_a_span:
                spans.append(word.span())
        return sorted(spans)


def _blanked(document: Document) -> str:
    return replace_spans(document.text, masks_in(document), _BLANK_MASK)


def _with_masks(document: Document, spans: list[Span]) -> Document:
    if not spans:
        return document
    blanked = _blanked(document)
    starts = [start for start, _ in spans]
    shifts = [0, *accumulate(len(MASK) - (end - start) for start, end in spans)]

    def moved(offset: int) -> int:
        num_before = bisect_left(starts, offset)
        end_of_last = spans[num_before - 1][1] if num_before else 0
        return max(offset, end_of_last) + shifts[num_before]

    return replace(
        document,
        text=replace_spans(document.text, spans, MASK),
        cuts=(moved(document.cuts[0]), moved(document.cuts[1])) if document.cuts else None,
        start=moved(document.start),
        boilerplate=tuple((moved(start), moved(end)) for start, end in document.boilerplate),
        own_words=tuple(word.start() for word in re.finditer(MASK, replace_spans(blanked, spans, _BLANK_MASK))),
    )
