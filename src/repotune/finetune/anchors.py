"""Anchors keep a long fit from forgetting: on unrelated text, the tuned model learns to predict what its base does.

The text is never a target, so it need not be good code. SmolLM2-135M wrote it, through `benchmarks/anchors.py`.
"""

from pathlib import Path
from random import Random

from repotune.core.prompt.tokenizer import Tokenizer
from repotune.finetune.packing import Example, Pack, pack

ANCHOR_TEXT = Path(__file__).with_name("anchors.txt")


class Anchors:
    """Stretches of the anchor text, from random places. They come on top of a stream's windows."""

    def __init__(self, tokenizer: Tokenizer, num_tokens: int, per_window: float, seed: int) -> None:
        self._opening = tokenizer.opening()
        self._ids = tokenizer.encode(ANCHOR_TEXT.read_text(encoding="utf-8"))
        self._num_text_tokens = min(num_tokens - len(self._opening), len(self._ids))
        self._per_window = per_window
        self._seed = seed

    def beside(self, positions: range) -> list[Pack]:
        """Return the anchors that go with these positions of the stream."""
        numbers = range(int(positions.start * self._per_window), int(positions.stop * self._per_window))
        return [pack([self._anchor(number)]) for number in numbers]

    def _anchor(self, number: int) -> Example:
        start = Random(f"{self._seed}/anchor/{number}").randint(0, len(self._ids) - self._num_text_tokens)
        ids = (*self._opening, *self._ids[start : start + self._num_text_tokens])
        return Example(ids, (1.0,) * len(ids), is_anchor=True)
