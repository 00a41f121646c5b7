"""BM25 over snippets of the repository."""

import logging
import re
from collections.abc import Sequence

import bm25s
import numpy as np

from repotune.core.corpus.document import Document
from repotune.core.prompt.context.snippets import Snippet, snippets_of

logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG

_LINES_OF_A_COPY = 3
_REMEMBERED = 128
_WORD = re.compile(r"[^\W\d]\w+")
_WORD_PART = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")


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
