"""This module sorts held-out lines into slices that say more than their total, and finds names that are made up."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from repotune.core.corpus.document import Document, Hole, line_start
from repotune.core.corpus.replay import CommitReplay

_NAME = re.compile(r"\b[^\W\d]\w{2,}")
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*("|$)|'(?:\\.|[^'\\])*'|(?:\s|^)(?:#|//).*""")
_CACHED_TEXTS = 64


class Names:
    """This knows which names stand in the files around a hole. In a replay, those are the files as they then stood."""

    def __init__(self, documents: Sequence[Document], replay: CommitReplay | None = None) -> None:
        self._names_in = cache(lambda document: frozenset(_NAME.findall(document.text)))
        self._files = {document.path: document for document in (replay.at_cut_off() if replay else documents)}
        self._num_files = Counter(name for document in self._files.values() for name in self._names_in(document))
        self._changed_before = cache(replay.changed_before) if replay else None
        self._count_names = lru_cache(_CACHED_TEXTS)(_count_names)

    def __bool__(self) -> bool:
        return bool(self._num_files)

    def needs_another_file(self, hole: Hole) -> bool:
        """Return whether the middle has a name that stands in another file, and nowhere else in its own."""
        uses_in_file = self._count_names(hole.text)
        uses_in_middle = Counter(_names_written(hole, hole.middle))
        only_in_middle = [name for name, uses in uses_in_middle.items() if uses_in_file[name] == uses]
        return any(self._is_elsewhere(name, hole) for name in only_in_middle)

    def invents(self, hole: Hole, answer: str) -> bool:
        """Return whether an answer uses a name that exists nowhere. A name in the true middle exists."""
        unknown = [name for name in _names_written(hole, answer) if name not in self._count_names(hole.text)]
        return not all(self._is_elsewhere(name, hole) for name in unknown)

    def _is_elsewhere(self, name: str, hole: Hole) -> bool:
        changed = self._changed_before(hole.commit, hole.path) if self._changed_before else []
        if any(name in self._names_in(file) for file in changed if file.path != hole.path):
            return True
        outdated = {hole.path, *(file.path for file in changed)} & self._files.keys()
        return self._num_files[name] > sum(name in self._names_in(self._files[path]) for path in outdated)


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
