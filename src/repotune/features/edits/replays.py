"""The recent edits, made again in a region by rule, and ranked."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from rapidfuzz.distance import Indel

from repotune.core.prompt.ownership import private_cache
from repotune.features.edits.changes import WORDS, Change, changes_between
from repotune.features.edits.renames import ROLES, rename, renamed_by
from repotune.features.edits.rules import rules_of

MAX_REPLAYED_CHANGES = 24
_MAX_CHANGE_CHARACTERS = 600
_RETIRING_CHANGES = 6  # a name counts as retired if one of the last so many changes removed it

# The weights of a softmax over the replays and "none of them". benchmarks/replay_ranking.py fits them.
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
        """The logarithm of this replay's odds against no replay being right."""
        return sum(weight * self.features[name] for name, weight in WEIGHTS.items())


@dataclass(frozen=True)
class Derivation:
    age: int
    kind: str
    change: Change


def replays(history: Sequence[Change], region: str) -> list[Replay]:
    """Return other versions of the region, the likeliest first."""
    recent = newest_first(history)
    found = []
    for text, derivations in versions_of(recent, region).items():
        found.append(Replay(text, features_of(region, text, derivations, recent)))
    return sorted(found, key=lambda replay: -replay.odds)


def has_replay(history: Sequence[Change], region: str) -> bool:
    return bool(versions_of(newest_first(history), region))


def newest_first(history: Sequence[Change]) -> list[Change]:
    """Return the changes that are recent and short enough to be replayed."""
    recent = reversed(history[-MAX_REPLAYED_CHANGES:])
    return [change for change in recent if len(change.old + change.new) <= _MAX_CHANGE_CHARACTERS]


def versions_of(recent: Sequence[Change], region: str) -> dict[str, list[Derivation]]:
    """Return each text that a rule makes of the region, with the derivations that lead to it."""
    derivations = defaultdict(list)
    for age, change in enumerate(recent):
        for kind, rules in rules_of(change).items():
            for rule in rules:
                derivations[rule(region)].append(Derivation(age, kind, change))
    if recent:
        for text in _replayed_together(recent, region):
            derivations[text].append(Derivation(len(recent), "together", recent[0]))
    return {text: found for text, found in derivations.items() if is_an_edit(region, text)}


def is_an_edit(region: str, text: str) -> bool:
    """Return whether a text is whole lines, and differs from the region in more than white space."""
    return text != region and text.endswith("\n") and "".join(text.split()) != "".join(region.split())


def _replayed_together(recent: Sequence[Change], region: str) -> list[str]:
    """Return the region with all the changes made in it, and with all their renames made in each role."""
    text = region
    for change in recent:
        [rule] = rules_of(change)["whole"]
        text = rule(text)
    names = {old: new for change in reversed(recent) for old, new in renamed_by(change).items()}
    return [text, *(rename(names, role, region) for role in ROLES)]


def features_of(
    region: str, text: str, derivations: Sequence[Derivation], recent: Sequence[Change]
) -> dict[str, float]:
    made = changes_between(region, text)
    kinds = {derivation.kind for derivation in derivations}
    sources = {derivation.change for derivation in derivations if derivation.kind != "together"} or set(recent)
    moved = moved_words(Change(region, text))
    lost_word_lengths = [len(word) for word in moved if word.startswith("-")]
    retired = {name for change in recent[:_RETIRING_CHANGES] for name in _lost_names(change)}
    return {
        "bias": 1.0,
        "derivations": math.log(len(derivations)),
        "age": math.log(1 + min(derivation.age for derivation in derivations)),
        **{kind: float(kind in kinds) for kind in ("template", "analogy", "uses", "together")},
        "old_alike": fmean(best_similarity(change.old, [source.old for source in sources]) for change in made),
        "new_alike": fmean(best_similarity(change.new, [source.new for source in sources]) for change in made),
        "hunks": math.log(len(made)),
        "words": math.log(1 + len(moved)),
        "longest_lost_word": math.log(max(lost_word_lengths, default=1)),
        "share_repeated": max(len(moved & words) / max(1, len(words)) for words in map(moved_words, sources)),
        "unbalances": float(_open_brackets(text) != _open_brackets(region)),
        "leaves_retired_name": float(not retired.isdisjoint(WORDS.findall(text))),
        "undoes": float(any(change.old.strip() == earlier.new.strip() for change in made for earlier in recent)),
    }


def best_similarity(text: str, others: Sequence[str]) -> float:
    return max(Indel.normalized_similarity(text.strip(), other.strip()) for other in others)


@private_cache(256)
def moved_words(change: Change) -> set[str]:
    """Return the words that the change removes and adds, as `-word` and `+word`."""
    old = _count_words(change.old)
    new = _count_words(change.new)
    return {f"-{word}" for word in old - new} | {f"+{word}" for word in new - old}


def _count_words(text: str) -> Counter[str]:
    return Counter(word for word in WORDS.findall(text) if word.strip())


def _lost_names(change: Change) -> set[str]:
    lost_words = set(WORDS.findall(change.old)) - set(WORDS.findall(change.new))
    return {word for word in lost_words if word.isidentifier()}


def _open_brackets(text: str) -> list[int]:
    return [text.count(opening) - text.count(closing) for opening, closing in ("()", "[]", "{}")]
