"""One answer as it is being written: its tokens, its text, and why it ended."""

import codecs
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
import torch

from repotune.core.config.sections import GREEDY, Sampling
from repotune.core.engine.blend import Blend
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.endings import Endings
from repotune.core.engine.processors import LogitsProcessor, TokenHealing, process
from repotune.core.engine.sampler import Sampler, log_probability
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.tokenizer import Tokenizer

Reason = Literal["stop", "length", "cancelled"]


def never(*_: object) -> bool:
    return False


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    max_tokens: int
    sampling: Sampling = GREEDY
    is_done: Callable[["Generation"], bool] = never
    """Asked after each token."""
    cancelled: Callable[[], bool] = never
    """Asked before each step, and before each chunk of the prompt."""
    path: str = ""
    one_line: bool = False
    """A hint that drafting past a line break is of no use."""
    observe: Callable[[torch.Tensor, torch.Tensor], None] | None = None
    """Is given the final state and the logits that each token is chosen from, each as one row."""
    drafter: Drafter | None = None
    """In place of the engine's own."""
    counter: NgramCounter | None = None
    """Gives the counts that are blended into each prediction."""


@dataclass
class Usage:
    prompt_tokens: int = 0
    cached_tokens: int = 0
    written_tokens: int = 0
    steps: int = 0
    drafted: int = 0
    accepted: int = 0
    checked_at: Counter[int] = field(default_factory=Counter)
    """By depth, from 1: the guesses that were checked, all before them having been right."""
    right_at: Counter[int] = field(default_factory=Counter)
    prompt_seconds: float = 0.0
    """Until the first token."""
    writing_seconds: float = 0.0


@dataclass
class Generation:
    request: Request
    tokenizer: Tokenizer
    endings: Endings
    tokens: list[int] = field(default_factory=list)
    """Without the token that ended the answer."""
    text: str = ""
    """Whole characters only, and without the typed text that healing had the model write again."""
    reason: Reason | None = None
    end_token: int | None = None
    usage: Usage = field(default_factory=Usage)
    failure: BaseException | None = None
    """What went wrong in a step that it shared with others."""

    def __post_init__(self) -> None:
        self.ids = list(self.request.prompt.ids)
        self.states: list[torch.Tensor] = []
        self.usage.prompt_tokens = len(self.ids)
        self._healing = TokenHealing(self.tokenizer, self.request.prompt)
        self._processors = processors_for(self.request.prompt, self.request.counter, self.tokenizer, self.endings)
        self._sampler = Sampler(self.request.sampling)
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._closed = -np.inf  # the log-probability of the same text, had its last token held a line break too
        self._evidence: list[tuple[int, float]] = []  # where each token's text starts, and the log-probability so far

    def sample(self, logits: np.ndarray) -> int:
        """Choose the next token and append it. Its probability is taken before the sampler's penalties."""
        logits = process(self._processors, logits[: self.tokenizer.size], self.ids)
        token = self._sampler.choose(logits, self.ids)
        so_far = self._evidence[-1][1] if self._evidence else 0.0
        closing, closed_before, self._closed = self.endings.closing(token), self._closed, -np.inf
        # The ways to end a line split their probability, though they all agree about this line.
        if token in self.endings.line and self.allowed is None:
            log_chance = np.logaddexp(log_probability(logits, self.endings.line_array), closed_before - so_far)
        elif token in closing:
            log_chance = log_probability(logits, closing)
        else:
            log_chance = log_probability(logits, token)
            self._closed = so_far + log_probability(logits, closing) if len(closing) else -np.inf
        self.append(token, float(log_chance))
        return token

    def append(self, token: int, log_chance: float) -> None:
        so_far = self._evidence[-1][1] if self._evidence else 0.0
        self._evidence.append((len(self.text), so_far + log_chance))
        self.usage.written_tokens += 1
        if token in self.endings.answer:
            self.reason, self.end_token = "stop", token
            return
        retyped = len(self._healing.owed(self.ids))
        self.tokens.append(token)
        self.ids.append(token)
        self.text += self._utf8.decode(self.tokenizer.to_bytes([token])[retyped:])
        if self.request.is_done(self):
            self.reason = "stop"
        elif len(self.tokens) >= self.request.max_tokens:
            self.reason = "length"

    @property
    def allowed(self) -> list[int] | None:
        """The tokens that may come next, while healing constrains them."""
        return self._healing.allowed(self.ids)

    @property
    def ended_itself(self) -> bool:
        """Whether the model wrote an end token."""
        return self.end_token is not None

    def probability(self, length: int) -> float:
        """The model's own chance that the first `length` characters are right, and that what follows starts right."""
        return float(np.exp(next((total for start, total in reversed(self._evidence) if start <= length), 0.0)))


def processors_for(
    prompt: Prompt, counter: NgramCounter | None, tokenizer: Tokenizer, endings: Endings
) -> list[LogitsProcessor]:
    healing = TokenHealing(tokenizer, prompt)
    return [healing, Blend(counter, tokenizer, endings, healing)] if counter else [healing]


class TextGenerator(Protocol):
    """What scoring needs of a model. The engine is one, and so is a hosted sampler."""

    tokenizer: Tokenizer
    context: int

    @property
    def batch_size(self) -> int:
        """How many requests are best given at once."""

    def generate_batch(self, requests: Sequence[Request]) -> list[Generation]: ...

    def nll(self, prompt: Prompt, text: str) -> float:
        """The negative log-likelihood, in nats, that the answer starts with `text`."""
