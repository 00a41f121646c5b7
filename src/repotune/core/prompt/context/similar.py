"""What came next at the places that are most like the lines above the cursor.

Each of those lines is matched by its tokens and pairs of tokens, the rare ones counting most. A match of the nth line
above votes for the nth line after it, so a run of lines that match in order wins over lines that only share words.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repotune.core.prompt.context.part import Part
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.segment import Segment
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer

_QUERY_LINES, _QUERY_TOKENS = 6, 40  # the second, of each line
_DECAY = 0.55  # of a line's votes, against the line below it
_NEIGHBOUR_SHARE = 0.3  # of a vote goes to the lines on either side, since one may have been added or dropped
_OWN_FILE_BONUS = 1.3
_COMMONEST = 1000  # places of a term; a commoner one says too little to pay for its votes
_LENGTH_PADDING = 4  # tokens; so that a very short line is no perfect match
_LINES_ABOVE, _LINES_ON = 2, 3  # that a snippet shows, the second with the line that it was found for
_MOST_PLACES = 16


@dataclass(frozen=True)
class SimilarPlace:
    """A line that follows something like the lines above the cursor."""

    segment: Segment
    line: int
    score: float

    def snippet(self, tokenizer: Tokenizer) -> Snippet:
        """The lines around it, up to the ends of its file or to a line with a masked secret."""
        segment, first = self.segment, self.line
        while first > max(0, self.line - _LINES_ABOVE) and segment.is_unbroken(first - 1):
            first -= 1
        stop = segment.unbroken_end(self.line, _LINES_ON)
        return Snippet(segment.path_of(self.line), segment.text_of(tokenizer, first, stop))


def similar_places(reach: Reach) -> list[SimilarPlace]:
    """The best first. No two have the same line, nor lie so close that their snippets would share it."""
    own_file = [Part(reach.above), Part(reach.below)]
    parts = [*own_file, *reach.others]
    votes = _votes(reach.above, parts)
    found = []
    for number, (part, (lines, weights)) in enumerate(zip(parts, votes, strict=True)):
        voted, ballots = np.unique(lines, return_inverse=True)
        scores = np.bincount(ballots, weights) * (_OWN_FILE_BONUS if number < len(own_file) else 1)
        scores *= part.shows(part.segment.line_starts[voted])
        best = np.argsort(-scores, kind="stable")[: 3 * _MOST_PLACES]
        found += [SimilarPlace(part.segment, int(voted[at]), float(scores[at])) for at in best if scores[at] > 0]
    places: dict[tuple[int, ...], SimilarPlace] = {}
    for place in sorted(found, key=lambda place: -place.score):
        near = (other for other in places.values() if other.segment is place.segment)
        if place.segment.is_unbroken(place.line) and all(abs(other.line - place.line) > _LINES_ABOVE for other in near):
            _, *between_breaks, _ = place.segment.line_tokens(place.line, place.line + 1).tolist()
            places.setdefault(tuple(between_breaks), place)
    return list(places.values())[:_MOST_PLACES]


def _votes(above: Segment, parts: Sequence[Part]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each part, the lines that are voted for and the weight of each vote."""
    total_lines, cursor_line = sum(part.lines for part in parts), len(above.line_starts) - 1
    lines, weights = ([[np.zeros(0, kind)] for _ in parts] for kind in (int, float))
    for distance in range(1, min(_QUERY_LINES, cursor_line) + 1):
        query = above.line_tokens(cursor_line - distance, cursor_line - distance + 1)[1:].tolist()
        terms = _terms(query[:_QUERY_TOKENS], parts)
        rarities = [math.log1p(total_lines / sum(map(len, ranks))) for ranks in terms]
        for number, part in enumerate(parts if terms else ()):
            segment = part.segment
            matched, rarity = _matched_lines(part, [ranks[number] for ranks in terms], rarities)
            lengths = segment.line_starts[matched + 1] - segment.line_starts[matched]
            weight = _DECAY**distance * rarity / (np.maximum(lengths, len(query)) + _LENGTH_PADDING)
            for offset, share in ((-1, _NEIGHBOUR_SHARE), (0, 1), (1, _NEIGHBOUR_SHARE)):
                inside = matched + distance + offset < len(segment.line_starts) - 1
                lines[number].append(matched[inside] + distance + offset)
                weights[number].append(weight[inside] * share)
    return [(np.concatenate(own), np.concatenate(own_weights)) for own, own_weights in zip(lines, weights, strict=True)]


def _terms(query: list[int], parts: Sequence[Part]) -> list[list[range]]:
    """For each distinct token and pair of tokens that is rare enough, its matches in each part."""
    terms = {}
    for end in range(1, len(query) + 1):
        pair = query[max(0, end - 2) : end]
        matches = [part.matches(pair) for part in parts]
        for length in range(1, len(pair) + 1):
            ranks = [found[length - 1] if len(found) >= length else range(0) for found in matches]
            if 0 < sum(map(len, ranks)) < _COMMONEST:
                terms[tuple(pair[-length:])] = ranks
    return list(terms.values())


def _matched_lines(part: Part, terms: list[range], rarities: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """A line once for each term that it has, with that term's rarity."""
    term_numbers = np.repeat(np.arange(len(terms)), [len(ranks) for ranks in terms])
    pairs = np.unique(part.segment.line_of(part.places(terms)) * len(terms) + term_numbers)
    return pairs // len(terms), np.array(rarities)[pairs % len(terms)]
