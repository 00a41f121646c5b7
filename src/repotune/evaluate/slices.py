"""Parts of the held-out lines that say more than all of them together, and names that a suggestion makes up."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from repotune.core.corpus.document import Document, Hole, line_start
from repotune.evaluate.scoring import Answer

_NAME = re.compile(r"\b[^\W\d]\w{2,}")
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*("|$)|'(?:\\.|[^'\\])*'|(?:\s|^)(?:#|//).*""")


class Names:
    """Every name in a corpus, by how many of its files have it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._files = Counter(name for document in documents for name in set(_NAME.findall(document.text)))
        self._in_text = lru_cache(64)(lambda text: Counter(_NAME.findall(text)))

    def __bool__(self) -> bool:
        return bool(self._files)

    def needs_another_file(self, hole: Hole) -> bool:
        """Whether the middle has a name that stands in another file, and nowhere else in its own."""
        own, written = self._in_text(hole.text), Counter(_names_written(hole, hole.middle))
        return any(own[name] == count and self._files[name] > 1 for name, count in written.items())

    def invents(self, answer: Answer) -> bool:
        """Whether it uses a name that exists nowhere. One in the true middle exists."""
        return any(name not in self._files for name in _names_written(answer.hole, answer.text))


def holds_a_word(hole: Hole) -> bool:
    return re.search(r"\w", hole.middle) is not None


def with_nothing_below(hole: Hole) -> Hole:
    """As in a file that is written from top to bottom."""
    return replace(hole, text=hole.text[: hole.end] + "\n")


def _names_written(hole: Hole, middle: str) -> list[str]:
    """Those that end in the middle's first line, outside strings and comments."""
    typed = hole.text[line_start(hole.text, hole.start) : hole.start]
    line = _STRING_OR_COMMENT.sub(lambda found: " " * len(found[0]), typed + middle.partition("\n")[0])
    return [name[0] for name in _NAME.finditer(line) if name.end() > len(typed)]
