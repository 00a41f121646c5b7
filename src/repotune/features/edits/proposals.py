"""What the rules propose to a model that has not learned edits: the replays, and what follows from a change."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from repotune.core.corpus.diffs import lines_of
from repotune.features.edits.changes import Change
from repotune.features.edits.parameters import with_new_arguments
from repotune.features.edits.replays import (
    MAX_REPLAYED_CHANGES,
    Derivation,
    best_similarity,
    features_of,
    is_an_edit,
    moved_words,
    newest_first,
    versions_of,
)
from repotune.features.edits.siblings import with_new_members
from repotune.features.edits.weights import CREDITS, RULE_WEIGHTS

FURTHER_RULES: dict[str, Callable[[Change, str], Iterator[str]]] = {
    "sibling": with_new_members,
    "argument": with_new_arguments,
}

_MAX_CHANGE_CHARACTERS = 3000
_MIN_OVERLAP = 0.6  # of the words that two changes move, for one to support the other


@dataclass(frozen=True)
class Proposal:
    text: str
    kinds: frozenset[str]
    """The kinds of rule that lead to this text."""
    features: Mapping[str, float]

    @property
    def log_odds(self) -> float:
        """The logarithm of this proposal's odds against none being right."""
        return weighted(self.features, RULE_WEIGHTS)

    @property
    def credit(self) -> float:
        return weighted(self.features, CREDITS)


def proposals(history: Sequence[Change], region: str) -> list[Proposal]:
    """Return other versions of the region, the likeliest first."""
    replayed = newest_first(history)
    versions = versions_of(replayed, region)
    recent = recent_changes(history)
    for age, change in enumerate(recent):
        for kind, rule in FURTHER_RULES.items():
            for text in rule(change, region):
                if is_an_edit(region, text):
                    versions.setdefault(text, []).append(Derivation(age, kind, change))

    found = []
    for text, derivations in versions.items():
        kinds = frozenset(derivation.kind for derivation in derivations)
        features = features_of(region, text, derivations, replayed) | _further_features(region, text, recent)
        features |= {kind: float(kind in kinds) for kind in (*FURTHER_RULES, "whole", "rename")}
        features["sources"] = math.log(len({derivation.change for derivation in derivations}))
        features["rivals"] = math.log(len(versions))
        found.append(Proposal(text, kinds, features))
    return sorted(found, key=lambda proposal: -proposal.log_odds - proposal.credit)


def recent_changes(history: Sequence[Change]) -> list[Change]:
    """Return the changes that proposals go by, the newest first."""
    recent = reversed(history[-MAX_REPLAYED_CHANGES:])
    return [change for change in recent if len(change.old + change.new) <= _MAX_CHANGE_CHARACTERS]


def overlap(change: Change, other: Change) -> float:
    """Return the share of the words that either change removes or adds which both do."""
    words = moved_words(change)
    other_words = moved_words(other)
    return len(words & other_words) / max(1, len(words | other_words))


def weighted(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return sum(weight * features[name] for name, weight in weights.items())


def chances(log_odds: Sequence[float]) -> list[float]:
    """Return each rival's probability, from its odds against none being right."""
    highest = max([0.0, *log_odds])
    odds = [math.exp(value - highest) for value in log_odds]
    total = math.exp(-highest) + sum(odds)
    return [value / total for value in odds]


def _further_features(region: str, text: str, recent: Sequence[Change]) -> dict[str, float]:
    made = Change(region, text)
    moved = moved_words(made)
    moved_before = {word for change in recent for word in moved_words(change)}
    lost = [word[1:] for word in moved if word.startswith("-") and word[1:].isidentifier()]
    gained = [word[1:] for word in moved if word.startswith("+") and word[1:].isidentifier()]
    old_lines = lines_of(region)
    new_lines = lines_of(text)
    dropped = {line.strip() for line in set(old_lines) - set(new_lines)}
    repeated = [line for line in new_lines if new_lines.count(line) > max(1, old_lines.count(line))]
    return {
        "support": math.log(1 + sum(overlap(made, change) >= _MIN_OVERLAP for change in recent)),
        "share_explained": len(moved & moved_before) / max(1, len(moved)),
        "rewrites_new_line": float(any(dropped & _written_lines(change) for change in recent)),
        "only_adds": float(not dropped),
        "only_drops": float(set(new_lines) <= set(old_lines)),
        "repeats_a_line": float(any(re.search(r"\w", line) for line in repeated)),
        "names_alike": max((best_similarity(name, gained) for name in lost if gained), default=0.0),
    }


def _written_lines(change: Change) -> set[str]:
    written = set(lines_of(change.new)) - set(lines_of(change.old))
    return {line.strip() for line in written if re.search(r"\w", line)}
