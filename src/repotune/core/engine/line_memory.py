"""What the model has said at the places of one line, so that the line's later keys need not ask it again."""

from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np

from repotune.core.engine.generation import Generation, NextToken
from repotune.core.prompt.sharing import shared_length

T = TypeVar("T")

_MAX_REMEMBERED_CHOICES = 1024
_MAX_REMEMBERED_ROWS = 6
_MIN_CHANCE_TO_KEEP_ROW = 0.3  # that the typing comes to a place


class LineMemory:
    def __init__(self) -> None:
        self._first_ids: Sequence[int] = ()
        self._choices: dict[Hashable, tuple[NextToken, ...]] = {}
        self._rows: dict[Hashable, np.ndarray] = {}

    def recall(self, branch: Generation) -> tuple[NextToken, ...] | None:
        place = self._place(branch)
        choices = self._choices.get((place, branch.constraints))
        if choices is None and place in self._rows:
            return self.learn(branch, self._rows[place])
        return choices

    def learn(self, branch: Generation, logits: np.ndarray) -> tuple[NextToken, ...]:
        """Keep the choices. Where the typist may well stop within the next token, keep the logits too."""
        place = self._place(branch)
        choices = branch.choices(logits)
        _put(self._choices, (place, branch.constraints), choices, _MAX_REMEMBERED_CHOICES)
        is_doubtful = len(choices) > 1 and branch.probability(len(branch.text)) >= _MIN_CHANCE_TO_KEEP_ROW
        if is_doubtful or not branch.text:
            _put(self._rows, place, logits.copy(), _MAX_REMEMBERED_ROWS)
        return choices

    def _place(self, branch: Generation) -> Hashable:
        """The prompts of a line share nearly all their tokens, so those are kept once."""
        self._first_ids = self._first_ids or list(branch.ids)
        num_shared = shared_length(self._first_ids, branch.ids)
        return num_shared, tuple(branch.ids[num_shared:])


def _put(kept: dict[Hashable, T], key: Hashable, value: T, max_entries: int) -> None:
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > max_entries:
        del kept[next(iter(kept))]
