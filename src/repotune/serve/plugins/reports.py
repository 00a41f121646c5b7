"""A plugin reports each suggestion that it shows and each piece that is accepted, so nothing has to be inferred."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from repotune.core.corpus.text import normalize
from repotune.serve.counting import Tally
from repotune.serve.plugins.retention import AcceptedText
from repotune.serve.protocols.lsp_params import AtPosition, NoParams
from repotune.serve.protocols.lsp_positions import offset_of
from repotune.serve.suggester import Suggestion

if TYPE_CHECKING:
    from repotune.serve.protocols.lsp import EditorServer

SECONDS_TO_CHECK = 60.0


class _AcceptedPiece(AtPosition):
    text: str
    """What one key has inserted at the position."""
    whole: bool = True
    """True if the text ends the suggestion."""


@dataclass
class _OnScreen:
    tally: Tally
    pieces: list[AcceptedText] = field(default_factory=list)


class Reports:
    """An editor shows one suggestion at a time, so a report is always about the latest."""

    def __init__(self, server: "EditorServer") -> None:
        self._server = server
        self._offered: Tally | None = None
        self._on_screen: _OnScreen | None = None
        self._tasks: set[asyncio.Task[None]] = set()

        def shown(params: NoParams) -> None:
            self._on_screen = _OnScreen(self._offered) if self._offered else None
            if self._offered:
                self._offered.shown()
            self._offered = None

        def accepted(piece: _AcceptedPiece) -> None:
            """This is no coroutine, so that it sees the document as the key has left it."""
            self._count(piece)
            self._run(server.imports.add_for(piece.uri, piece.lsp_position, piece.text))

        server.add_method("repotune/shown", NoParams, shown)
        server.add_method("repotune/accepted", _AcceptedPiece, accepted)

    def offered(self, suggestion: Suggestion) -> None:
        self._offered = suggestion.tally

    def _count(self, piece: _AcceptedPiece) -> None:
        on_screen = self._on_screen
        source = self._source(piece.uri)
        if on_screen is None or on_screen.tally.is_accepted or source is None:
            return
        on_screen.tally.accepted(len(normalize(piece.text)), piece.whole)
        offset = offset_of(source, piece.lsp_position, self._server.encoding)
        on_screen.pieces.append(AcceptedText(source, offset, piece.text))
        if len(on_screen.pieces) == 1:
            self._run(self._check_later(piece.uri, on_screen))

    async def _check_later(self, uri: str, on_screen: _OnScreen) -> None:
        """A document that has been closed is not checked, since it may or may not have been saved."""
        await asyncio.sleep(SECONDS_TO_CHECK)
        source = self._source(uri)
        if source is not None:
            pieces = tuple(on_screen.pieces)
            is_kept = await asyncio.to_thread(lambda: all(piece.is_kept_in(source) for piece in pieces))
            on_screen.tally.checked(is_kept)

    def _source(self, uri: str) -> str | None:
        document = self._server.workspace.text_documents.get(unquote(uri))
        return document.source if document else None

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
