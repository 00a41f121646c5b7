"""An endless, seeded stream of training examples, a window at a time.

Window number n is a function of n and the seed alone, so resuming needs no state but n.
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import replace

from repotune.core.prompt.builder import FimExample
from repotune.core.prompt.masks import unmasked_weights, weights_without_withheld
from repotune.core.prompt.sharing import shared_length
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import CorpusError
from repotune.finetune.packing import Example, Pack, pack

_ASSUMED_WINDOWS_PER_PASS = 3000
_MAX_EMPTY_PASSES = 3


class Stream(ABC):
    """Endless examples, addressed by position."""

    windows_per_pass: int | None
    """The length of a pass. It is None for a large hub dataset, whose length is unknown."""
    empty_message = (
        "The files hold nothing to learn from: they are comments, or too short. Add more source code, and see "
        "`repotune scan` for what was skipped."
    )
    """The error message for a stream that turns out to hold no example."""
    redraws = True
    """True if a second pass gives other examples than the first."""

    @abstractmethod
    def examples(self, position: int) -> list[Example]:
        """Return the examples of one window or row. They start with the same tokens, which `pack` makes use of."""

    def tally(self) -> Counter[str]:
        """Return how many ready-made examples have been `read`, `cut` and `left_out`, if the stream has such."""
        return Counter()

    def batch(self, position: int, tokens: int) -> tuple[list[Pack], int]:
        """Return the whole windows from `position` on that come closest to `tokens`, and the position after them."""
        packs: list[Pack] = []
        num_tokens = 0
        while not _comes_closest(num_tokens, len(packs), tokens):
            examples, position = self._next_window(position)
            packs.append(pack(examples))
            num_tokens += len(packs[-1].ids)
        return packs, position

    def first_windows(self, tokens: int, passes: int) -> list[Pack]:
        """Return the first windows that come closest to `tokens`, or fewer if so many passes do not hold them."""
        packs: list[Pack] = []
        num_tokens = 0
        for examples in filter(None, map(self.examples, range(self._positions_in(passes)))):
            packs.append(pack(examples))
            num_tokens += len(packs[-1].ids)
            if _comes_closest(num_tokens, len(packs), tokens):
                break
        return packs

    def _positions_in(self, passes: int) -> int:
        return passes * (_ASSUMED_WINDOWS_PER_PASS if self.windows_per_pass is None else self.windows_per_pass)

    def _next_window(self, start: int) -> tuple[list[Example], int]:
        """Return the examples of the first window from `start` on that has any, and the position after it."""
        for position in range(start, start + self._positions_in(_MAX_EMPTY_PASSES)):
            examples = self.examples(position)
            if examples:
                return examples, position + 1
        raise CorpusError(self.empty_message)


def _comes_closest(num_tokens: int, num_packs: int, wanted_tokens: int) -> bool:
    """Return whether one more pack of the mean size would lead further from the wanted number of tokens."""
    return num_packs > 0 and num_tokens + num_tokens / num_packs / 2 >= wanted_tokens


class MixedStream(Stream):
    """One stream with the windows of another spread evenly through it."""

    def __init__(self, main: Stream, added: Stream, share: float, examples_per_window: int = 1) -> None:
        """`share` is the added stream's share of the examples.

        A window of `main` has `examples_per_window` examples for each one that a window of `added` has.
        """
        self._main = main
        self._added = added
        self.empty_message = main.empty_message
        self.redraws = main.redraws
        added_windows = share * examples_per_window
        self._window_share = added_windows / (added_windows + 1 - share)
        self.windows_per_pass = main.windows_per_pass
        if main.windows_per_pass:
            self.windows_per_pass = round(main.windows_per_pass / (1 - self._window_share))

    def examples(self, position: int) -> list[Example]:
        num_added_before = int(position * self._window_share)
        num_added_after = int((position + 1) * self._window_share)
        if num_added_after == num_added_before:
            return self._main.examples(position - num_added_before)
        return self._added.examples(num_added_before)

    def tally(self) -> Counter[str]:
        return self._added.tally()


def weigh(fim_example: FimExample, earlier: list[FimExample], context_weight: float) -> Example:
    """Give each token its weight. Context that an earlier example of the window has too is learned there, once."""
    num_shared_tokens = max((shared_length(fim_example.ids, other.ids) for other in earlier), default=0)
    num_middle_tokens = len(fim_example.ids) - fim_example.middle_start
    weights = [0.0] * fim_example.middle_start + [1.0] * num_middle_tokens
    for positions in fim_example.context:
        for position in range(max(num_shared_tokens, positions.start), positions.stop):
            weights[position] = context_weight
    return Example(fim_example.ids, tuple(weights))


def without_withheld(example: Example, tokenizer: Tokenizer) -> Example:
    """Return an example that teaches no literal that looks like a credential. No hole may have cut one."""
    return replace(example, weights=tuple(weights_without_withheld(tokenizer, example.ids, example.weights)))


def without_masks(example: Example, tokenizer: Tokenizer) -> Example:
    return replace(example, weights=tuple(unmasked_weights(tokenizer, example.ids, example.weights)))
