"""How a model has done in editors: counts of suggestions shown and accepted. No code and no name is kept."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import platformdirs

from repotune.core.runs.run import Run
from repotune.errors import StorageError

STEPS = 20
"""Confidence is counted in so many steps."""
EARLIER = -1
"""The generation of all that a fresh fit has replaced."""

_ENOUGH_SHOWN = 50  # at one step of confidence
_TOO_FEW_ACCEPTED, _PLENTY_ACCEPTED = 0.1, 0.3
_SCHEMA = """CREATE TABLE IF NOT EXISTS counts_v1 (
    day, language, generation, step, shown, accepted, characters, PRIMARY KEY (day, language, generation, step))"""
_ADD = """INSERT INTO counts_v1 VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    shown = shown + excluded.shown, accepted = accepted + excluded.accepted,
    characters = characters + excluded.characters"""


@dataclass(frozen=True)
class UsageCount:
    day: str
    language: str
    generation: int
    """0 for a model without a run."""
    step: int
    shown: int = 0
    accepted: int = 0
    characters: int = 0
    """Saved: those that were accepted, less the key that did it."""


@dataclass(frozen=True)
class UsageLog:
    """SQLite, since a server and several editor windows may all add to it."""

    file: Path

    @classmethod
    def of(cls, run: Run | None) -> "UsageLog":
        return cls((run.root if run else platformdirs.user_state_path("repotune")) / "usage.sqlite")

    def add(self, counts: Iterable[UsageCount]) -> None:
        with self._open() as database:
            database.executemany(_ADD, map(astuple, counts))

    def start_afresh(self) -> None:
        """A fresh fit numbers its generations from 1 again, and must not take over the counts of the old ones."""
        if counts := self.read():
            with self._open() as database:
                database.execute("DELETE FROM counts_v1")
                database.executemany(_ADD, (astuple(replace(count, generation=EARLIER)) for count in counts))

    def read(self) -> list[UsageCount]:
        if not self.file.exists():
            return []
        with self._open() as database:
            return [UsageCount(*row) for row in database.execute("SELECT * FROM counts_v1")]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.file)) as database, database:
                database.execute(_SCHEMA)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise StorageError(f"Could not use {self.file}: {error}. Check its permissions, or delete it.") from None


def usage_tables(counts: Sequence[UsageCount]) -> dict[str, list[dict[str, Any]]]:
    """The totals by day, by language and by generation."""
    tables = {}
    for name in ("day", "language", "generation"):
        groups = groupby(sorted(counts, key=attrgetter(name)), attrgetter(name))
        tables[name] = [{name: value, **_totals([*group])} for value, group in groups]
    return tables


def threshold_from_use(counts: Sequence[UsageCount], generation: int, threshold: float) -> float:
    """One step up if the least confident suggestions are hardly ever accepted, and one down if they often are."""
    step = round(threshold * STEPS)
    totals = _totals([count for count in counts if count.generation == generation and count.step in (step, step + 1)])
    if totals["shown"] < _ENOUGH_SHOWN:
        return threshold
    share = totals["accepted"] / totals["shown"]
    return min(STEPS - 1, max(1, step + (share < _TOO_FEW_ACCEPTED) - (share > _PLENTY_ACCEPTED))) / STEPS


def _totals(counts: Sequence[UsageCount]) -> dict[str, int]:
    return {name: sum(getattr(count, name) for count in counts) for name in ("shown", "accepted", "characters")}
