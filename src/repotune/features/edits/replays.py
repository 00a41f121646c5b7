"""The recent edits, made again in a region by rule, and ranked."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from rapidfuzz.distance import Indel

from repotune.features.edits.changes import WORDS, Change, changes_between
from repotune.features.edits.rules import rules_of

_CHANGES, _LONGEST = 24, 600  # how many are replayed, and their most characters
_LAST_FEW = 6

# A softmax over the replays and "none of them". benchmarks/replay_ranking.py fits it.
WEIGHTS = {
    "bias": -4.2,
    "votes": 0.7,
    "age": -0.6,
    "template": 0.5,
    "analogy": 1.2,
    "together": 1.1,
    "old_alike": 0.7,
    "new_alike": 0.4,
    "hunks": -1.2,
    "unbalances": -0.9,
    "same_words": 1.0,
    "retires_names": 0.8,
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
        origins.setdefault(together, []).append(_Derivation(len(recent), "together", recent[0]))
    unspaced = "".join(region.split())
    return {text: own for text, own in origins.items() if "".join(text.split()) != unspaced and text.endswith("\n")}


def _features(region: str, text: str, origins: Sequence[_Derivation], recent: Sequence[Change]) -> dict[str, float]:
    made, ages, kinds = changes_between(region, text), {own.age for own in origins}, {own.kind for own in origins}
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
        "votes": math.log(len(ages)),
        "age": math.log(1 + min(ages)),
        **{kind: float(kind in kinds) for kind in ("template", "analogy", "together")},
        "old_alike": likeness("old"),
        "new_alike": likeness("new"),
        "hunks": math.log(len(made)),
        "unbalances": float(_open_brackets(text) != _open_brackets(region)),
        "same_words": max(len(moved & words) / max(1, len(moved | words)) for words in map(_moved_words, models)),
        "retires_names": min(2, len(retired & _lost_names(Change(region, text)))),
    }


def _moved_words(change: Change) -> set[str]:
    """As `-word` and `+word`."""
    old, new = (Counter(word for word in WORDS.findall(side) if word.strip()) for side in (change.old, change.new))
    return {f"-{word}" for word in old - new} | {f"+{word}" for word in new - old}


def _lost_names(change: Change) -> set[str]:
    return {word for word in set(WORDS.findall(change.old)) - set(WORDS.findall(change.new)) if word.isidentifier()}


def _open_brackets(text: str) -> list[int]:
    return [text.count(opening) - text.count(closing) for opening, closing in ("()", "[]", "{}")]
