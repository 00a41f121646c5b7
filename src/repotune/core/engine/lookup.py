"""The n-gram drafter: what followed these same tokens in the prompt, in the suffix, or elsewhere in the repository."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from repotune.core import storage
from repotune.core.corpus.document import Document
from repotune.core.engine.drafting import LONGEST_DRAFT, DraftRequest, DraftToken
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import StorageError

_FORMAT_VERSION = 1
_BITS = 21  # a token's share of a key; three fit in an int64
_LONGEST_MATCH = 8
_PLACES = 128  # looked at for each length of match
_GAP = -1  # between files; it matches nothing
_NEARBY_VOTES = 4.0  # a match in the prompt counts this many times one in the repository


@dataclass(frozen=True)
class LookupIndex:
    """Every position of the repository, sorted by the three tokens that end there, the last of them first."""

    tokens: np.ndarray
    places: np.ndarray
    keys: np.ndarray
    starts: np.ndarray  # of each file in `tokens`
    paths: np.ndarray
    groups: np.ndarray

    @classmethod
    def build(cls, documents: Sequence[Document], encoded: Sequence[Sequence[int]]) -> "LookupIndex":
        pieces = [np.array([_GAP, _GAP, *ids], np.int32) for ids in encoded]
        tokens = np.concatenate([*pieces, np.full(3, _GAP, np.int32)])
        wide = tokens.astype(np.int64) + 1
        keys = (wide << 2 * _BITS) | (np.roll(wide, 1) << _BITS) | np.roll(wide, 2)
        places = np.argsort(keys, kind="stable").astype(np.int32)
        starts = np.cumsum([0, *map(len, pieces)])[:-1]
        paths = np.array([document.path for document in documents], str)
        groups = np.unique([document.group or document.path for document in documents], return_inverse=True)[1]
        return cls(tokens, places, keys[places], starts, paths, groups)

    @classmethod
    def of(cls, documents: Sequence[Document], tokenizer: Tokenizer) -> "LookupIndex":
        return cls.build(documents, [tokenizer.encode(document.text) for document in documents])

    def save(self, file: Path) -> None:
        with storage.atomic(file) as scratch, scratch.open("wb") as handle:
            np.savez(handle, format_version=_FORMAT_VERSION, **vars(self))

    @classmethod
    def load(cls, file: Path) -> "LookupIndex":
        try:
            with np.load(file) as stored:
                arrays = dict(stored)
            if arrays.pop("format_version") > _FORMAT_VERSION:
                raise StorageError(f"{file} was written by a newer repotune. Upgrade repotune.")
            return cls(**arrays)
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise StorageError(f"{file} is damaged ({error}). Run `repotune export` to write it again.") from error

    def find(self, recent: Sequence[int], own_path: str) -> np.ndarray:
        """Places where the last one, two or three of `recent` end, in neither `own_path` nor a file like it."""
        found, key = [], 0
        for depth, token in enumerate(reversed(recent[-3:])):
            shift = (2 - depth) * _BITS
            key |= (token + 1) << shift
            low, high = self.keys.searchsorted([key, key + (1 << shift)])
            found.append(self.places[low : high : -(-(high - low) // _PLACES) or 1])
        places = np.unique(np.concatenate(found))
        own = self.groups[self.paths == own_path]
        return places[self.groups[self.starts.searchsorted(places, "right") - 1] != own[0]] if len(own) else places


class LookupDrafter:
    """Each earlier occurrence votes for what followed it, and a longer match has far more votes."""

    longest, reads_states = LONGEST_DRAFT, False

    def __init__(self, index: LookupIndex | None = None) -> None:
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
        nearby = np.array([_GAP, *request.suffix, _GAP, *request.ids, _GAP])
        places = np.flatnonzero(nearby[:-2] == recent[-1])[-2 * _PLACES :]
        if request.first is not None:  # the typed letters may point to a word that no match leads to
            places = np.union1d(places, np.flatnonzero(np.isin(nearby[1:], request.first))[-_PLACES:])
        following, matched = _read(nearby, places, recent, request.limit)
        close = np.ones(len(matched), bool)
        if (index := self.index) is not None:
            more, more_matched = _read(index.tokens, index.find(recent, request.path), recent, request.limit)
            following, matched = np.concatenate([following, more]), np.concatenate([matched, more_matched])
            close = np.concatenate([close, np.zeros(len(more), bool)])

        agree = np.ones(len(matched), bool) if request.first is None else np.isin(following[:, 0], request.first)
        for step in range(request.limit):
            agree &= following[:, step] != _GAP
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
