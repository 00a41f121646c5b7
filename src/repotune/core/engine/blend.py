"""The blend: the repository's n-gram counts have a vote on each next token, beside the model.

A few candidates are described by the model's opinion of them and by their counts. A very small network turns that
into a correction of each one's logit. `benchmarks/blend.py` trains the network, and `blend.npz` holds it.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from repotune.core.engine.endings import Endings
from repotune.core.engine.processors import TokenHealing
from repotune.core.prompt.context.counts import ORDERS, ROWS, SOURCES, NgramCounter
from repotune.core.prompt.tokenizer import Tokenizer

_MODEL_CANDIDATES, _COUNTED_CANDIDATES = 6, 4
_LEAST_LOG = -20.0
_SURE = 0.95  # the counts all but never overturn a likelier token, and two tokens in three are, so they are not asked
_NAME_PIECE = re.compile(rb"\w+")
# How much a row's favourite token deserves to be a candidate: more for a longer match.
_NOMINATION = np.tile(np.sqrt([*ORDERS, 3]), len(SOURCES))


@dataclass(frozen=True)
class Candidates:
    """The last is all other tokens together, and has no entry in `tokens`."""

    tokens: np.ndarray
    logs: np.ndarray
    """The model's log-probabilities."""
    features: np.ndarray  # [candidates, features]
    line_end: int | None
    """The token that stands for all ways to end the line, where those are one choice."""


class Blend:
    """A `LogitsProcessor` for one request. It must follow healing, which narrows the counts too."""

    def __init__(self, counter: NgramCounter, tokenizer: Tokenizer, endings: Endings, healing: TokenHealing) -> None:
        self._counter, self._tokenizer, self._endings, self._healing = counter, tokenizer, endings, healing

    def __call__(self, logits: np.ndarray, ids: Sequence[int]) -> np.ndarray:
        logs = logits - _log_sum(logits)
        if logs.max() > math.log(_SURE):
            return logits
        candidates = self.candidates(logs, ids)
        corrected = candidates.logs + correction(candidates.features, _network())
        blended = logs + np.float32(corrected[-1] - candidates.logs[-1])
        if candidates.line_end is not None:
            blended[self._endings.line_array] = -np.inf
        blended[candidates.tokens] = corrected[:-1]
        return blended

    def candidates(self, logs: np.ndarray, ids: Sequence[int]) -> Candidates:
        """`logs` are the model's log-probabilities."""
        healing = self._healing.allowed(ids) is not None
        name_tokens = self._name_tokens(ids)
        followers = self._counter.followers(ids, name_tokens)
        logs, line_end = logs.copy(), None
        possible = np.isfinite(logs[followers.tokens])
        rows, following, weights = followers.rows[possible], followers.tokens[possible], followers.weights[possible]
        if not healing:  # a healed line break is behind the cursor, and its spellings differ in the next line's indent
            ends = self._endings.line_array
            line_end, together = int(ends[logs[ends].argmax()]), _log_sum(logs[ends])
            logs[ends] = -np.inf
            logs[line_end] = together
            following = np.where(self._endings.ends_line[following], line_end, following)

        tokens, counts = _nominate(logs, rows, following, weights)
        totals = counts.sum(axis=0)
        chances = np.exp(logs[tokens].astype(float))
        chances = np.append(chances, max(1 - chances.sum(), 1e-6))
        own_logs = np.log(np.maximum(chances, 1e-30))
        in_name = [_NAME_PIECE.match(self._tokenizer.to_bytes([token])) is not None for token in tokens.tolist()]
        features = {  # the network knows them by their order, so any change here needs it trained again
            "log-probability": np.maximum(own_logs, _LEAST_LOG) / 4,
            "probability": chances,
            "is all other tokens": np.arange(len(chances)) == len(tokens),
            "ends the line": np.append(tokens == line_end, False),
            "goes on with a name": np.append(in_name, False),
            "the place": np.tile([chances.max(), healing, min(name_tokens, 4) / 4], (len(chances), 1)),
            "share of each row": counts / (totals + 0.5),
            "count in each row": np.log1p(counts) / 3,
            "total of each row": np.tile(np.log1p(totals) / 4, (len(chances), 1)),
        }
        return Candidates(tokens, own_logs, np.column_stack([*features.values()]).astype(np.float32), line_end)

    def _name_tokens(self, ids: Sequence[int]) -> int:
        """How many of the last tokens hold the name that they end in. 0 if they end in none."""
        count = 0
        for token in ids[: -ORDERS[-1] - 1 : -1]:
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


def _nominate(
    logs: np.ndarray, rows: np.ndarray, following: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The favourites of the model and of the counts, and each one's counts by row. The last counts all other tokens."""
    totals = np.bincount(rows, weights, ROWS)
    counted, ballots = np.unique(following, return_inverse=True)
    support = np.bincount(ballots, weights / (totals[rows] + 1) * _NOMINATION[rows])
    tokens = np.union1d(_likeliest(logs), counted[np.argsort(-support, kind="stable")[:_COUNTED_CANDIDATES]])
    columns = tokens.searchsorted(following)
    columns[tokens.take(columns, mode="clip") != following] = len(tokens)
    return tokens, np.bincount(columns * ROWS + rows, weights, (len(tokens) + 1) * ROWS).reshape(-1, ROWS)


def _likeliest(logs: np.ndarray) -> np.ndarray:
    near = np.flatnonzero(logs > logs.max() - 8)  # far fewer to sort
    return near[np.argsort(-logs[near], kind="stable")[:_MODEL_CANDIDATES]]


def _log_sum(logits: np.ndarray) -> float:
    top = float(logits.max())
    return top + math.log(np.exp(logits - top).sum()) if math.isfinite(top) else top
