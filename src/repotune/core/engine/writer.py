"""Free text, for chat and for plain prompts: it runs until an end token, a stop string or the limit."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from repotune.core.config.sections import Sampling
from repotune.core.engine.completer import Completion
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Generation, Request, never
from repotune.core.engine.postprocess import first_stop
from repotune.core.prompt.builder import Prompt


@dataclass(frozen=True)
class Written(Completion):
    truncated: bool = False
    """Whether the context was too small: the prompt lost its start, or the answer its end."""


class _Deadline:
    """Counts from the first token, and as in llama-server ends an answer only at a line break."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._started, self._read = seconds, math.inf, 0
        self.passed = False

    def ends(self, text: str) -> bool:
        now = time.perf_counter()
        self._started = min(self._started, now)
        self.passed = "\n" in text[self._read :] and now - self._started > self._seconds
        self._read = len(text)
        return self.passed


def write(
    engine: Engine,
    prompt: Prompt,
    max_tokens: int,
    sampling: Sampling,
    stops: Sequence[str] = (),
    cancelled: Callable[[], bool] = never,
    seconds: float = math.inf,
    prompt_was_cut: bool = False,
) -> Iterator[Written]:
    """The text as it grows. Whatever could still turn into a stop string is held back."""
    deadline = _Deadline(seconds)

    def is_done(so_far: Generation) -> bool:
        return first_stop(so_far.text, stops) is not None or deadline.ends(so_far.text)

    for generation in engine.stream(Request(prompt, max_tokens, sampling, is_done, cancelled)):
        text = generation.text[: first_stop(generation.text, stops)]
        if generation.reason is None:
            held = (
                size for stop in stops for size in range(min(len(stop), len(text) + 1)) if text.endswith(stop[:size])
            )
            text = text[: len(text) - max(held, default=0)]
        out_of_room = generation.reason == "length" and len(generation.tokens) < max_tokens
        yield Written(
            text,
            generation.probability(len(text)),
            "length" if deadline.passed else generation.reason or "stop",
            usage=generation.usage,
            truncated=prompt_was_cut or out_of_room,
        )
