"""A segment with some of its files left out. What is found in it does not depend on them in any way."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from repotune.core.prompt.context.segment import Segment


@dataclass(frozen=True, eq=False)
class Part:
    segment: Segment
    hidden: frozenset[int] = frozenset()
    """File numbers."""

    def hiding(self, paths: Iterable[str]) -> "Part":
        numbers = {self.segment.numbers[path] for path in paths if path in self.segment.numbers}
        return self if numbers <= self.hidden else Part(self.segment, self.hidden | numbers)

    def paths(self) -> list[str]:
        return [path for path, number in self.segment.numbers.items() if number not in self.hidden]

    def files(self) -> dict[str, np.ndarray]:
        """Their tokens, by path."""
        return {path: self.segment.tokens[self.segment.span(self.segment.numbers[path])] for path in self.paths()}

    def matches(self, recent: Sequence[int]) -> list[range]:
        """As `Segment.matches`, but in ranks among the places that are shown. `places` reads those."""
        found = self.segment.matches(recent)
        if not self.hidden:
            return found
        hidden = self._hidden_ranks.data
        shown = (range(*(rank - bisect_left(hidden, rank) for rank in (own.start, own.stop))) for own in found)
        return list(takewhile(bool, shown))

    def places(self, ranges: Iterable[range]) -> np.ndarray:
        """Where the ranks of all these ranges lie among the tokens."""
        ranks = np.concatenate([np.arange(own.start, own.stop, own.step) for own in (range(0), *ranges)])
        if self.hidden:
            ranks += self._shown_before_hidden.searchsorted(ranks, "right")
        places: np.ndarray = self.segment.places[ranks]
        return places

    def shows(self, places: np.ndarray) -> np.ndarray:
        return ~np.isin(self.segment.file_of(places), list(self.hidden))

    @cached_property
    def lines(self) -> int:
        spans = map(self.segment.span, self.hidden)
        starts = self.segment.line_starts.data
        return len(starts) - sum(bisect_left(starts, span.stop) - bisect_left(starts, span.start) for span in spans)

    @cached_property
    def _hidden_ranks(self) -> np.ndarray:
        return np.sort(np.concatenate([self.segment.ranks[self.segment.span(number)] for number in self.hidden]))

    @cached_property
    def _shown_before_hidden(self) -> np.ndarray:
        shown: np.ndarray = self._hidden_ranks - np.arange(len(self._hidden_ranks))
        return shown


def thinned(ranks: range, most: int) -> range:
    """An even sample."""
    return ranks[:: (len(ranks) - 1) // most + 1]
