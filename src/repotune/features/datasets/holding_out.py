"""Choosing a dataset's held-out rows, from a sample of bounded size. A row's near-copies leave training with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Split
from repotune.errors import CorpusError
from repotune.features.datasets.likeness import Likeness
from repotune.features.datasets.rows import DatasetRow

MOST_HELD_OUT: dict[Split, int] = {"test": 200, "validation": 100}
MAX_HELD_OUT_CHARACTERS = 1_000_000
"""A longer row is trained on, but never scored."""

_NUM_CANDIDATES = 400


@dataclass(frozen=True)
class HeldOutCandidate:
    """A candidate is a row that may be held out, with the raw keys of all rows that equal it once masked."""

    row: DatasetRow
    raw_keys: set[str]


class LeastKeyed:
    """This keeps the rows with the least keys, in bounded memory. Holes come first, since their verdict says more."""

    def __init__(self) -> None:
        self._kept: dict[tuple[bool, str], HeldOutCandidate] = {}

    def offer(self, row: DatasetRow, raw_key: str) -> None:
        if row.unwanted or row.num_characters > MAX_HELD_OUT_CHARACTERS:
            return
        is_conversation = not row.parts
        rank = (is_conversation, row.key)
        self._kept.setdefault(rank, HeldOutCandidate(row, set())).raw_keys.add(raw_key)
        if len(self._kept) > 2 * _NUM_CANDIDATES:
            self._kept = dict(sorted(self._kept.items())[:_NUM_CANDIDATES])

    def in_order(self, holes: bool) -> list[HeldOutCandidate]:
        """Return either the holes or the conversations."""
        least = [candidate for _, candidate in sorted(self._kept.items())[:_NUM_CANDIDATES]]
        return [candidate for candidate in least if bool(candidate.row.parts) == holes]


@dataclass(frozen=True)
class Choosing:
    given: dict[Split, list[HeldOutCandidate]]
    """The candidates from the files that the user has set aside for each side."""
    pool: list[HeldOutCandidate]
    """The candidates from the other files."""
    pool_rows: int
    settings: CorpusSettings

    def apart_from_near_copies(
        self, template: Sequence[int], sample: Iterable[str]
    ) -> tuple[dict[Split, list[HeldOutCandidate]], float] | None:
        """Return the held-out rows, and the share of the pool that leaves with them. Return None if none would stay.

        `sample` has texts from all over the pool. They tell how many rows each candidate would take along.
        """
        given = self._given_apart(template)
        candidates = [*(one for side in given.values() for one in side), *self.pool]
        likeness = Likeness([candidate.row.text for candidate in candidates], template)
        alike = np.array([likeness.alike(text) for text in sample])  # [sample, candidates]
        num_given = len(candidates) - len(self.pool)
        leaving = alike[:, :num_given].any(1)
        waiting = []
        taken = list(range(num_given))
        for number in range(num_given, len(candidates)):
            if not likeness.alike(candidates[number].row.text)[taken].any():
                waiting.append(number)
                taken.append(number)

        chosen = dict(given)
        for side, share, rows_to_leave in self._sides_to_draw():
            if len(waiting) <= rows_to_leave:
                return None
            most = min(MOST_HELD_OUT[side], int(self.pool_rows * share), len(waiting) - rows_to_leave)
            numbers = _within_share(waiting, alike, share, most)
            chosen[side] = [candidates[number] for number in numbers]
            waiting = [number for number in waiting if number not in numbers]
            leaving |= alike[:, numbers].any(1)
        return None if leaving.all() else (chosen, float(leaving.mean()))

    def by_exact_text(self) -> dict[Split, list[HeldOutCandidate]]:
        chosen = dict(self.given)
        given_keys = {candidate.row.key for side in self.given.values() for candidate in side}
        waiting = [candidate for candidate in self.pool if candidate.row.key not in given_keys]
        sides = self._sides_to_draw()
        if len(waiting) <= len(sides):
            raise CorpusError("A dataset needs three different texts at least, to train, validate and test. Add rows.")
        num_texts = len(waiting) if len(self.pool) < _NUM_CANDIDATES else self.pool_rows
        for side, share, rows_to_leave in sides:
            size = max(1, min(MOST_HELD_OUT[side], int(num_texts * share), len(waiting) - rows_to_leave))
            chosen[side] = waiting[:size]
            waiting = waiting[size:]
        return chosen

    def _sides_to_draw(self) -> list[tuple[Split, float, int]]:
        """Return each side that the user has not given, its share, and the number of sides after it, with training."""
        shares = {"test": self.settings.test_share, "validation": self.settings.validation_share}
        sides = [side for side in MOST_HELD_OUT if side not in self.given]
        return [(side, shares[side], len(sides) - number) for number, side in enumerate(sides)]

    def _given_apart(self, template: Sequence[int]) -> dict[Split, list[HeldOutCandidate]]:
        """A validation row that is like a test row is left out, since validation chooses what the test judges."""
        if len(self.given) < len(MOST_HELD_OUT):
            return self.given
        test = Likeness([candidate.row.text for candidate in self.given["test"]], template)
        validation = [one for one in self.given["validation"] if not test.alike(one.row.text).any()]
        return {"test": self.given["test"], **({"validation": validation} if validation else {})}


def _within_share(waiting: list[int], alike: np.ndarray, share: float, most: int) -> list[int]:
    """Return the first candidates that take no more than `share` of the sample along, or else the lightest one."""
    numbers: list[int] = []
    leaving = np.zeros(len(alike), bool)
    for number in waiting:
        with_this_one = leaving | alike[:, number]
        if len(numbers) < most and with_this_one.mean() <= share:
            numbers.append(number)
            leaving = with_this_one
    return numbers or [min(waiting, key=lambda number: alike[:, number].sum())]
