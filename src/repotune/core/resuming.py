"""The one check before stored work is resumed: was it made from the same inputs, with the same settings?"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from repotune.errors import StorageError


@dataclass(frozen=True)
class Origin:
    """What a piece of work is made from."""

    inputs: Mapping[str, str]
    """Fingerprints, by what the user calls each input, such as `the corpus`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The settings that a resumed run must not change."""


def check_resumable(folder: Path, work: str, stored: Origin, asked: Origin, fix_hint: str) -> None:
    """Raise an error that lists what has changed. `work` names what the folder holds, such as `a run`."""
    changes = [f"{name} has changed" for name, known in asked.inputs.items() if stored.inputs.get(name) != known]
    changes += _changed_settings(stored.settings, asked.settings)
    if changes:
        raise StorageError(f"{folder} holds {work} that cannot be resumed: {'; '.join(changes)}. {fix_hint}")


def _changed_settings(old: Mapping[str, Any], new: Mapping[str, Any], within: str = "") -> list[str]:
    clauses = []
    for key in {**old, **new}:
        before = old.get(key)
        after = new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            clauses += _changed_settings(before, after, f"{within}{key}.")
        elif before != after:
            clauses.append(f"`{within}{key}` was {before} and is now {after}")
    return clauses
