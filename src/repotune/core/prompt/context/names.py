"""The names that stand around a cursor and in the recent edits, however a tokenizer would spell them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

NAME = re.compile(rb"[\w\x80-\xff]+")
MEMBER_SIGNS = (b".", b"::", b"->")

_MEMBER = re.compile(rb"(?:\.|::|->)([\w\x80-\xff]+)")
_NEAR_LINES = 40
_NEAR_DECAY = 0.93  # a line counts this much against the one below it
_NEAREST_LINES = 8
_NEAREST_DECAY = 0.6
_EDIT_DECAY = 0.6  # an edit counts this much against the one after it
_OLD_USE_WEIGHT = 0.02  # against a recent use, when names are put forward


class NearbyNames:
    """The names are numbered in sorted order, so that all with one start make a range."""

    def __init__(self, above: bytes, below: bytes, edited_here: bytes, edited_elsewhere: Sequence[bytes]) -> None:
        """`edited_elsewhere` has the newest edit first."""
        near_lines = [
            line for line in reversed(above.rsplit(b"\n", 2 * _NEAR_LINES)[-2 * _NEAR_LINES :]) if line.strip()
        ]
        old_uses = [
            Counter(NAME.findall(above)),
            Counter(NAME.findall(below)),
            Counter(_MEMBER.findall(b"\n".join([above, below, *edited_elsewhere]))),
        ]
        recent_uses = [
            _decayed_counts(near_lines[:_NEAR_LINES], _NEAR_DECAY),
            _decayed_counts(near_lines[:_NEAREST_LINES], _NEAREST_DECAY),
            _decayed_counts([edited_here], _EDIT_DECAY),
            _decayed_counts(edited_elsewhere, _EDIT_DECAY),
        ]
        columns: list[Mapping[bytes, float]] = [*old_uses, *recent_uses]
        self._names = sorted({name for column in columns for name in column})
        numbers = {name: number for number, name in enumerate(self._names)}
        counts = np.zeros((len(numbers), len(columns)))
        for column, by_name in enumerate(columns):
            counts[[numbers[name] for name in by_name], column] = list(by_name.values())
        self._running_totals = np.vstack([np.zeros(len(columns)), counts.cumsum(0)])
        self._weights = counts[:, len(old_uses) :].sum(1) + _OLD_USE_WEIGHT * counts[:, : len(old_uses)].sum(1)

    def __contains__(self, name: bytes) -> bool:
        number = bisect_left(self._names, name)
        return self._names[number : number + 1] == [name]

    def starting_with(self, start: bytes) -> range:
        first = bisect_left(self._names, start)
        return range(first, bisect_left(self._names, start + b"\xff", first))

    def uses(self, ranges: Sequence[range]) -> np.ndarray:
        """Return how often the names of each range are used, in each of several senses: [ranges, senses]."""
        starts = [names.start for names in ranges]
        stops = [names.stop for names in ranges]
        uses: np.ndarray = np.maximum(self._running_totals[stops] - self._running_totals[starts], 0)
        return uses

    def likeliest(self, start: bytes, count: int) -> list[bytes]:
        """Return some names with this start, those that were used lately first."""
        names = self.starting_with(start)
        best = np.argsort(-self._weights[names.start : names.stop], kind="stable")[:count]
        return [self._names[names[number]] for number in best]


def split_last_name(line: bytes) -> tuple[bytes, bytes]:
    """Split off the start of a name that a line ends in, which is empty if it ends in none."""
    backwards = NAME.match(line[::-1])
    split = len(line) - (backwards.end() if backwards else 0)
    return line[:split], line[split:]


def _decayed_counts(texts: Iterable[bytes], decay: float) -> dict[bytes, float]:
    """Count the names in all texts, each text by `decay` less than the one before it."""
    counts: dict[bytes, float] = {}
    for age, text in enumerate(texts):
        for name, count in Counter(NAME.findall(text)).items():
            counts[name] = counts.get(name, 0.0) + count * decay**age
    return counts
