"""The counts of what became of suggestions, on their way to the usage log."""

import threading
from dataclasses import replace
from datetime import date

from repotune.core.corpus.languages import Languages
from repotune.core.progress import log
from repotune.core.runs.usage import STEPS, UsageCount, UsageLog
from repotune.errors import StorageError
from repotune.serve.metrics import Metrics

_SECONDS_BETWEEN_WRITES = 5


class UsageWriter:
    """Counts are collected for a few seconds, so that no key waits for the disk."""

    def __init__(self, usage: UsageLog, metrics: Metrics | None = None) -> None:
        self._usage = usage
        self._metrics = metrics
        self._languages = Languages()
        self._unwritten: list[UsageCount] = []
        self._lock = threading.Lock()
        self._has_warned = False

    def tally_for(self, path: str, confidence: float, generation: int) -> "Tally":
        language = self._languages.of(path) if path else "unknown"
        return Tally(self, UsageCount(date.today().isoformat(), language, generation, int(confidence * STEPS)))

    def add(self, count: UsageCount) -> None:
        if self._metrics:
            self._metrics.shown.inc(count.shown)
            self._metrics.accepted.inc(count.accepted)
        with self._lock:
            if not self._unwritten:
                timer = threading.Timer(_SECONDS_BETWEEN_WRITES, self.write)
                timer.daemon = True
                timer.start()
            self._unwritten.append(count)

    def read(self) -> list[UsageCount]:
        self.write()
        return self._usage.read()

    def write(self) -> None:
        with self._lock:
            counts = self._unwritten
            self._unwritten = []
        if not counts:
            return
        try:
            self._usage.add(counts)
        except StorageError as error:
            if not self._has_warned:
                log.warning("Suggestions are not being counted. %s", error)
            self._has_warned = True


class Tally:
    """What has become of one suggestion. However often an editor repeats an event, the suggestion counts once."""

    def __init__(self, writer: UsageWriter, row: UsageCount) -> None:
        self._writer = writer
        self._row = row
        self._is_shown = False
        self._is_partly_accepted = False
        self.is_accepted = False

    def shown(self) -> None:
        if not self._is_shown:
            self._is_shown = True
            self._writer.add(replace(self._row, shown=1))

    def accepted(self, num_characters: int, is_whole: bool = True) -> None:
        """Count characters that one key has inserted. With the suggestion's end, it is no longer partly accepted."""
        if self.is_accepted:
            return
        self.shown()
        partly_accepted = int(not is_whole) - int(self._is_partly_accepted)
        self.is_accepted = is_whole
        self._is_partly_accepted = not is_whole
        saved = max(0, num_characters - 1)  # accepting takes a key too
        self._writer.add(replace(self._row, accepted=int(is_whole), partly_accepted=partly_accepted, characters=saved))

    def checked(self, is_kept: bool) -> None:
        self._writer.add(replace(self._row, checked=1, kept=int(is_kept)))
