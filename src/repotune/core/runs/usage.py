"""How a model has done in editors: counts of suggestions shown and accepted. No code and no name is kept."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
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
REMOTE = -2
"""The number under which a user's own machine counts the suggestions of a team's server."""

_FILE = "usage.sqlite"
_ENOUGH_SHOWN = 50  # near the threshold, to move it
_TOO_FEW_ACCEPTED = 0.1
_PLENTY_ACCEPTED = 0.3
_SCHEMA = """CREATE TABLE IF NOT EXISTS counts_v1 (
    day, language, generation, step, shown, accepted, characters, PRIMARY KEY (day, language, generation, step))"""
_ADD = """INSERT INTO counts_v1 VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    shown = shown + excluded.shown, accepted = accepted + excluded.accepted,
    characters = characters + excluded.characters"""
_REPORTED_SCHEMA = """CREATE TABLE IF NOT EXISTS reported_v1 (
    day, language, generation, step, partly_accepted, checked, kept, PRIMARY KEY (day, language, generation, step))"""
_ADD_REPORTED = """INSERT INTO reported_v1 VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    partly_accepted = partly_accepted + excluded.partly_accepted, checked = checked + excluded.checked,
    kept = kept + excluded.kept"""
_READ = """SELECT counts_v1.*, ifnull(partly_accepted, 0), ifnull(checked, 0), ifnull(kept, 0)
    FROM counts_v1 LEFT JOIN reported_v1 USING (day, language, generation, step)"""
_KEY = ("day", "language", "generation", "step")
_COUNTS = ("shown", "accepted", "characters")
_REPORTED_COUNTS = ("partly_accepted", "checked", "kept")  # only our own plugins tell us these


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
    partly_accepted: int = 0
    """The suggestions of which words or lines were accepted, but not the end."""
    checked: int = 0
    """The suggestions that were accepted in whole or in part, and whose file was still open a minute later."""
    kept: int = 0
    """Those of the checked suggestions whose accepted text was still there."""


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

    def add(self, counts: Sequence[UsageCount]) -> None:
        with self._open() as database:
            database.executemany(_ADD, map(attrgetter(*_KEY, *_COUNTS), counts))
            database.executemany(_ADD_REPORTED, map(attrgetter(*_KEY, *_REPORTED_COUNTS), counts))

    def read(self) -> list[UsageCount]:
        if not self.file.exists():
            return []
        with self._open() as database:
            counts = [UsageCount(*row) for row in database.execute(_READ)]
        lineage = Run.open(self.run).lineage if self.run else []
        if not lineage:
            return counts
        first = lineage[0].record.number
        return [replace(count, generation=EARLIER) if count.generation < first else count for count in counts]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            make_private_folder(self.file.parent)
            with closing(sqlite3.connect(self.file)) as database, database:
                restrict(self.file if self.run else self.file.parent)
                database.execute(_SCHEMA)
                database.execute(_REPORTED_SCHEMA)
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
    share_accepted = (totals["accepted"] + totals.get("partly_accepted", 0)) / totals["shown"]
    if share_accepted < _TOO_FEW_ACCEPTED:
        step += 1
    elif share_accepted > _PLENTY_ACCEPTED:
        step -= 1
    return min(STEPS - 1, max(1, step)) / STEPS


def _totals(counts: Sequence[UsageCount]) -> dict[str, int]:
    """What no editor has reported is unknown, and so is left out."""
    totals = {name: sum(getattr(count, name) for count in counts) for name in (*_COUNTS, *_REPORTED_COUNTS)}
    is_reported = any(totals[name] for name in _REPORTED_COUNTS)
    return totals if is_reported else {name: totals[name] for name in _COUNTS}
