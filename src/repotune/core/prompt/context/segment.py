"""Some files as one run of tokens, with a suffix array that finds every place where an n-gram ends."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydivsufsort import divsufsort

from repotune.core.corpus.secrets.masking import MASK
from repotune.core.prompt.tokenizer import Tokenizer

GAP = -1
"""Stands between files, and in place of a masked secret. It matches nothing."""

_FILES_AT_ONCE = 64


def encode_files(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[np.ndarray]:
    """Each text's tokens, with a gap before them and in place of each mask."""
    for first in range(0, len(texts), _FILES_AT_ONCE):
        split = [text.split(MASK) for text in texts[first : first + _FILES_AT_ONCE]]
        encoded = iter(tokenizer.encode_all([piece for pieces in split for piece in pieces]))
        for pieces in split:
            yield np.concatenate([np.array([GAP, *next(encoded)], np.int32) for _ in pieces])


@dataclass(frozen=True, eq=False)
class Segment:
    tokens: np.ndarray
    places: np.ndarray
    """Every position, sorted by the tokens that end there, the last of them first."""
    line_starts: np.ndarray
    """Of the lines that are not blank. A line's break, with any indent in the same token, is that line's end.

    The gap before each file is a line of its own.
    """
    file_starts: np.ndarray
    paths: np.ndarray

    @classmethod
    def build(cls, tokenizer: Tokenizer, paths: Sequence[str], files: Sequence[np.ndarray]) -> "Segment":
        """`files` are as `encode_files` gives them."""
        tokens = np.concatenate([*files, np.full(2, GAP, np.int32)])
        file_starts = np.cumsum([0, *map(len, files)])[:-1]
        breaks = tokenizer.holds_line_break[tokens] & (tokens != GAP)
        blank = tokenizer.is_blank[tokens] & breaks
        starts = np.flatnonzero(breaks[:-1] & ~blank[1:]) + 1
        line_starts = np.union1d(starts, [*file_starts, *(file_starts + 1), len(tokens) - 2]).astype(np.int32)
        return cls(tokens, _sort_places(tokens), line_starts, file_starts, np.array(paths, str))

    @classmethod
    def of(cls, tokenizer: Tokenizer, paths: Sequence[str], texts: Sequence[str]) -> "Segment":
        return cls.build(tokenizer, paths, list(encode_files(tokenizer, texts)))

    def matches(self, recent: Sequence[int]) -> list[range]:
        """The stretches of `places` where the last token of `recent` ends, its last two, and so on while any do."""
        tokens, places = self._views
        low, high, found = 0, len(places), []
        for depth, token in enumerate(reversed(recent)):

            def token_before(place: int, depth: int = depth) -> int:
                return tokens[place - depth]

            low = bisect_left(places, token, low, high, key=token_before)
            high = bisect_right(places, token, low, high, key=token_before)
            if low == high or token == GAP:
                break
            found.append(range(low, high))
        return found

    def file_of(self, places: np.ndarray) -> np.ndarray:
        return self.file_starts.searchsorted(places, "right") - 1

    def span(self, file: int) -> slice:
        """Of one file in `tokens`, with the gap before it."""
        end = self.file_starts[file + 1] if file + 1 < len(self.paths) else len(self.tokens) - 2
        return slice(int(self.file_starts[file]), int(end))

    def line_of(self, places: np.ndarray) -> np.ndarray:
        return self.line_starts.searchsorted(places.astype(np.int32, copy=False), "right") - 1

    def line_tokens(self, first: int, stop: int) -> np.ndarray:
        """With the token before them, which may hold the first one's indent."""
        return self.tokens[max(0, self.line_starts[first] - 1) : self.line_starts[stop]]

    def text_of(self, tokenizer: Tokenizer, first: int, stop: int) -> str:
        """Of unbroken lines."""
        before, *tokens = self.line_tokens(first, stop).tolist()
        indent = "" if before == GAP else tokenizer.decode([before]).rpartition("\n")[2]
        return (indent + tokenizer.decode(tokens)).rstrip() + "\n"

    def path_of(self, line: int) -> str:
        return str(self.paths[self.file_of(self.line_starts[line])])

    def is_unbroken(self, line: int) -> bool:
        """False for a line with a masked secret, and for the gap between two files."""
        return GAP not in self.line_tokens(line, line + 1)[1:]

    def unbroken_end(self, first: int, most: int) -> int:
        """Where the run of unbroken lines from `first` stops, after `most` of them at the latest."""
        stop = min(len(self.line_starts) - 1, first + most)
        return next((line for line in range(first, stop) if not self.is_unbroken(line)), stop)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Of the files, by path."""
        return {path: number for number, path in enumerate(self.paths.tolist())}

    @cached_property
    def ranks(self) -> np.ndarray:
        """Where each position stands in `places`."""
        ranks = np.empty_like(self.places)
        ranks[self.places] = np.arange(len(ranks), dtype=ranks.dtype)
        return ranks

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        """Python reads single numbers from these several times as fast as from arrays."""
        return self.tokens.data, self.places.data


def _sort_places(tokens: np.ndarray) -> np.ndarray:
    # Tokens are sorted by their rank among those in use, which takes two bytes even in a large vocabulary.
    ranks = (np.bincount(tokens - GAP) > 0).cumsum()
    backwards = ranks.astype(np.min_scalar_type(ranks[-1]))[tokens[::-1] - GAP]
    return np.subtract(len(tokens) - 1, divsufsort(backwards), dtype=np.int32)
