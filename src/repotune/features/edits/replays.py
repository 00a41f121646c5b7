"""The recent edits, made again in a region by rule, and ranked."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

from rapidfuzz.distance import Indel

from repotune.features.edits.changes import WORDS, Change, changes_between
from repotune.features.edits.renames import ROLES, rename, renamed_by
from repotune.features.edits.rules import rules_of

_CHANGES, _LONGEST = 24, 600  # how many are replayed, and their most characters
_LAST_FEW = 6

# A softmax over the replays and "none of them". benchmarks/replay_ranking.py fits it.
WEIGHTS = {
    "bias": -5.3,
    "derivations": 0.5,
    "age": -0.6,
    "template": 1.0,
    "analogy": 0.8,
    "uses": 0.8,
    "together": 0.8,
    "old_alike": 1.3,
    "new_alike": 0.9,
    "hunks": -0.8,
    "words": -0.5,
    "longest_lost_word": 0.5,
    "share_repeated": 2.4,
    "unbalances": -0.7,
    "leaves_retired_name": -0.8,
    "undoes": -1.8,
}


@dataclass(frozen=True)
class Replay:
    text: str
    features: dict[str, float]

    @property
    def odds(self) -> float:
        """The logarithm of its odds against no replay being right."""
        return sum(weight * self.features[name] for name, weight in WEIGHTS.items())


@dataclass(frozen=True)
class _Derivation:
    age: int
    kind: str
    change: Change


def replays(history: Sequence[Change], region: str) -> list[Replay]:
    """Other versions of the region, the likeliest first."""
    recent = _recent(history)
    found = (Replay(text, _features(region, text, own, recent)) for text, own in _versions(recent, region).items())
    return sorted(found, key=lambda replay: -replay.odds)


def has_replay(history: Sequence[Change], region: str) -> bool:
    return bool(_versions(_recent(history), region))


def _recent(history: Sequence[Change]) -> list[Change]:
    """The newest first."""
    return [change for change in history[: -_CHANGES - 1 : -1] if len(change.old + change.new) <= _LONGEST]


def _versions(recent: Sequence[Change], region: str) -> dict[str, list[_Derivation]]:
    """Each with the edits that lead to it."""
    origins, together = dict[str, list[_Derivation]](), region
    for age, change in enumerate(recent):
        for kind, rules in rules_of(change).items():
            for rule in rules:
                origins.setdefault(rule(region), []).append(_Derivation(age, kind, change))
        together = rules_of(change)["whole"][0](together)
    if recent:
        names = {old: new for change in reversed(recent) for old, new in renamed_by(change).items()}
        for text in (together, *(rename(names, role, region) for role in ROLES)):
            origins.setdefault(text, []).append(_Derivation(len(recent), "together", recent[0]))
    unspaced = "".join(region.split())
    return {text: own for text, own in origins.items() if "".join(text.split()) != unspaced and text.endswith("\n")}


def _features(region: str, text: str, origins: Sequence[_Derivation], recent: Sequence[Change]) -> dict[str, float]:
    made, kinds = changes_between(region, text), {own.kind for own in origins}
    models = {own.change for own in origins if own.kind != "together"} or set(recent)
    moved = _moved_words(Change(region, text))
    retired = {word for change in recent[:_LAST_FEW] for word in _lost_names(change)}

    def likeness(side: str) -> float:
        return fmean(
            max(
                Indel.normalized_similarity(getattr(own, side).strip(), getattr(model, side).strip())
                for model in models
            )
            for own in made
        )

    return {
        "bias": 1.0,
        "derivations": math.log(len(origins)),
        "age": math.log(1 + min(own.age for own in origins)),
        **{kind: float(kind in kinds) for kind in ("template", "analogy", "uses", "together")},
        "old_alike": likeness("old"),
        "new_alike": likeness("new"),
        "hunks": math.log(len(made)),
        "words": math.log(1 + len(moved)),
        "longest_lost_word": math.log(max((len(word) for word in moved if word[0] == "-"), default=1)),
        "share_repeated": max(len(moved & words) / max(1, len(words)) for words in map(_moved_words, models)),
        "unbalances": float(_open_brackets(text) != _open_brackets(region)),
        "leaves_retired_name": float(not retired.isdisjoint(WORDS.findall(text))),
        "undoes": float(any(own.old.strip() == change.new.strip() for own in made for change in recent)),
    }


@lru_cache(256)
def _moved_words(change: Change) -> set[str]:
    """As `-word` and `+word`."""
    old, new = (Counter(word for word in WORDS.findall(side) if word.strip()) for side in (change.old, change.new))
    return {f"-{word}" for word in old - new} | {f"+{word}" for word in new - old}


def _lost_names(change: Change) -> set[str]:
    return {word for word in set(WORDS.findall(change.old)) - set(WORDS.findall(change.new)) if word.isidentifier()}


def _open_brackets(text: str) -> list[int]:
    return [text.count(opening) - text.count(closing) for opening, closing in ("()", "[]", "{}")]
