"""One answer as it is being written: its tokens, its text, and why it ended."""

import codecs
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from repotune.core.config.sections import GREEDY, Sampling
from repotune.core.engine.blend import Blend
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.endings import Endings
from repotune.core.engine.offered import Offer, OfferedNames
from repotune.core.engine.processors import LogitsProcessor, TokenHealing, process
from repotune.core.engine.sampler import Sampler, log_softmax, log_sum_exp, log_total
from repotune.core.engine.states import StateTrace
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.reading import Reading
from repotune.core.prompt.tokenizer import Tokenizer

Reason = Literal["stop", "length", "cancelled"]

_MAX_CHOICES = 4
_LOG_MIN_RIVAL_CHANCE = math.log(0.01)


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
    offer: Offer | None = None


@dataclass(frozen=True)
class NextToken:
    """A token that could come next."""

    token: int
    log_chance: float
    log_surplus: float = 0.0
    """How much likelier its text is, with all its spellings."""
    ends_line: bool = False
    log_odds_of_closing: float = -math.inf
    """How likely its text is with a line break in the same token, which counts if the line ends next."""
    log_indent_share: float = 0.0
    """The share of this line end among all, which differ in the blank lines and the indent that follow."""

    @property
    def chance(self) -> float:
        return math.exp(self.log_chance + self.log_surplus)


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


@dataclass(eq=False)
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
    trace: StateTrace | None = None
    """This is given the model's state for each token, if a draft head or its training data needs them."""

    def __post_init__(self) -> None:
        self.ids = list(self.request.prompt.ids)
        self.usage.prompt_tokens = len(self.ids)
        self._healing = TokenHealing(self.tokenizer, self.request.prompt)
        self._processors = processors_for(self.request.prompt, self.request.counter, self.tokenizer, self.endings)
        offer = self.request.offer
        self._offered = OfferedNames(offer, self.tokenizer, self.request.prompt) if offer else None
        self._sampler = Sampler(self.request.sampling)
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._previous = NextToken(0, 0.0)
        self._log_totals: list[tuple[int, float]] = []  # each token's offset, and its text's log-probability
        self._log_total = 0.0

    @property
    def allowed(self) -> list[int] | None:
        """The tokens that may come next, while healing constrains them."""
        return self._healing.allowed(self.ids)

    @property
    def constraints(self) -> Hashable:
        """All that the next token's choices depend on, beside the ids and the counts."""
        offer = self.request.offer if self._offered and self._offered.applies(self.ids) else None
        return self._healing.pending(self.ids), offer

    @property
    def last_token(self) -> int:
        return self._previous.token

    @property
    def ended_itself(self) -> bool:
        """True if the model wrote an end token."""
        return self.end_token is not None

    def fork(self) -> "Generation":
        """Return a copy that can go another way. Both count their work in one `usage`."""
        other = copy(self)
        other.ids = list(self.ids)
        other.tokens = list(self.tokens)
        other._log_totals = list(self._log_totals)
        other._utf8 = copy(self._utf8)
        other.forget_states()
        return other

    def forget_states(self) -> None:
        """Start the trace again, since it must hold the states of the latest tokens without a gap."""
        self.trace = self.trace and StateTrace()

    def sample(self, logits: np.ndarray) -> int:
        """Choose the next token and append it. Its probability is taken before the sampler's penalties."""
        processed = self._processed(logits)
        logs = log_softmax(processed)
        token = self._likeliest(logs) if self.request.sampling == GREEDY else self._sampler.choose(processed, self.ids)
        self.take(self._choice(token, logs, logits))
        return token

    def choices(self, logits: np.ndarray) -> tuple[NextToken, ...]:
        """Return the greedy choice, and then the likeliest that write this line in other ways."""
        logs = log_softmax(self._processed(logits))
        first = self._likeliest(logs)
        likely = np.flatnonzero(logs > _LOG_MIN_RIVAL_CHANCE)
        is_healing = self.allowed is not None
        by_text: dict[tuple[bytes, bytes], int] = {}
        for token in [first, *likely[np.argsort(-logs[likely], kind="stable")].tolist()]:
            piece = self.tokenizer.to_bytes([token])
            on_line, line_break, _ = (b"", b"\n", b"") if token in self.endings.line else piece.partition(b"\n")
            by_text.setdefault((piece, b"") if is_healing else (on_line, line_break), token)
        return tuple(self._choice(token, logs, logits) for token in list(by_text.values())[:_MAX_CHOICES])

    def take(self, choice: NextToken) -> None:
        log_chance = choice.log_chance
        if choice.ends_line:
            log_chance = float(np.logaddexp(log_chance, self._previous.log_odds_of_closing))
        log_chance += self._previous.log_indent_share
        self._previous = choice
        self.append(choice.token, log_chance, choice.log_surplus)

    def _processed(self, logits: np.ndarray) -> np.ndarray:
        processed = process(self._processors, logits[: self.tokenizer.size], self.ids)
        return self._offered(processed, self.ids) if self._offered else processed

    def _likeliest(self, logs: np.ndarray) -> int:
        """The blend votes on texts, not on spellings."""
        return self.endings.likeliest(logs) if self.request.counter else int(logs.argmax())

    def _choice(self, token: int, logs: np.ndarray, logits: np.ndarray) -> NextToken:
        """`logits` are the model's own, since the blend gives all of a line end's probability to one spelling."""
        endings = self.endings
        log_surplus = endings.log_surplus(logs, token)
        if token in endings.line and self.allowed is None:
            log_share = float(logits[token]) - log_sum_exp(logits[endings.line_array])
            return NextToken(
                token, endings.line_end_log_probability(logs), log_surplus, True, log_indent_share=log_share
            )
        log_chance = log_total(logs, endings.equivalent_tokens(token))
        return NextToken(token, log_chance, log_surplus, log_odds_of_closing=endings.log_odds_of_closing(logs, token))

    def append(self, token: int, log_chance: float, log_surplus: float = 0.0) -> None:
        self._log_total += log_chance
        self._log_totals.append((len(self.text), self._log_total + log_surplus))
        self.usage.written_tokens = len(self._log_totals)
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
