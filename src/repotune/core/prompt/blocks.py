"""Block attention: runs of a prompt that are read apart, so that each stays cached while the others change."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest


@dataclass(frozen=True)
class Block:
    """Some tokens of a prompt. They attend to their `context` and to each other, and to nothing else in the prompt."""

    context: tuple[int, ...]
    """The tokens that the block is read behind, which are left out when its keys and values join the prompt's."""
    ids: tuple[int, ...]
    is_prefix: bool = False
    """True for the text above the cursor."""

    @property
    def as_read(self) -> tuple[int, ...]:
        return self.context + self.ids


def num_tokens_in(blocks: Sequence[Block]) -> int:
    return sum(len(block.ids) for block in blocks)


def num_tokens_read_alike(first: Sequence[Block], second: Sequence[Block]) -> float:
    """Return how many tokens at the start of two prompts would have the same keys and values, if their ids agreed."""
    count = 0
    for one, other in zip_longest(first, second):
        if one is None or other is None or one.context != other.context:
            return count
        count += min(len(one.ids), len(other.ids))
        if len(one.ids) != len(other.ids):
            return count
    return math.inf
