"""The next place as an LSP code action. It needs the index, and no model that has learned edits."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from repotune.core.corpus import text as texts
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.roots import file_in_sources
from repotune.core.runs.opening import OpenModel
from repotune.features.edits.places import NextPlaces, Place
from repotune.serve.protocols.lsp import LABEL_CHARACTERS, EditorServer, position_of

_SHOW = "repotune.showPlace"


class PlaceActions:
    def __init__(self, server: EditorServer, kind: str) -> None:
        self._server, self._kind, self._places = server, kind, NextPlaces(Languages())
        self._offered: Place | None = None
        self._searching = asyncio.Lock()

        @server.command(_SHOW)
        def show(*arguments: object) -> None:
            self._show()

    def opened(self, uri: str, text: str) -> None:
        if path := to_fs_path(uri):
            self._places.forget(Path(path))
            self._places.note(Path(path), text)

    async def find(self, model: OpenModel, buffers: dict[str, str], own_uri: str) -> list[types.CodeAction]:
        """`buffers` has the open files' texts, by URI."""
        in_order = sorted(buffers, key=lambda uri: uri != own_uri)
        uris = {Path(path): uri for uri in in_order if (path := to_fs_path(uri))}
        opened = {file: buffers[uri] for file, uri in uris.items()}

        def search() -> Place | None:
            for file, text in opened.items():
                self._places.note(file, text)
            return self._places.next(lambda name: _files_with(name, opened, model))

        async with self._searching:
            self._offered = place = await asyncio.to_thread(search)
        if place is None:
            return []
        span, cause = self._range(place), place.cause
        todo = f"rename to {cause.new.name}" if cause.is_rename else "check the arguments"
        title = f"Next place, {place.file.name}:{span.start.line + 1}: {todo} in {place.line[:LABEL_CHARACTERS]}"
        edit = types.WorkspaceEdit({uris.get(place.file, place.file.as_uri()): [types.TextEdit(span, cause.new.name)]})
        command = types.Command("Show it", _SHOW)
        return [types.CodeAction(title, self._kind, edit=edit if cause.is_rename else None, command=command)]

    def _show(self) -> None:
        if place := self._offered:
            self._places.visit(place)
            start = self._range(place).start
            shown = types.ShowDocumentParams(place.file.as_uri(), take_focus=True, selection=types.Range(start, start))
            self._server.window_show_document(shown)

    def _range(self, place: Place) -> types.Range:
        return types.Range(*(position_of(place.text, offset, self._server.encoding) for offset in place.span))


def _files_with(name: str, opened: dict[Path, str], model: OpenModel) -> Iterator[tuple[Path, str]]:
    """The open buffers first, and then the saved files as they are on disk now."""
    yield from ((file, text) for file, text in opened.items() if name in text)
    index, resolved = model.index, {file.resolve() for file in opened}
    for path in sorted(index.paths_with(name, model.completer.engine.tokenizer)) if index else ():
        if (file := file_in_sources(path, model.sources)) and file not in resolved:
            with suppress(OSError, texts.Unreadable):
                yield file, texts.decode(file.read_bytes())
