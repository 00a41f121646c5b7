"""What came next at the places that are most like the lines above the cursor.

Each of those lines is matched by its tokens and pairs of tokens, the rare ones counting most. A match of the nth line
above votes for the nth line after it, so a run of lines that match in order wins over lines that only share words.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from repotune.core.prompt.context.part import Part
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.segment import Segment
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer

_QUERY_LINES = 6
_QUERY_TOKENS_PER_LINE = 40
_DECAY = 0.55  # a line's votes count this much against those of the line below it
_NEIGHBOUR_SHARE = 0.3  # of a vote goes to the lines on either side, since one may have been added or dropped
_OWN_FILE_BONUS = 1.3
_MAX_TERM_PLACES = 1000  # a commoner term says too little to pay for its votes
_LENGTH_PADDING_TOKENS = 4  # so that a very short line is no perfect match
_SNIPPET_LINES_ABOVE = 2
_MAX_PLACES = 16
_MAX_CANDIDATES_PER_PART = 3 * _MAX_PLACES


@dataclass(frozen=True)
class SimilarPlace:
    """A line that follows something like the lines above the cursor."""

    segment: Segment
    line: int
    score: float

    @property
    def tokens(self) -> np.ndarray:
        """The line's tokens, after the one that ends the line above."""
        return self.segment.line_tokens(self.line, self.line + 1)

    def is_near(self, other: "SimilarPlace") -> bool:
        return other.segment is self.segment and abs(other.line - self.line) <= _SNIPPET_LINES_ABOVE

    def snippet(self, tokenizer: Tokenizer, num_lines: int) -> Snippet:
        """Return a few lines above this place and `num_lines` from it on, up to its file's ends or a masked secret."""
        segment = self.segment
        first = self.line
        while first > max(0, self.line - _SNIPPET_LINES_ABOVE) and segment.is_unbroken(first - 1):
            first -= 1
        stop = segment.unbroken_end(self.line, num_lines)
        return Snippet(segment.path_of(self.line), segment.text_of(tokenizer, first, stop))


class _Votes(NamedTuple):
    lines: np.ndarray
    weights: np.ndarray


def similar_places(reach: Reach) -> list[SimilarPlace]:
    """Return the places, the best first. No two have the same line, nor lie so close that their snippets share it."""
    own_file = [Part(reach.above), Part(reach.below)]
    parts = [*own_file, *reach.others]
    candidates = []
    for part, votes in zip(parts, _collect_votes(reach.above, parts), strict=True):
        bonus = _OWN_FILE_BONUS if part in own_file else 1
        candidates += _best_places(part, votes, bonus)
    candidates.sort(key=lambda place: -place.score)

    by_tokens: dict[tuple[int, ...], SimilarPlace] = {}
    for place in candidates:
        if place.segment.is_unbroken(place.line) and not any(map(place.is_near, by_tokens.values())):
            between_breaks = place.tokens[1:-1].tolist()
            by_tokens.setdefault(tuple(between_breaks), place)
    return list(by_tokens.values())[:_MAX_PLACES]


def _best_places(part: Part, votes: _Votes, bonus: float) -> list[SimilarPlace]:
    lines, line_of_vote = np.unique(votes.lines, return_inverse=True)
    scores = np.bincount(line_of_vote, votes.weights) * bonus
    scores[~part.shows(part.segment.line_starts[lines])] = 0
    best = np.argsort(-scores, kind="stable")[:_MAX_CANDIDATES_PER_PART]
    return [SimilarPlace(part.segment, int(lines[at]), float(scores[at])) for at in best if scores[at] > 0]


def _collect_votes(above: Segment, parts: Sequence[Part]) -> list[_Votes]:
    """Return the votes that the lines above the cursor cast in each part."""
    num_lines = sum(part.num_lines for part in parts)
    cursor_line = len(above.line_starts) - 1
    by_part = [[_Votes(np.zeros(0, int), np.zeros(0, float))] for _ in parts]
    for distance in range(1, min(_QUERY_LINES, cursor_line) + 1):
        line = cursor_line - distance
        query = above.line_tokens(line, line + 1)[1:].tolist()
        terms = _rare_terms(query[:_QUERY_TOKENS_PER_LINE], parts)
        if not terms:
            continue
        rarities = [math.log1p(num_lines / sum(map(len, term))) for term in terms]
        for number, part in enumerate(parts):
            matched = _matched_lines(part, [term[number] for term in terms], rarities)
            by_part[number] += _votes_below(part.segment, matched, distance, len(query))
    return [_joined(votes) for votes in by_part]


def _rare_terms(query: list[int], parts: Sequence[Part]) -> list[list[range]]:
    """Return the matches in each part of each distinct token and pair of tokens that is rare enough."""
    terms = {}
    for end in range(1, len(query) + 1):
        pair = query[max(0, end - 2) : end]
        matches = [part.matches(pair) for part in parts]
        for length in range(1, len(pair) + 1):
            ranks = [found[length - 1] if len(found) >= length else range(0) for found in matches]
            if 0 < sum(map(len, ranks)) < _MAX_TERM_PLACES:
                terms[tuple(pair[-length:])] = ranks
    return list(terms.values())


def _matched_lines(part: Part, terms: list[range], rarities: list[float]) -> _Votes:
    """Return each line once for each term that it has, weighted by that term's rarity."""
    lines = part.segment.line_of(part.places(terms))
    term_numbers = np.repeat(np.arange(len(terms)), [len(ranks) for ranks in terms])
    distinct_pairs = np.unique(lines * len(terms) + term_numbers)
    lines, term_numbers = np.divmod(distinct_pairs, len(terms))
    return _Votes(lines, np.array(rarities)[term_numbers])


def _votes_below(segment: Segment, matched: _Votes, distance: int, num_query_tokens: int) -> list[_Votes]:
    """Return the votes of the matched lines for the lines `distance` below them, and for those lines' neighbours."""
    lengths = segment.line_starts[matched.lines + 1] - segment.line_starts[matched.lines]
    weights = _DECAY**distance * matched.weights / (np.maximum(lengths, num_query_tokens) + _LENGTH_PADDING_TOKENS)
    votes = []
    for offset, share in ((-1, _NEIGHBOUR_SHARE), (0, 1), (1, _NEIGHBOUR_SHARE)):
        lines = matched.lines + distance + offset
        inside = lines < len(segment.line_starts) - 1
        votes.append(_Votes(lines[inside], weights[inside] * share))
    return votes


def _joined(votes: Sequence[_Votes]) -> _Votes:
    lines, weights = zip(*votes, strict=True)
    return _Votes(np.concatenate(lines), np.concatenate(weights))
