"""The n-gram drafter: what followed these same tokens in the prompt, in the suffix, or elsewhere in the repository."""

from collections.abc import Iterator, Sequence

import numpy as np

from repotune.core.engine.drafting import LONGEST_DRAFT, DraftRequest, DraftToken
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.part import Part, thinned
from repotune.core.prompt.context.segment import GAP

_LONGEST_MATCH = 8
_PLACES = 128  # looked at for each length of match
_NEARBY_VOTES = 4.0  # a match in the prompt counts this many times one in the repository


class LookupDrafter:
    """Each earlier occurrence votes for what followed it, and a longer match has far more votes."""

    longest, reads_states = LONGEST_DRAFT, False

    def __init__(self, index: RepoIndex | None = None) -> None:
        self.index = index

    def draft(self, request: DraftRequest) -> list[DraftToken]:
        draft_tokens, chance = [], 1.0
        for drafted in self.draft_tokens(request):
            draft_tokens.append(drafted)
            if not request.planner.repays(chance := chance * request.planner.acceptance(drafted)):
                break
        return draft_tokens

    def draft_tokens(self, request: DraftRequest) -> Iterator[DraftToken]:
        """Each is worked out only when it is asked for."""
        recent = request.ids[-_LONGEST_MATCH:]
        nearby = np.array([GAP, *request.suffix, GAP, *request.ids, GAP])
        places = np.flatnonzero(nearby[:-2] == recent[-1])[-2 * _PLACES :]
        if request.first is not None:  # the typed letters may point to a word that no match leads to
            places = np.union1d(places, np.flatnonzero(np.isin(nearby[1:], request.first))[-_PLACES:])
        following, matched = _read(nearby, places, recent, request.limit)
        close = np.ones(len(matched), bool)
        for part in self.index.apart_from(request.path) if self.index else ():
            more, more_matched = _read(part.segment.tokens, _places_in(part, recent), recent, request.limit)
            following, matched = np.concatenate([following, more]), np.concatenate([matched, more_matched])
            close = np.concatenate([close, np.zeros(len(more), bool)])

        agree = np.ones(len(matched), bool) if request.first is None else np.isin(following[:, 0], request.first)
        for step in range(request.limit):
            agree &= following[:, step] != GAP
            following, matched, close = following[agree], matched[agree], close[agree]
            if not len(matched):
                break
            tokens, ballot = np.unique(following[:, step], return_inverse=True)
            votes = np.bincount(ballot, 3.0**matched * np.where(close, _NEARBY_VOTES, 1))
            agree = ballot == votes.argmax()
            length, share = min(int(matched[agree].max()) + step, 12), float(votes.max() / votes.sum())
            typed = step == 0 and request.first is not None
            kind = (length if length < 5 else length // 4 + 4, int(share * 3.3), bool(close[agree].any()), typed)
            prior = share**0.5 * min(0.9, 0.25 + 0.1 * length + 0.2 * typed)
            yield DraftToken(int(tokens[votes.argmax()]), kind, prior)


def _read(tokens: np.ndarray, places: np.ndarray, recent: Sequence[int], count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each place: the `count` tokens after it, and how many of those up to it equal the end of `recent`."""
    following = tokens.take(places[:, None] + np.arange(1, count + 1), mode="clip")
    preceding = tokens.take(places[:, None] - np.arange(len(recent)), mode="clip")
    return following, np.logical_and.accumulate(preceding == recent[::-1], 1).sum(1)


def _places_in(part: Part, recent: Sequence[int]) -> np.ndarray:
    """Some of those where the last one, two or three of `recent` end, and of those with the longest match."""
    found = part.matches(recent)
    return np.unique(part.places(thinned(ranks, _PLACES) for ranks in (*found[:3], *found[-1:])))
