"""A masked document as the index and as training take it."""

import re
from bisect import bisect_left
from dataclasses import replace
from itertools import accumulate

from repotune.core.corpus.document import Document
from repotune.core.corpus.secrets.binding import Span
from repotune.core.corpus.secrets.lexer import lex
from repotune.core.corpus.secrets.masking import GAP_MARK, MASK
from repotune.core.corpus.secrets.withholding import find_withheld, replace_spans

_BLANK_MASK = GAP_MARK * len(MASK)
_SHORTEST_RETRACTED = 4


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


def without_retracted(old: Document, todays_text: str) -> Document:
    """Return an earlier version of a file with a mask for each quoted literal that the file has lost since.

    Its author may have taken out a secret that no rule knows.
    """
    todays_literals = {lexeme.text for lexeme in lex(todays_text, (0, len(todays_text))) if lexeme.is_literal}
    blanked = _blanked(old)
    retracted = []
    for lexeme in lex(blanked, (0, len(blanked))):
        is_long_literal = lexeme.is_literal and len(lexeme.text) >= _SHORTEST_RETRACTED
        if is_long_literal and lexeme.text not in todays_literals and GAP_MARK not in lexeme.text:
            retracted.append(lexeme.span)
    return _with_masks(old, retracted)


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
