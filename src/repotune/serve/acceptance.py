"""This module tells whether a suggestion was accepted, from an editor's event or from the text of its next request.

A suggestion counts at most once, only for the client that it was sent to, and only at the place where it was shown.
"""

import threading
from dataclasses import dataclass
from time import monotonic
from typing import Any

from repotune.core.corpus.text import normalize
from repotune.serve.counting import Tally
from repotune.serve.formatted import Cursor
from repotune.serve.place import CursorPlace

_MAX_CLIENTS = 1000
_MAX_COMPLETION_IDS = 4000
_QUICKEST_ACCEPTANCE = 0.25  # seconds; no one reads a suggestion sooner


@dataclass
class _ShownSuggestion:
    """A suggestion that was sent. As the user types through it, `place` moves on and `text` is what is left."""

    place: CursorPlace
    text: str
    tally: Tally
    sent_at: float
    is_accepted: bool = False

    def is_still_shown(self, cursor: Cursor, text: str) -> bool:
        return text == self.text and self.place.inserted_before(cursor) == ""


class AcceptanceCounter:
    def __init__(self) -> None:
        self._latest: dict[str, _ShownSuggestion] = {}  # by client
        self._by_id: dict[tuple[str, str], _ShownSuggestion] = {}  # by client and completion id
        self._reported: dict[tuple[str, str], Tally] = {}  # likewise
        self._lock = threading.Lock()

    def asked(self, client: str, cursor: Cursor) -> bool:
        """Count the client's last suggestion as accepted if all that was left of it has been inserted at its place.

        Return False for a prefetch: llama.vim and llama.vscode ask at once what would follow a suggestion, and hide
        the answer.
        """
        with self._lock:
            suggestion = self._latest.get(client)
            if suggestion is None:
                return True
            inserted = suggestion.place.inserted_before(cursor)
            if inserted is None:
                del self._latest[client]
            elif inserted.startswith(suggestion.text):
                if monotonic() - suggestion.sent_at < _QUICKEST_ACCEPTANCE:
                    return False
                del self._latest[client]
                self._accept(suggestion)
            elif suggestion.text.startswith(inserted):
                suggestion.place = CursorPlace.of(cursor)
                suggestion.text = suggestion.text.removeprefix(inserted)
            else:
                del self._latest[client]
            return True

    def answered(self, client: str, cursor: Cursor, text: str, tally: Tally) -> None:
        """Count a completion as shown, unless it is empty or is the rest of the suggestion that the client shows."""
        text = normalize(text)
        if not text:
            return
        with self._lock:
            suggestion = self._latest.get(client)
            if suggestion is None or not suggestion.is_still_shown(cursor, text):
                suggestion = _ShownSuggestion(CursorPlace.of(cursor), text, tally, monotonic())
                self._latest[client] = suggestion
                tally.shown()
            if cursor.completion_id:
                self._by_id[client, cursor.completion_id] = suggestion
            _drop_oldest(self._latest, _MAX_CLIENTS)
            _drop_oldest(self._by_id, _MAX_COMPLETION_IDS)

    def selected(self, client: str, completion_id: str) -> None:
        """Count the suggestion that an editor says was accepted.

        That need not be the latest: Tabby's agent shows earlier ones again from its cache, and its event can arrive
        after its next request.
        """
        with self._lock:
            suggestion = self._by_id.get((client, completion_id))
            if suggestion is None or suggestion.is_accepted:
                return
            self._accept(suggestion)
            # The next request will hold the accepted text, which must not count for the latest suggestion as well.
            self._latest.pop(client, None)

    def expect_reports(self, client: str, completion_id: str, tally: Tally) -> None:
        """Keep a suggestion uncounted until its client says what became of it."""
        with self._lock:
            self._reported[client, completion_id] = tally
            _drop_oldest(self._reported, _MAX_COMPLETION_IDS)

    def reported(self, client: str, completion_id: str) -> Tally | None:
        with self._lock:
            return self._reported.get((client, completion_id))

    def _accept(self, suggestion: _ShownSuggestion) -> None:
        suggestion.is_accepted = True
        if len(suggestion.text) > 1:  # a last character may as well have been typed
            suggestion.tally.accepted(len(suggestion.text))


def _drop_oldest(entries: dict[Any, Any], max_entries: int) -> None:
    while len(entries) > max_entries:
        del entries[next(iter(entries))]
