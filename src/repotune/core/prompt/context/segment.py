"""Some files as one run of tokens, with a suffix array that finds every place where an n-gram ends."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydivsufsort import divsufsort

from repotune.core.corpus.secrets.masking import GAP_MARK
from repotune.core.corpus.secrets.withholding import withhold
from repotune.core.prompt.tokenizer import Tokenizer

GAP = -1
"""The token that stands between files, and in place of a secret or a withheld literal. It matches nothing."""

_FILES_AT_ONCE = 64
_CLOSING_GAPS = 2  # after the last file


def encode_files(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[np.ndarray]:
    """Yield the tokens of files as other files may see them.

    This is the one way into an index. There is a gap before each file, for each `GAP_MARK`, and for each literal that
    looks like a credential, so no snippet, count or draft has any part of one.
    """
    for first in range(0, len(texts), _FILES_AT_ONCE):
        split = [withhold(text, GAP_MARK).split(GAP_MARK) for text in texts[first : first + _FILES_AT_ONCE]]
        encoded = iter(tokenizer.encode_all([piece for pieces in split for piece in pieces]))
        for pieces in split:
            yield np.concatenate([np.array([GAP, *next(encoded)], np.int32) for _ in pieces])


@dataclass(frozen=True, eq=False)
class Segment:
    tokens: np.ndarray
    places: np.ndarray
    """Every position, sorted by the tokens that end there, the last of them first."""
    line_starts: np.ndarray
    """The first position of each line that is not blank.

    A line ends with its break, and with any indent in the same token. The gap before each file is a line of its own.
    """
    file_starts: np.ndarray
    paths: np.ndarray

    @classmethod
    def build(cls, tokenizer: Tokenizer, paths: Sequence[str], files: Sequence[np.ndarray]) -> "Segment":
        """Build a segment of `files`, which are as `encode_files` gives them."""
        tokens = np.concatenate([*files, np.full(_CLOSING_GAPS, GAP, np.int32)])
        file_starts = np.cumsum([0, *map(len, files)])[:-1]
        is_break = tokenizer.holds_line_break[tokens] & (tokens != GAP)
        is_blank_line = tokenizer.is_blank[tokens] & is_break
        after_breaks = np.flatnonzero(is_break[:-1] & ~is_blank_line[1:]) + 1
        around_gaps = [*file_starts, *(file_starts + 1), len(tokens) - _CLOSING_GAPS]
        line_starts = np.union1d(after_breaks, around_gaps).astype(np.int32)
        return cls(tokens, _sort_places(tokens), line_starts, file_starts, np.array(paths, str))

    @classmethod
    def of(cls, tokenizer: Tokenizer, paths: Sequence[str], texts: Sequence[str]) -> "Segment":
        return cls.build(tokenizer, paths, list(encode_files(tokenizer, texts)))

    @classmethod
    def of_own_file(cls, tokenizer: Tokenizer, path: str, text: str) -> "Segment":
        """Build a segment of text from the cursor's own file, from which nothing is withheld."""
        [tokens] = tokenizer.encode_all([text])
        return cls.build(tokenizer, [path], [np.array([GAP, *tokens], np.int32)])

    def matches(self, recent: Sequence[int]) -> list[range]:
        """Return the ranks in `places` that match the last token of `recent`, its last two, and so on while any do."""
        tokens, places = self._views
        low = 0
        high = len(places)
        found = []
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

    def paths_at(self, places: np.ndarray) -> set[str]:
        return set(self.paths[self.file_of(places)].tolist())

    def span(self, file: int) -> slice:
        """Return where a file lies in `tokens`, with the gap before it."""
        is_last = file + 1 == len(self.paths)
        end = len(self.tokens) - _CLOSING_GAPS if is_last else self.file_starts[file + 1]
        return slice(int(self.file_starts[file]), int(end))

    def line_of(self, places: np.ndarray) -> np.ndarray:
        return self.line_starts.searchsorted(places.astype(np.int32, copy=False), "right") - 1

    def line_tokens(self, first: int, stop: int) -> np.ndarray:
        """Return the tokens of some lines, and the token before them, which may hold the first line's indent."""
        return self.tokens[max(0, self.line_starts[first] - 1) : self.line_starts[stop]]

    def text_of(self, tokenizer: Tokenizer, first: int, stop: int) -> str:
        """Return the text of some lines, which must be unbroken."""
        before, *tokens = self.line_tokens(first, stop).tolist()
        indent = "" if before == GAP else tokenizer.decode([before]).rpartition("\n")[2]
        return (indent + tokenizer.decode(tokens)).rstrip() + "\n"

    def path_of(self, line: int) -> str:
        return str(self.paths[self.file_of(self.line_starts[line])])

    def is_unbroken(self, line: int) -> bool:
        """Return False for a line with a masked secret, and for the gap between two files."""
        return GAP not in self.line_tokens(line, line + 1)[1:]

    def unbroken_end(self, first: int, max_lines: int) -> int:
        """Return where the run of unbroken lines from `first` stops, after `max_lines` at the latest."""
        stop = min(len(self.line_starts) - 1, first + max_lines)
        return next((line for line in range(first, stop) if not self.is_unbroken(line)), stop)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of each file, by path."""
        return {path: number for number, path in enumerate(self.paths.tolist())}

    @cached_property
    def ranks(self) -> np.ndarray:
        """The index of each position in `places`."""
        ranks = np.empty_like(self.places)
        ranks[self.places] = np.arange(len(ranks), dtype=ranks.dtype)
        return ranks

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        """Views of `tokens` and `places`, from which Python reads one number several times as fast as from arrays."""
        return self.tokens.data, self.places.data


def _sort_places(tokens: np.ndarray) -> np.ndarray:
    # Tokens are sorted by their rank among those in use, which takes two bytes even in a large vocabulary.
    in_use = np.bincount(tokens - GAP) > 0
    ranks = in_use.cumsum()
    ranks = ranks.astype(np.min_scalar_type(ranks[-1]))
    backwards = ranks[tokens[::-1] - GAP]
    return np.subtract(len(tokens) - 1, divsufsort(backwards), dtype=np.int32)
