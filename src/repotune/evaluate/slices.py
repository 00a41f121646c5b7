"""This module sorts held-out lines into slices that say more than their total, and finds names that are made up."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from repotune.core.corpus.document import Document, Hole, line_start
from repotune.evaluate.scoring import Answer

_NAME = re.compile(r"\b[^\W\d]\w{2,}")
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*("|$)|'(?:\\.|[^'\\])*'|(?:\s|^)(?:#|//).*""")
_CACHED_TEXTS = 64


class Names:
    """This holds every name in a corpus, with the number of files that have it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._num_files = Counter(name for document in documents for name in set(_NAME.findall(document.text)))
        self._count_names = lru_cache(_CACHED_TEXTS)(_count_names)

    def __bool__(self) -> bool:
        return bool(self._num_files)

    def needs_another_file(self, hole: Hole) -> bool:
        """Return whether the middle has a name that stands in another file, and nowhere else in its own."""
        uses_in_file = self._count_names(hole.text)
        uses_in_middle = Counter(_names_written(hole, hole.middle))
        only_in_middle = [name for name, uses in uses_in_middle.items() if uses_in_file[name] == uses]
        return any(self._num_files[name] > 1 for name in only_in_middle)

    def invents(self, answer: Answer) -> bool:
        """Return whether an answer uses a name that exists nowhere. A name in the true middle exists."""
        return any(name not in self._num_files for name in _names_written(answer.hole, answer.text))


def holds_a_word(hole: Hole) -> bool:
    return re.search(r"\w", hole.middle) is not None


def with_nothing_below(hole: Hole) -> Hole:
    """Return the hole with nothing below its line, as in a file that is written from top to bottom."""
    return replace(hole, text=hole.text[: hole.end] + "\n")


def _names_written(hole: Hole, middle: str) -> list[str]:
    """Return the names that end in the middle's first line, outside strings and comments."""
    typed = hole.text[line_start(hole.text, hole.start) : hole.start]
    line = typed + middle.partition("\n")[0]
    code = _STRING_OR_COMMENT.sub(lambda match: " " * len(match[0]), line)
    return [name[0] for name in _NAME.finditer(code) if name.end() > len(typed)]


def _count_names(text: str) -> Counter[str]:
    return Counter(_NAME.findall(text))
