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

from repotune.core import storage
from repotune.core.privacy import make_private_folder, restrict
from repotune.core.runs.run import Run
from repotune.errors import StorageError

STEPS = 20
"""Confidence is counted in this many steps."""
EARLIER = -1
"""The number under which all generations are shown that a fresh fit has replaced."""

_FILE = "usage.sqlite"
_ENOUGH_SHOWN = 50  # near the threshold, to move it
_TOO_FEW_ACCEPTED = 0.1
_PLENTY_ACCEPTED = 0.3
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
    """The generation is 0 for a model without a run."""
    step: int
    shown: int = 0
    accepted: int = 0
    characters: int = 0
    """The characters that were accepted, less the key that accepted them."""


@dataclass(frozen=True)
class UsageLog:
    """The counts are in SQLite, since a server and several editor windows may all add to them."""

    file: Path
    run: Path | None = None

    @classmethod
    def of(cls, run: Run) -> "UsageLog":
        return cls(run.folder / _FILE, run.folder)

    @classmethod
    def without_a_run(cls) -> "UsageLog":
        return cls(platformdirs.user_state_path("repotune") / _FILE)

    @classmethod
    def of_repository(cls, root: Path) -> "UsageLog":
        """Return the log of a project that shares another's model. Its counts are not for that one's users to see."""
        name = storage.fingerprint(str(root.resolve()))
        return cls(platformdirs.user_state_path("repotune") / "projects" / name / _FILE)

    def add(self, counts: Iterable[UsageCount]) -> None:
        with self._open() as database:
            database.executemany(_ADD, map(astuple, counts))

    def read(self) -> list[UsageCount]:
        if not self.file.exists():
            return []
        with self._open() as database:
            counts = [UsageCount(*row) for row in database.execute("SELECT * FROM counts_v1")]
        lineage = Run.open(self.run).lineage if self.run else []
        first = lineage[0].record.number if lineage else 0
        return [replace(count, generation=EARLIER) if count.generation < first else count for count in counts]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            make_private_folder(self.file.parent)
            with closing(sqlite3.connect(self.file)) as database, database:
                restrict(self.file if self.run else self.file.parent)
                database.execute(_SCHEMA)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise StorageError(f"Could not use {self.file}: {error}. Check its permissions, or delete it.") from None


def usage_tables(counts: Sequence[UsageCount]) -> dict[str, list[dict[str, Any]]]:
    """Return the totals by day, by language and by generation."""
    tables = {}
    for name in ("day", "language", "generation"):
        groups = groupby(sorted(counts, key=attrgetter(name)), attrgetter(name))
        tables[name] = [{name: value, **_totals([*group])} for value, group in groups]
    return tables


def threshold_from_use(counts: Sequence[UsageCount], generation: int, threshold: float) -> float:
    """Move the threshold a step up if the least confident suggestions are rarely accepted, and down if often."""
    step = round(threshold * STEPS)
    totals = _totals([count for count in counts if count.generation == generation and count.step in (step, step + 1)])
    if totals["shown"] < _ENOUGH_SHOWN:
        return threshold
    share_accepted = totals["accepted"] / totals["shown"]
    if share_accepted < _TOO_FEW_ACCEPTED:
        step += 1
    elif share_accepted > _PLENTY_ACCEPTED:
        step -= 1
    return min(STEPS - 1, max(1, step)) / STEPS


def _totals(counts: Sequence[UsageCount]) -> dict[str, int]:
    return {name: sum(getattr(count, name) for count in counts) for name in ("shown", "accepted", "characters")}
