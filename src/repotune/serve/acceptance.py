"""Telling whether a suggestion was accepted: from an editor's event, or from the text of its next request."""

import threading
from dataclasses import dataclass, replace
from datetime import date
from time import monotonic

from repotune.core.corpus.languages import Languages
from repotune.core.corpus.text import normalize
from repotune.core.engine.completer import Completion
from repotune.core.progress import log
from repotune.core.runs.usage import STEPS, UsageCount, UsageLog
from repotune.errors import StorageError
from repotune.serve.formatted import Cursor
from repotune.serve.metrics import Metrics

_ANCHOR = 80  # characters before a suggestion, by which its place is known again
_MOST_CLIENTS, _SECONDS_BETWEEN_WRITES = 1000, 10
_QUICKEST_ACCEPTANCE = 0.25  # seconds; no one reads a suggestion sooner


@dataclass(frozen=True)
class _Pending:
    before: str
    text: str
    kind: UsageCount
    sent: float


class AcceptanceCounter:
    def __init__(self, usage: UsageLog, metrics: Metrics) -> None:
        self._usage, self._metrics, self._languages = usage, metrics, Languages()
        self._showing: dict[str, _Pending] = {}  # by client
        self._unwritten: list[UsageCount] = []
        self._lock, self._warned = threading.RLock(), False

    def asked(self, client: str, cursor: Cursor) -> bool:
        """If all that was left of the last suggestion has come since the last request, it was accepted.

        False for a prefetch: llama.vim and llama.vscode ask at once what would follow it, and hide the answer.
        """
        with self._lock:
            if (showing := self._showing.get(client)) is None:
                return True
            _, found, typed = normalize(cursor.prefix[-4000:]).rpartition(showing.before)
            is_whole = bool(found) and typed.startswith(showing.text)
            if is_whole and monotonic() - showing.sent < _QUICKEST_ACCEPTANCE:
                return False
            del self._showing[client]
            if is_whole:
                self._accept(showing)
            elif found and showing.text.startswith(typed):
                self._showing[client] = replace(showing, before=showing.before + typed, text=showing.text[len(typed) :])
            return True

    def answered(self, client: str, cursor: Cursor, completion: Completion, generation: int) -> None:
        with self._lock:
            text, showing = normalize(completion.text), self._showing.get(client)
            if not text or (showing and showing.text == text):  # it is still up
                return
            language = self._languages.of(cursor.path) if cursor.path else "unknown"
            kind = UsageCount(date.today().isoformat(), language, generation, int(completion.confidence * STEPS))
            if len(self._showing) >= _MOST_CLIENTS:
                del self._showing[next(iter(self._showing))]
            self._showing[client] = _Pending(normalize(cursor.prefix[-_ANCHOR:]) or "\n", text, kind, monotonic())
            self._metrics.shown.inc()
            self._count(replace(kind, shown=1))

    def selected(self, client: str) -> None:
        """The editor says that its last suggestion was accepted."""
        with self._lock:
            if showing := self._showing.pop(client, None):
                self._accept(showing)

    def read(self) -> list[UsageCount]:
        self.write()
        return self._usage.read()

    def write(self) -> None:
        with self._lock:
            counts, self._unwritten = self._unwritten, []
        try:
            if counts:
                self._usage.add(counts)
        except StorageError as error:
            if not self._warned:
                log.warning("Suggestions are not being counted. %s", error)
            self._warned = True

    def _accept(self, showing: _Pending) -> None:
        if len(showing.text) > 1:  # a last character may as well have been typed
            self._metrics.accepted.inc()
            self._count(replace(showing.kind, accepted=1, characters=len(showing.text) - 1))

    def _count(self, count: UsageCount) -> None:
        if not self._unwritten:
            timer = threading.Timer(_SECONDS_BETWEEN_WRITES, self.write)
            timer.daemon = True
            timer.start()
        self._unwritten.append(count)
