"""The blend: the repository's n-gram counts have a vote on each next token, beside the model.

A few candidates are described by the model's opinion of them, by their counts, and by the names that they lead to. A
very small network turns that into a correction of each one's logit. `benchmarks/blend.py` trains the network, and
`blend.npz` holds it.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from repotune.core.engine.endings import Endings
from repotune.core.engine.line_features import LineSoFar, line_features, tokens_to_names
from repotune.core.engine.processors import TokenHealing, constrained
from repotune.core.engine.sampler import log_sum_exp, log_total
from repotune.core.prompt.context.counts import ORDERS, ROWS, SOURCES, NgramCounter
from repotune.core.prompt.tokenizer import Tokenizer

_MODEL_CANDIDATES = 12
_COUNTED_CANDIDATES = 4
_MIN_LOG_FEATURE = -20.0
_CANDIDATE_LOG_RANGE = 9  # below the likeliest token; leaving out the rest leaves far fewer to sort
SURE = 0.98
"""The counts all but never overturn a likelier token, and half of all tokens are, so they are not asked there."""
_NAME_PIECE = re.compile(rb"\w+")
# How much a row's favourite token deserves to be a candidate: more for a longer match.
_NOMINATION = np.tile(np.sqrt([*ORDERS, 3]), len(SOURCES))


@dataclass(frozen=True)
class Candidates:
    """The tokens that the blend chooses among. The last candidate is all other tokens, and is not in `tokens`."""

    tokens: np.ndarray
    logs: np.ndarray
    """The model's log-probabilities."""
    features: np.ndarray  # [candidates, features]
    line_end: int | None
    """The token that stands for all ways to end the line, where those are one choice."""

    def corrected_logs(self) -> np.ndarray:
        corrected: np.ndarray = self.logs + correction(self.features, _network())
        return corrected


class Blend:
    """A `LogitsProcessor` for one request. It must follow healing, which narrows the counts too."""

    def __init__(self, counter: NgramCounter, tokenizer: Tokenizer, endings: Endings, healing: TokenHealing) -> None:
        self._counter = counter
        self._tokenizer = tokenizer
        self._endings = endings
        self._healing = healing

    def __call__(self, logits: np.ndarray, ids: Sequence[int]) -> np.ndarray:
        logs = logits - log_sum_exp(logits)
        if logs.max() > math.log(SURE):
            return logits
        if not self._pools_spellings(ids):
            return self._vote(logs, self.candidates(logs, ids))

        # The first vote is on the text, however it is spelled. Spellings keep their shares of their text.
        pooled = self._endings.pooled(logs)
        blended = self._vote(pooled, self.candidates(logs, ids))
        if pooled is logs:
            return blended
        winner = int(blended.argmax())
        shares = self._endings.log_shares(logs, pooled)
        spellings = self._endings.spellings(winner)
        if len(spellings) > 1 and shares[spellings].max() < math.log(SURE):
            shares[spellings] = self._vote_on_break(constrained(shares, spellings.tolist()), ids, winner)[spellings]
        spelled: np.ndarray = blended[self._endings.stems] + shares
        return spelled

    def candidates(self, logs: np.ndarray, ids: Sequence[int]) -> Candidates:
        """Return the candidates for the token after `ids`, given the model's log-probabilities."""
        line_ends = self._endings.line_array if self._healing.allowed(ids) is None else None
        return self._candidates(logs, ids, line_ends, self._pools_spellings(ids))

    def _pools_spellings(self, ids: Sequence[int]) -> bool:
        # A healed line break is behind the cursor, and its spellings differ in the next line's start.
        return b"\n" not in self._healing.pending(ids)

    def _vote(self, logs: np.ndarray, candidates: Candidates) -> np.ndarray:
        corrected = candidates.corrected_logs()
        blended = logs + np.float32(corrected[-1] - candidates.logs[-1])
        if candidates.line_end in candidates.tokens.tolist():  # if it is no candidate, it is among all other tokens
            blended[self._endings.line_array] = -np.inf
        blended[candidates.tokens] = corrected[:-1]
        return blended

    def _vote_on_break(self, shares: np.ndarray, ids: Sequence[int], stem: int) -> np.ndarray:
        """Return the shares of a text's spellings after a second vote, on whether the line ends with that text."""
        with_break = self._endings.closing(stem)
        candidates = self._candidates(shares, ids, with_break, pools_spellings=False)
        voted = np.full_like(shares, -np.inf)
        voted[candidates.tokens] = candidates.corrected_logs()[:-1]
        return voted - log_sum_exp(voted)

    def _candidates(
        self, logs: np.ndarray, ids: Sequence[int], line_ends: np.ndarray | None, pools_spellings: bool
    ) -> Candidates:
        """`line_ends` are the tokens that end the line, if they are to be one candidate."""
        is_healing = self._healing.allowed(ids) is not None
        num_name_tokens = self._num_name_tokens(ids)
        followers = self._counter.followers(ids, num_name_tokens)
        is_possible = np.isfinite(logs[followers.tokens])
        following = followers.tokens[is_possible]
        if pools_spellings:
            logs = self._endings.pooled(logs)
            following = self._endings.stems[following]
        line_end = None
        if line_ends is not None:
            logs, line_end = _with_one_line_end(logs, line_ends)
            following = np.where(np.isin(following, line_ends, kind="table"), line_end, following)

        line = LineSoFar.of(ids, self._tokenizer)
        to_names = tokens_to_names(line, self._healing.pending(ids), self._counter.names, self._tokenizer)
        tokens, counts = _nominate(
            logs, to_names, followers.rows[is_possible], following, followers.weights[is_possible]
        )
        pieces = [self._tokenizer.to_bytes([token]) for token in tokens.tolist()]
        totals = counts.sum(axis=0)
        chances = np.exp(logs[tokens].astype(float))
        chances = np.append(chances, max(1 - chances.sum(), 1e-6))
        own_logs = np.log(np.maximum(chances, 1e-30))
        in_name = [_NAME_PIECE.match(piece) is not None for piece in pieces]
        features = {  # the network knows them by their order, so any change here needs it trained again
            "log-probability": np.maximum(own_logs, _MIN_LOG_FEATURE) / 4,
            "probability": chances,
            "is all other tokens": np.arange(len(chances)) == len(tokens),
            "ends the line": np.append(tokens == line_end, False),
            "goes on with a name": np.append(in_name, False),
            "the place": np.tile([chances.max(), is_healing, min(num_name_tokens, 4) / 4], (len(chances), 1)),
            "share of each row": counts / (totals + 0.5),
            "count in each row": np.log1p(counts) / 3,
            "total of each row": np.tile(np.log1p(totals) / 4, (len(chances), 1)),
            **line_features(line, pieces, self._counter.names),
        }
        return Candidates(tokens, own_logs, np.column_stack([*features.values()]).astype(np.float32), line_end)

    def _num_name_tokens(self, ids: Sequence[int]) -> int:
        """Return how many of the last tokens hold the name that `ids` end in, which is 0 if they end in none."""
        count = 0
        for token in reversed(ids[-ORDERS[-1] :]):
            piece = self._tokenizer.to_bytes([token])
            if not _NAME_PIECE.fullmatch(piece):
                return count + 1 if _NAME_PIECE.match(piece[-1:]) else count
            count += 1
        return count


def correction(features: np.ndarray, network: Mapping[str, np.ndarray]) -> np.ndarray:
    hidden = np.maximum(features @ network["hidden_weight"] + network["hidden_bias"], 0)
    result: np.ndarray = hidden @ network["output_weight"]
    return result


@cache
def _network() -> dict[str, np.ndarray]:
    with np.load(Path(__file__).with_name("blend.npz")) as stored:
        return dict(stored)


def _with_one_line_end(logs: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, int]:
    """Return log-probabilities in which the likeliest line end stands for all of them, and that token."""
    line_end = int(ends[logs[ends].argmax()])
    merged = logs.copy()
    merged[ends] = -np.inf
    merged[line_end] = log_total(logs, ends)
    return merged, line_end


def _nominate(
    logs: np.ndarray, to_names: list[int], rows: np.ndarray, following: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the favourites of the model, the names and the counts, and their counts: [favourites + 1, rows].

    The last entry of the counts is for all other tokens together.
    """
    totals = np.bincount(rows, weights, ROWS)
    counted, ballots = np.unique(following, return_inverse=True)
    support = np.bincount(ballots, weights / (totals[rows] + 1) * _NOMINATION[rows])
    most_supported = counted[np.argsort(-support, kind="stable")[:_COUNTED_CANDIDATES]]
    named = np.array([token for token in to_names if np.isfinite(logs[token])], int)
    tokens = np.unique(np.concatenate([_likeliest(logs), named, most_supported]))
    entries = tokens.searchsorted(following)
    entries[tokens.take(entries, mode="clip") != following] = len(tokens)
    counts = np.bincount(entries * ROWS + rows, weights, (len(tokens) + 1) * ROWS)
    return tokens, counts.reshape(-1, ROWS)


def _likeliest(logs: np.ndarray) -> np.ndarray:
    near = np.flatnonzero(logs > logs.max() - _CANDIDATE_LOG_RANGE)
    return near[np.argsort(-logs[near], kind="stable")[:_MODEL_CANDIDATES]]
