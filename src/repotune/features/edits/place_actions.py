"""The next place as an LSP code action. It needs the index, and no model that has learned edits."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from repotune.core.corpus import text as texts
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.roots import file_in_sources
from repotune.core.runs.open_model import OpenModel
from repotune.features.edits.places import NextPlaces, Place
from repotune.serve.protocols.lsp import LABEL_CHARACTERS, EditorServer, position_of

_SHOW = "repotune.showPlace"


class PlaceActions:
    def __init__(self, server: EditorServer, kind: str) -> None:
        self._server = server
        self._kind = kind
        self._places = NextPlaces(Languages())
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
        """Return the action that leads to the next place, if there is one. `buffers` has the open texts, by URI."""
        others = [uri for uri in buffers if uri != own_uri]
        answers = await asyncio.to_thread(model.gate.admits, [(uri, buffers[uri]) for uri in others])
        uris = {}
        for uri in [own_uri, *compress(others, answers)]:
            if path := to_fs_path(uri):
                uris[Path(path)] = uri
        opened = {file: buffers[uri] for file, uri in uris.items()}

        def search() -> Place | None:
            for file, text in opened.items():
                self._places.note(file, text)
            return self._places.next(lambda name: _files_with(name, opened, model))

        async with self._searching:
            place = await asyncio.to_thread(search)
            self._offered = place
        if place is None:
            return []
        return [self._action(place, uris.get(place.file, place.file.as_uri()))]

    def _action(self, place: Place, uri: str) -> types.CodeAction:
        span = self._range(place)
        if place.cause.is_rename:
            todo = f"rename to {place.cause.new.name}"
            edit = types.WorkspaceEdit({uri: [types.TextEdit(span, place.cause.new.name)]})
        else:
            todo = "check the arguments"
            edit = None
        title = f"Next place, {place.file.name}:{span.start.line + 1}: {todo} in {place.line[:LABEL_CHARACTERS]}"
        return types.CodeAction(title, self._kind, edit=edit, command=types.Command("Show it", _SHOW))

    def _show(self) -> None:
        place = self._offered
        if place is None:
            return
        self._places.visit(place)
        start = self._range(place).start
        params = types.ShowDocumentParams(place.file.as_uri(), take_focus=True, selection=types.Range(start, start))
        self._server.window_show_document(params)

    def _range(self, place: Place) -> types.Range:
        start, end = place.span
        encoding = self._server.encoding
        return types.Range(position_of(place.text, start, encoding), position_of(place.text, end, encoding))


def _files_with(name: str, opened: dict[Path, str], model: OpenModel) -> Iterator[tuple[Path, str]]:
    """Yield the files that may use a name: the open buffers first, and then the saved files as they are on disk now."""
    yield from ((file, text) for file, text in opened.items() if name in text)
    index = model.index
    if index is None:
        return
    open_files = {file.resolve() for file in opened}
    for path in sorted(index.paths_with(name, model.completer.engine.tokenizer)):
        file = file_in_sources(path, model.sources)
        if file is None or file in open_files:
            continue
        with suppress(OSError, texts.Unreadable):
            if file.stat().st_size <= model.corpus_rules.max_file_bytes:
                yield file, texts.decode(file.read_bytes(), model.corpus_rules.encodings)
