"""Free text, for chat and for plain prompts: it runs until an end token, a stop string or the limit."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from repotune.core.config.sections import Sampling
from repotune.core.engine.completer import Completion
from repotune.core.engine.generation import Generation, Request
from repotune.core.engine.postprocess import first_stop
from repotune.core.prompt.builder import Prompt


@dataclass(frozen=True)
class Written(Completion):
    truncated: bool = False
    """True if the context was too small: the prompt lost its start, or the answer its end."""


class TextWriter:
    """One request for free text, and the answer that its generation amounts to."""

    def __init__(
        self,
        prompt: Prompt,
        max_tokens: int,
        sampling: Sampling,
        stops: Sequence[str] = (),
        max_seconds: float = math.inf,
        prompt_was_cut: bool = False,
    ) -> None:
        """`max_seconds` count from the first token. As in llama-server, they end an answer only at a line break."""
        self.request = Request(prompt, max_tokens, sampling, self._is_done)
        self._stops = stops
        self._max_seconds = max_seconds
        self._prompt_was_cut = prompt_was_cut
        self._first_token_time = math.inf
        self._num_seen_characters = 0
        self._timed_out = False

    def answer(self, generation: Generation) -> Written:
        """Return the text so far. Whatever could still turn into a stop string is held back."""
        text = generation.text[: first_stop(generation.text, self._stops)]
        if generation.reason is None:
            text = text[: len(text) - _partial_stop_length(text, self._stops)]
        out_of_room = generation.reason == "length" and len(generation.tokens) < self.request.max_tokens
        reason = generation.reason or "stop"
        return Written(
            text,
            generation.probability(len(text)),
            "length" if self._timed_out else reason,
            usage=generation.usage,
            truncated=self._prompt_was_cut or out_of_room,
        )

    def _is_done(self, generation: Generation) -> bool:
        if first_stop(generation.text, self._stops) is not None:
            return True
        now = time.perf_counter()
        self._first_token_time = min(self._first_token_time, now)
        broke_line = "\n" in generation.text[self._num_seen_characters :]
        self._num_seen_characters = len(generation.text)
        self._timed_out = broke_line and now - self._first_token_time > self._max_seconds
        return self._timed_out


def _partial_stop_length(text: str, stops: Sequence[str]) -> int:
    """Return the length of the longest end of `text` that is the start of a stop string."""
    longest = 0
    for stop in stops:
        for length in range(min(len(stop), len(text) + 1)):
            if text.endswith(stop[:length]):
                longest = max(longest, length)
    return longest
