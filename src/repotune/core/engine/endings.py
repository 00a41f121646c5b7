"""The tokens that end an answer or a line."""

import numpy as np

from repotune.core.prompt.families import stop_ids
from repotune.core.prompt.tokenizer import Tokenizer


class Endings:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self.answer = tokenizer, stop_ids(tokenizer)
        self.line = self.answer | set(tokenizer.starting_with(b"\n"))
        self.line_array = np.array(sorted(self.line), int)
        self.ends_line = np.isin(np.arange(tokenizer.size), self.line_array)

    def closing(self, token: int) -> np.ndarray:
        """The tokens that write this one's text up to any line break, and then a break. Qwen has `):\\n`, and more."""
        text = self._tokenizer.to_bytes([token]).partition(b"\n")[0]
        return np.array(self._tokenizer.starting_with(text + b"\n") if text else [], int)
