"""Anchors make a long fit forget less: on unrelated text, the tuned model learns to predict what its base does.

The text is never a target, so it need not be good code. SmolLM2-135M wrote it, through `benchmarks/anchors.py`.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from random import Random

from repotune.core.prompt.tokenizer import Tokenizer
from repotune.finetune.packing import Example, Pack, pack

ANCHOR_TEXT = Path(__file__).with_name("anchors.txt")
ANCHOR_STRENGTH = 24
"""The factor on an anchor's divergence. Its gradient is tiny beside a passage's, so at 1 it holds little."""


class Anchors:
    """Stretches of the anchor text, from random places. They come on top of a stream's windows."""

    def __init__(self, tokenizer: Tokenizer, per_window: float, most_tokens: int, seed: int) -> None:
        self._opening = tokenizer.opening()
        self._ids = tokenizer.encode(ANCHOR_TEXT.read_text(encoding="utf-8"))
        self._per_window = per_window
        self._most_text_tokens = min(most_tokens - len(self._opening), len(self._ids))
        self._seed = seed

    def beside(self, windows: Sequence[Pack], positions: range) -> list[Pack]:
        """Return the anchors for the windows at these positions of a stream. Each is half as long as those are."""
        mean_tokens = sum(len(window.ids) for window in windows) // len(windows)
        num_text_tokens = min(math.ceil(mean_tokens / 2) + 1, self._most_text_tokens)  # the last one is not read
        numbers = range(int(positions.start * self._per_window), int(positions.stop * self._per_window))
        return [pack([self._anchor(number, num_text_tokens)]) for number in numbers]

    def _anchor(self, number: int, num_text_tokens: int) -> Example:
        start = Random(f"{self._seed}/anchor/{number}").randint(0, len(self._ids) - num_text_tokens)
        ids = (*self._opening, *self._ids[start : start + num_text_tokens])
        return Example(ids, (1.0,) * len(ids), is_anchor=True)
