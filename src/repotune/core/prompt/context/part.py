"""A segment with some of its files left out. What is found in it does not depend on them in any way."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from repotune.core.prompt.context.segment import Segment


@dataclass(frozen=True, eq=False)
class Part:
    segment: Segment
    hidden: frozenset[int] = frozenset()
    """The numbers of the files that are left out."""

    def hiding(self, paths: Iterable[str]) -> "Part":
        numbers = {self.segment.numbers[path] for path in paths if path in self.segment.numbers}
        if numbers <= self.hidden:
            return self
        return Part(self.segment, self.hidden | numbers)

    def paths(self) -> list[str]:
        return [path for path, number in self.segment.numbers.items() if number not in self.hidden]

    def files(self) -> dict[str, np.ndarray]:
        """Return the tokens of each file that is shown, by path."""
        segment = self.segment
        return {path: segment.tokens[segment.span(segment.numbers[path])] for path in self.paths()}

    def matches(self, recent: Sequence[int]) -> list[range]:
        """Return what `Segment.matches` does, but as ranks among the places that are shown. `places` reads those."""
        found = self.segment.matches(recent)
        if not self.hidden:
            return found
        hidden_ranks = self._hidden_ranks.data
        shown = []
        for ranks in found:
            start = ranks.start - bisect_left(hidden_ranks, ranks.start)
            stop = ranks.stop - bisect_left(hidden_ranks, ranks.stop)
            if start == stop:
                break
            shown.append(range(start, stop))
        return shown

    def places(self, ranges: Iterable[range]) -> np.ndarray:
        """Return the position in the segment's tokens of each rank in these ranges."""
        arrays = [np.arange(ranks.start, ranks.stop, ranks.step) for ranks in ranges]
        all_ranks = np.concatenate([np.arange(0), *arrays])
        if self.hidden:
            all_ranks += self._shown_before_hidden.searchsorted(all_ranks, "right")
        places: np.ndarray = self.segment.places[all_ranks]
        return places

    def shows(self, places: np.ndarray) -> np.ndarray:
        """Return a mask of the positions that lie in a file that is shown."""
        return ~np.isin(self.segment.file_of(places), list(self.hidden))

    @cached_property
    def num_lines(self) -> int:
        starts = self.segment.line_starts.data
        hidden_spans = map(self.segment.span, self.hidden)
        num_hidden_lines = sum(
            bisect_left(starts, span.stop) - bisect_left(starts, span.start) for span in hidden_spans
        )
        return len(starts) - num_hidden_lines

    @cached_property
    def _hidden_ranks(self) -> np.ndarray:
        by_file = [self.segment.ranks[self.segment.span(number)] for number in self.hidden]
        return np.sort(np.concatenate(by_file))

    @cached_property
    def _shown_before_hidden(self) -> np.ndarray:
        """The number of shown ranks that come before each hidden one."""
        shown: np.ndarray = self._hidden_ranks - np.arange(len(self._hidden_ranks))
        return shown


def thinned(ranks: range, most: int) -> range:
    """Return an even sample of at most `most` of the ranks."""
    step = (len(ranks) - 1) // most + 1
    return ranks[::step]
