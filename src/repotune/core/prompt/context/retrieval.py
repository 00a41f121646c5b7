"""BM25 over snippets of the repository."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import bm25s
import numpy as np

from repotune.core.corpus.document import Document

logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG

_SNIPPET_CHARACTERS = (250, 450)
_LINES_OF_A_COPY = 3
_REMEMBERED = 128
_WORD = re.compile(r"[^\W\d]\w+")
_WORD_PART = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")


@dataclass(frozen=True)
class Snippet:
    path: str
    text: str


class Retriever:
    def __init__(self, documents: Sequence[Document]) -> None:
        numbers: dict[str, int] = {}
        self._group_of = {
            document.path: numbers.setdefault(document.group or document.path, len(numbers)) for document in documents
        }
        self._snippets = [snippet for document in documents for snippet in snippets_of(document.path, document.text)]
        self._groups = np.array([self._group_of[snippet.path] for snippet in self._snippets])
        terms = [_terms(snippet.text) for snippet in self._snippets]
        self._index = None
        self._remembered: dict[tuple[str, str, int], tuple[Snippet, ...]] = {}
        if any(terms):
            self._index = bm25s.BM25()
            self._index.index(terms, show_progress=False)

    def search(self, query: str, own_path: str, count: int) -> tuple[Snippet, ...]:
        """The best matches first, from neither `own_path` nor a file like it.

        Many editors do not say which file they are in. It is then taken to be the one that the query was copied from.
        """
        if (key := (query, own_path, count)) not in self._remembered:  # a window asks the same at every key
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = tuple(self._search(*key))
        return self._remembered[key]

    def _search(self, query: str, own_path: str, count: int) -> list[Snippet]:
        terms = list(dict.fromkeys(_terms(query)))
        if self._index is None or not terms:
            return []
        scores = self._index.get_scores(terms)
        closest = self._snippets[scores.argmax()]
        if not own_path and len(_long_lines(closest.text) & _long_lines(query)) >= _LINES_OF_A_COPY:
            own_path = closest.path
        scores[self._groups == self._group_of.get(own_path, -1)] = 0
        matching = np.flatnonzero(scores > 0)
        best = matching[np.argsort(-scores[matching], kind="stable")[: 2 * count]]
        distinct = {self._snippets[number].text: self._snippets[number] for number in best}
        return list(distinct.values())[:count]


def _terms(text: str) -> list[str]:
    """Identifiers whole, and the words that they are made of."""
    words = _WORD.findall(text)
    parts = _WORD_PART.findall(" ".join(word for word in words if "_" in word or not word[1:].islower()))
    return [term.lower() for term in words + parts]


def _long_lines(text: str) -> set[str]:
    return {line for line in text.split("\n") if len(line.strip()) > 15}


def snippets_of(path: str, text: str) -> Iterator[Snippet]:
    """Runs of whole lines, broken at a blank line where one comes in time."""
    enough, most = _SNIPPET_CHARACTERS
    piece = ""
    for line in text.split("\n"):
        if piece and (len(piece) + len(line) > most or (len(piece) > enough and not line.strip())):
            yield Snippet(path, piece)
            piece = ""
        if piece or line.strip():
            piece += line + "\n"
    if piece:
        yield Snippet(path, piece.rstrip("\n") + "\n")
