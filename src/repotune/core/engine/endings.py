"""The tokens that end an answer or a line, and the probability that a line ends."""

import math
from dataclasses import dataclass

import numpy as np

from repotune.core.engine.sampler import log_total
from repotune.core.prompt.families import stop_ids
from repotune.core.prompt.tokenizer import Tokenizer

_LOG_MAJORITY = math.log(0.5)


@dataclass(frozen=True)
class TokenChoice:
    """A token, with the log-probabilities [vocabulary] that it was chosen from."""

    token: int
    logs: np.ndarray


class Endings:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self.answer = stop_ids(tokenizer)
        self.line = self.answer | set(tokenizer.starting_with(b"\n"))
        self.line_array = np.array(sorted(self.line), int)
        self._spellings = _spellings_by_stem(tokenizer)
        self._respelled = np.array([token for spellings in self._spellings.values() for token in spellings], int)
        self.stems = np.arange(tokenizer.size)
        """For each token, the one that stands for all with the same text on this line, as `)` does for `)\\n`."""
        for stem, spellings in self._spellings.items():
            self.stems[spellings] = stem
        self._group_stems, self._groups = np.unique(self.stems[self._respelled], return_inverse=True)

    def spellings(self, token: int) -> np.ndarray:
        """Return the tokens that write the same text on this line as `token`, with a break after it or without."""
        return self._spellings.get(int(self.stems[token]), np.array([token]))

    def pooled(self, logs: np.ndarray) -> np.ndarray:
        """Return log-probabilities in which each stem has the probability of all its spellings."""
        if not self._spellings:
            return logs
        totals = np.bincount(self._groups, np.exp(logs[self._respelled].astype(float)))
        pooled = logs.copy()
        pooled[self._respelled] = -np.inf
        with np.errstate(divide="ignore"):
            pooled[self._group_stems] = np.log(totals)
        return pooled

    def log_shares(self, logs: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        """Return the logarithm of each token's share in the probability of its text."""
        shares = np.zeros_like(logs)
        totals = pooled[self.stems[self._respelled]]
        shares[self._respelled] = logs[self._respelled] - np.where(np.isfinite(totals), totals, 0)
        return shares

    def likeliest(self, logs: np.ndarray) -> int:
        """Return the likeliest spelling of the likeliest text."""
        token = int(logs.argmax())
        if logs[token] > _LOG_MAJORITY:
            return token
        spellings = self.spellings(int(self.pooled(logs).argmax()))
        return int(spellings[logs[spellings].argmax()])

    def log_surplus(self, logs: np.ndarray, token: int) -> float:
        """Return how much likelier the text of `token` is than that text with the break, or the lack of one, it has.

        The surplus counts for the line up to there, but not for what is written after it.
        """
        if int(self.stems[token]) not in self._spellings:
            return 0.0
        return log_total(logs, self.spellings(token)) - log_total(logs, self.equivalent_tokens(token))

    def closing(self, token: int) -> np.ndarray:
        """Return the tokens that write the text of `token` up to any line break, and then a break, as `):\\n` does."""
        text = self._tokenizer.to_bytes([token]).partition(b"\n")[0]
        return np.array(self._tokenizer.starting_with(text + b"\n") if text else [], int)

    def equivalent_tokens(self, token: int) -> np.ndarray:
        """Return the tokens that finish this line as `token` does, or else that token alone."""
        closing = self.closing(token)
        return closing if token in closing else np.array([token])

    def log_odds_of_closing(self, logs: np.ndarray, token: int) -> float:
        """Return how likely the text of `token` is with a line break in the same token, against `token` itself."""
        closing = self.closing(token)
        if len(closing) == 0 or token in closing:
            return -math.inf
        return log_total(logs, closing) - log_total(logs, token)

    def line_end_log_probability(self, logs: np.ndarray | None, previous: TokenChoice | None = None) -> float:
        """Return the log-probability that the line ends here, however the end is spelled.

        The ways to end a line split their probability, though they all agree about this line. The next token, whose
        log-probabilities are `logs`, may be any line end. Or the `previous` token could have held the break too, which
        counts relative to that token's own probability. If `logs` is None, the next token is taken to be right.
        """
        by_next_token = 0.0 if logs is None else log_total(logs, self.line_array)
        if previous is None:
            return by_next_token
        return float(np.logaddexp(by_next_token, self.log_odds_of_closing(previous.logs, previous.token)))


def _spellings_by_stem(tokenizer: Tokenizer) -> dict[int, np.ndarray]:
    """Group the tokens that join text to a line break, as Qwen's do, with the token for that text alone."""
    by_text: dict[bytes, list[int]] = {}
    for token in np.flatnonzero(tokenizer.holds_line_break).tolist():
        text = tokenizer.to_bytes([token]).partition(b"\n")[0]
        if text.strip():
            by_text.setdefault(text, list(tokenizer.exactly(text))).append(token)
    return {tokens[0]: np.array(tokens) for tokens in by_text.values()}
