"""The n-gram drafter: what followed these same tokens in the prompt, in the suffix, or elsewhere in the repository."""

from collections.abc import Iterator, Sequence

import numpy as np

from repotune.core.engine.drafting import LONGEST_DRAFT, DraftRequest, DraftToken
from repotune.core.prompt.context.part import Part, thinned
from repotune.core.prompt.context.segment import GAP

_MAX_MATCH_TOKENS = 8
_MAX_PLACES = 128  # looked at for each length of match
_VOTES_PER_MATCHED_TOKEN = 3.0  # each one multiplies an occurrence's votes by this
_NEARBY_VOTES = 4.0  # a match in the prompt counts this many times one in the repository
_MAX_GRADED_LENGTH = 12


class LookupDrafter:
    """Each earlier occurrence votes for what followed it, and a longer match has far more votes."""

    longest = LONGEST_DRAFT

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        draft_tokens = []
        chance = 1.0
        for drafted in self.draft_tokens(request):
            draft_tokens.append(drafted)
            chance *= request.planner.acceptance(drafted)
            if not request.planner.repays(chance):
                break
        return draft_tokens

    def draft_tokens(self, request: DraftRequest) -> Iterator[DraftToken]:
        """Yield the guesses one by one. Each is worked out only when it is asked for."""
        following, match_lengths, is_nearby = _occurrences(request)
        agrees = np.ones(len(following), bool) if request.first is None else np.isin(following[:, 0], request.first)
        for depth in range(request.limit):
            agrees &= following[:, depth] != GAP
            following = following[agrees]
            match_lengths = match_lengths[agrees]
            is_nearby = is_nearby[agrees]
            if len(following) == 0:
                break
            tokens, ballots = np.unique(following[:, depth], return_inverse=True)
            weights = _VOTES_PER_MATCHED_TOKEN**match_lengths * np.where(is_nearby, _NEARBY_VOTES, 1)
            votes = np.bincount(ballots, weights)
            winner = votes.argmax()
            agrees = ballots == winner
            yield _graded(
                int(tokens[winner]),
                match_length=int(match_lengths[agrees].max()) + depth,
                vote_share=float(votes.max() / votes.sum()),
                is_nearby=bool(is_nearby[agrees].any()),
                is_typed=depth == 0 and request.first is not None,
            )


def _graded(token: int, match_length: int, vote_share: float, is_nearby: bool, is_typed: bool) -> DraftToken:
    """Return a guess with a coarse kind, by which its acceptance is counted, and a prior for that acceptance."""
    length = min(match_length, _MAX_GRADED_LENGTH)
    length_grade = length if length < 5 else length // 4 + 4
    share_grade = int(vote_share * 3.3)
    typed_bonus = 0.2 if is_typed else 0.0
    prior = vote_share**0.5 * min(0.9, 0.25 + 0.1 * length + typed_bonus)
    return DraftToken(token, (length_grade, share_grade, is_nearby, is_typed), prior)


def _occurrences(request: DraftRequest) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return for each earlier occurrence: the tokens after it, its match's length, and whether it is in the prompt."""
    recent = request.ids[-_MAX_MATCH_TOKENS:]
    nearby = np.array([GAP, *request.suffix, GAP, *request.ids, GAP])
    places = np.flatnonzero(nearby[:-2] == recent[-1])[-2 * _MAX_PLACES :]
    if request.first is not None:  # the typed letters may point to a word that no match leads to
        places = np.union1d(places, np.flatnonzero(np.isin(nearby[1:], request.first))[-_MAX_PLACES:])
    found = [_read(nearby, places, recent, request.limit)]
    if request.index:
        for part in request.index.apart_from(request.path):
            found.append(_read(part.segment.tokens, _places_in(part, recent), recent, request.limit))
    following = np.concatenate([tokens for tokens, _ in found])
    match_lengths = np.concatenate([lengths for _, lengths in found])
    return following, match_lengths, np.arange(len(following)) < len(places)


def _read(tokens: np.ndarray, places: np.ndarray, recent: Sequence[int], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return for each place: the `count` tokens after it, and how many tokens up to it equal the end of `recent`."""
    following = tokens.take(places[:, None] + np.arange(1, count + 1), mode="clip")  # [places, count]
    preceding = tokens.take(places[:, None] - np.arange(len(recent)), mode="clip")  # [places, recent], backwards
    return following, np.logical_and.accumulate(preceding == recent[::-1], 1).sum(1)


def _places_in(part: Part, recent: Sequence[int]) -> np.ndarray:
    """Return some places where the last one, two or three of `recent` end, and some with the longest match."""
    found = part.matches(recent)
    return np.unique(part.places(thinned(ranks, _MAX_PLACES) for ranks in (*found[:3], *found[-1:])))
