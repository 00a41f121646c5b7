"""An endless, seeded stream of training examples, a window at a time.

Window number n is a function of n and the seed alone, so resuming needs no state but n.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter

from repotune.core.prompt.builder import FimExample
from repotune.core.prompt.masks import unmasked_weights
from repotune.core.prompt.sharing import shared_length
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import CorpusError
from repotune.finetune.packing import Example, Pack, pack

_LONG_PASS = 3000


class Stream(ABC):
    """Endless examples, addressed by position."""

    windows_per_pass: int | None
    """Unknown for a large hub dataset."""
    barren: str
    """What to say if it turns out to hold nothing."""
    redraws = True
    """Whether a second pass over it gives other examples than the first."""

    @abstractmethod
    def examples(self, position: int) -> list[Example]:
        """Those of one window or row. They start alike, which `pack` makes use of."""

    def tally(self) -> Counter[str]:
        """Where examples come ready made: how many have been `read`, `cut` and `left_out`."""
        return Counter()

    def batch(self, position: int, tokens: int, most: float = math.inf) -> tuple[list[Pack], int]:
        """Whole windows from `position` on that come closest to `tokens`, and the position after them."""
        packs: list[Pack] = []
        total = barren = 0
        while not packs or (total + total / len(packs) / 2 < tokens and len(packs) < most):
            if barren >= 3 * (_LONG_PASS if self.windows_per_pass is None else self.windows_per_pass):
                raise CorpusError(self.barren)
            examples = self.examples(position)
            position += 1
            barren = 0 if examples else barren + 1
            if examples:
                packs.append(pack(examples))
                total += len(packs[-1].ids)
        return packs, position


class MixedStream(Stream):
    """One stream with the windows of another spread evenly through it."""

    def __init__(self, main: Stream, added: Stream, share: float, examples_per_window: int = 1) -> None:
        """`share` is the added stream's. It counts examples, if a window of `main` has so many to the other's one."""
        self._main, self._added, self.barren = main, added, main.barren
        self._share = share * examples_per_window / (share * examples_per_window + 1 - share)
        self.windows_per_pass = main.windows_per_pass and round(main.windows_per_pass / (1 - self._share))

    def examples(self, position: int) -> list[Example]:
        added_before = int(position * self._share)
        if int((position + 1) * self._share) == added_before:
            return self._main.examples(position - added_before)
        return self._added.examples(added_before)

    def tally(self) -> Counter[str]:
        return self._added.tally()


def weigh(fim_example: FimExample, earlier: list[FimExample], context_weight: float) -> Example:
    """Context that an earlier example of the window has too is learned there, once."""
    known = max((shared_length(fim_example.ids, other.ids) for other in earlier), default=0)
    weights = [0.0] * fim_example.middle_start + [1.0] * (len(fim_example.ids) - fim_example.middle_start)
    for positions in fim_example.context:
        for position in range(max(known, positions.start), positions.stop):
            weights[position] = context_weight
    return Example(fim_example.ids, tuple(weights))


def without_masks(example: Example, tokenizer: Tokenizer) -> Example:
    return Example(example.ids, tuple(unmasked_weights(tokenizer, example.ids, example.weights)))
