"""One answer as it is being written: its tokens, its text, and why it ended."""

import codecs
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from repotune.core.config.sections import GREEDY, Sampling
from repotune.core.engine.blend import Blend
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.endings import Endings, TokenChoice
from repotune.core.engine.processors import LogitsProcessor, TokenHealing, process
from repotune.core.engine.sampler import Sampler, log_softmax, log_total
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.reading import Reading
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
    """The stop rule, which is asked after each token."""
    path: str = ""
    one_line: bool = False
    """True if drafting past a line break is of no use."""
    drafter: Drafter | None = None
    """A drafter to use in place of the engine's own."""
    counter: NgramCounter | None = None
    """The source of the counts that are blended into each prediction."""
    index: RepoIndex | None = None
    """The snapshot of the repository that drafts are looked up in."""


@dataclass
class Usage:
    prompt_tokens: int = 0
    cached_tokens: int = 0
    written_tokens: int = 0
    steps: int = 0
    drafted: int = 0
    accepted: int = 0
    checked_at: Counter[int] = field(default_factory=Counter)
    """The number of guesses that were checked at each depth, from 1. All guesses before each one were right."""
    right_at: Counter[int] = field(default_factory=Counter)
    prompt_seconds: float = 0.0
    """The time until the first token."""
    writing_seconds: float = 0.0


@dataclass
class Generation:
    request: Request
    tokenizer: Tokenizer
    endings: Endings
    tokens: list[int] = field(default_factory=list)
    """The written tokens, without the one that ended the answer."""
    text: str = ""
    """The written text, in whole characters, and without the typed text that healing had the model write again."""
    reason: Reason | None = None
    end_token: int | None = None
    usage: Usage = field(default_factory=Usage)

    def __post_init__(self) -> None:
        self.ids = list(self.request.prompt.ids)
        self.usage.prompt_tokens = len(self.ids)
        self._healing = TokenHealing(self.tokenizer, self.request.prompt)
        self._processors = processors_for(self.request.prompt, self.request.counter, self.tokenizer, self.endings)
        self._sampler = Sampler(self.request.sampling)
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._previous: TokenChoice | None = None
        self._log_totals: list[tuple[int, float]] = []  # each token's offset, and its text's log-probability
        self._log_total = 0.0

    @property
    def allowed(self) -> list[int] | None:
        """The tokens that may come next, while healing constrains them."""
        return self._healing.allowed(self.ids)

    @property
    def ended_itself(self) -> bool:
        """True if the model wrote an end token."""
        return self.end_token is not None

    def sample(self, logits: np.ndarray) -> int:
        """Choose the next token and append it. Its probability is taken before the sampler's penalties."""
        logits = process(self._processors, logits[: self.tokenizer.size], self.ids)
        logs = log_softmax(logits)
        if self.request.counter and self.request.sampling == GREEDY:  # the blend votes on texts, not on spellings
            token = self.endings.likeliest(logs)
        else:
            token = self._sampler.choose(logits, self.ids)
        if token in self.endings.line and self.allowed is None:
            log_chance = self.endings.line_end_log_probability(logs, self._previous)
            self._previous = None
        else:
            log_chance = log_total(logs, self.endings.equivalent_tokens(token))
            self._previous = TokenChoice(token, logs)
        self.append(token, log_chance, self.endings.log_surplus(logs, token))
        return token

    def append(self, token: int, log_chance: float, log_surplus: float = 0.0) -> None:
        self._log_total += log_chance
        self._log_totals.append((len(self.text), self._log_total + log_surplus))
        self.usage.written_tokens += 1
        if token in self.endings.answer:
            self.reason = "stop"
            self.end_token = token
            return
        num_retyped_bytes = len(self._healing.pending(self.ids))
        self.tokens.append(token)
        self.ids.append(token)
        self.text += self._utf8.decode(self.tokenizer.to_bytes([token])[num_retyped_bytes:])
        if self.request.is_done(self):
            self.reason = "stop"
        elif len(self.tokens) >= self.request.max_tokens:
            self.reason = "length"

    def probability(self, length: int) -> float:
        """Return the model's chance that the first `length` characters are right and that what follows starts right."""
        for start, total in reversed(self._log_totals):
            if start <= length:
                return math.exp(total)
        return 1.0


def processors_for(
    prompt: Prompt, counter: NgramCounter | None, tokenizer: Tokenizer, endings: Endings
) -> list[LogitsProcessor]:
    healing = TokenHealing(tokenizer, prompt)
    if not counter:
        return [healing]
    return [healing, Blend(counter, tokenizer, endings, healing)]


class TextGenerator(Protocol):
    """What scoring needs of a model. The engine is one, and so is a hosted sampler."""

    tokenizer: Tokenizer
    context: int
    reading: Reading

    @property
    def batch_size(self) -> int:
        """The number of requests that are best given at once."""

    def generate_batch(self, requests: Sequence[Request]) -> list[Generation]: ...

    def nll(self, prompt: Prompt, text: str) -> float:
        """Return the negative log-likelihood, in nats, that the answer starts with `text`."""
