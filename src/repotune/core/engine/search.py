"""The search for the likeliest whole line, which need not start with the likeliest token.

It follows the greedy answer, and every other branch for as long as that is likely enough. Its result follows from the
probabilities alone, and not from the order in which branches are worked on. So drafts and memory change only the wait.
"""

from collections.abc import Callable, Sequence

import numpy as np

from repotune.core.engine.generation import Generation, NextToken
from repotune.core.engine.line_memory import LineMemory

_NUM_LINES = 3  # the suggestion and its alternatives
_MAX_TRIES_FOR_TEXT = 3


class LineSearch:
    def __init__(
        self,
        start: Generation,
        memory: LineMemory,
        suggestion_of: Callable[[Generation], str],
        min_chance: float,
        needs_text: bool = False,
    ) -> None:
        """Find first lines whose suggestions differ. A search that `needs_text` does not settle for an empty one."""
        self.start = start
        self._memory = memory
        self._suggestion_of = suggestion_of
        self._min_chance = min_chance
        self._tries_left = _MAX_TRIES_FOR_TEXT if needs_text else 0
        self._needs_text = needs_text
        self._leader = start.fork()  # the greedy branch, which goes on however unlikely it is
        self._open = [self._leader]
        self._passed_over: list[Generation] = []
        self._lines: dict[str, Generation] = {}  # the likeliest branch for each suggestion
        self.ranked: list[Generation] = []
        """The branches whose first lines were found, the likeliest first. Only the first goes on past that line."""

    def result(self) -> list[Generation]:
        """Return the ranked branches, or the greedy one as far as it has come if the search was cut short."""
        self._go_on()
        ranked = self.ranked or [self._leader]
        self.start.usage.written_tokens = len(ranked[0].tokens) + ranked[0].ended_itself
        return ranked

    @property
    def waiting(self) -> list[Generation]:
        """The branches that the model was needed for when memory was last asked, the likeliest first."""
        return list(self._open)

    def needs_model(self) -> bool:
        """Go as far as memory reaches, and return whether any branch is left."""
        asked: list[Generation] = []
        while self._open or (not asked and self._go_on()):
            branch = max(self._open, key=_chance)
            self._open.remove(branch)
            if not self._is_worth_following(branch):
                continue
            choices = self._memory.recall(branch)
            if choices is None:
                asked.append(branch)
            else:
                branch.forget_states()
                self._branch_out(branch, choices)
        self._open = sorted(asked, key=_chance, reverse=True)
        return bool(asked)

    def advance(self, branch: Generation, logits: np.ndarray) -> list[Generation]:
        """Give a waiting branch its logits. Return what it has become, the greedy one first, which is itself."""
        self._open.remove(branch)
        return self._branch_out(branch, self._memory.learn(branch, logits))

    def is_waiting(self, branch: Generation) -> bool:
        return branch in self._open and self._is_worth_following(branch)

    def _branch_out(self, branch: Generation, choices: Sequence[NextToken]) -> list[Generation]:
        first, *rivals = choices
        children = [branch]
        for rival in () if self.ranked else rivals:
            is_likely = _chance(branch) * rival.chance >= self._min_chance
            if is_likely or (self._needs_text and branch is self._leader and not branch.text.strip()):
                child = branch.fork()
                child.take(rival)
                (children if is_likely else self._passed_over).append(child)
        branch.take(first)
        for child in children:
            self._place(child)
        return children

    def _place(self, branch: Generation) -> None:
        """Keep a branch open, or else note its first line."""
        if not branch.reason and (self.ranked or "\n" not in branch.text.lstrip()):
            self._open.append(branch)
        elif not self.ranked and (branch is self._leader or _chance(branch) >= self._min_chance):
            text = _first_line(self._suggestion_of(branch))
            is_likelier = text not in self._lines or _chance(self._lines[text]) < _chance(branch)
            if is_likelier and (text or not self._needs_text):
                self._lines[text] = branch

    def _is_worth_following(self, branch: Generation) -> bool:
        """A branch only grows less likely, so it is of no use once enough whole lines are likelier."""
        if self.ranked:
            return True
        chances = sorted(map(_chance, self._lines.values()), reverse=True)
        floor = chances[_NUM_LINES - 1] if len(chances) >= _NUM_LINES else 0.0
        return _chance(branch) >= (floor if branch is self._leader else max(floor, self._min_chance))

    def _go_on(self) -> bool:
        """Open what comes after the branches that have ended, if anything does."""
        while not self._open and not self.ranked:
            if not self._lines and self._tries_left and self._passed_over:
                self._tries_left -= 1
                self._passed_over.sort(key=_chance)
                self._leader = self._passed_over.pop()
                self._place(self._leader)
            else:
                lines = sorted(self._lines.values(), key=lambda line: (-_chance(line), line.text))
                self.ranked = lines[:_NUM_LINES] or [self._leader]
                self._place(self.ranked[0])
        return bool(self._open)


def _chance(branch: Generation) -> float:
    return branch.probability(len(branch.text))


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]
