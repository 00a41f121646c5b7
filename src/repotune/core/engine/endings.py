"""The tokens that end an answer or a line."""

import numpy as np

from repotune.core.prompt.families import stop_ids
from repotune.core.prompt.tokenizer import Tokenizer


class Endings:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.answer = stop_ids(tokenizer)
        self.line = self.answer | set(tokenizer.starting_with(b"\n"))
        self.line_array = np.array(sorted(self.line), int)
        self.ends_line = np.isin(np.arange(tokenizer.size), self.line_array)
