"""The language server: inline completion, and plain completion for editors that lack it."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCRequestMessage, LanguageServerProtocol
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument

from repotune.core.prompt.context.snippets import Snippet
from repotune.errors import RepotuneError
from repotune.serve.formatted import Cursor
from repotune.serve.suggester import Suggester
from repotune.serve.workspace import why_left_alone

LINE_BREAK = re.compile(r"\r\n|\r|\n")  # LSP's own; str.splitlines knows many more
_UNIT_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
LABEL_CHARACTERS = 80
_MALFORMED = "repotune/malformedRequest"
_CURSOR_MOVED = "repotune/cursorMoved"  # a notification of our own, since LSP does not say where the cursor is
_WHY = "repotune.why"
_LOADING = "repotune/loading"

Opener = Callable[[Sequence[Path]], Suggester]
"""Takes the workspace's folders."""


class _AnsweringProtocol(LanguageServerProtocol):
    """pygls drops a request that it cannot parse, and the editor would wait for ever. Here `_refuse` gets it."""

    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcException:
            if "id" not in data or "method" not in data:
                raise
            return JsonRPCRequestMessage(data["id"], _MALFORMED, self.VERSION, data["method"])


class EditorServer(LanguageServer):
    def __init__(self, open_suggester: Opener, repositories: Sequence[Path] = ()) -> None:
        # pygls applies partial changes by its own idea of a line, so editors are asked for the whole text.
        super().__init__(
            "repotune", version("repotune"), types.TextDocumentSyncKind.Full, protocol_cls=_AnsweringProtocol
        )
        self._open_suggester, self._repositories = open_suggester, repositories
        self.readiness = "The model is still loading."
        self.last_outcome: str | None = None
        """What became of the last request, in a sentence."""
        self.feature(_MALFORMED)(_refuse)
        self.feature(types.INITIALIZED)(_load)
        self.feature(_CURSOR_MOVED)(_read_ahead)
        self.feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())(_inline)
        self.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", "(", " "]))(
            _plain
        )
        self.command(_WHY)(_say_why)

    @cached_property
    def suggester(self) -> Suggester:
        return self._open_suggester(self._folders)

    @property
    def encoding(self) -> str:
        """What the editor counts columns in."""
        agreed = self.workspace.position_encoding or "utf-16"
        return str(getattr(agreed, "value", agreed))

    @property
    def _folders(self) -> list[Path]:
        uris = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri or ""]
        return [Path(path) for uri in uris if (path := to_fs_path(uri))]

    def why_left_alone(self, uri: str) -> str | None:
        """A buffer that has no file yet is always served."""
        folders = self._folders and [*self._folders, *self._repositories]
        path = to_fs_path(uri)
        return why_left_alone(Path(path), [*folders, *(folder.resolve() for folder in folders)]) if path else None

    async def suggest(self, uri: str, position: types.Position) -> tuple[str, str]:
        """The text before the cursor, and the suggestion."""
        if (cursor := self.cursor_at(uri, position)) is None:
            self.last_outcome = self.why_left_alone(uri) or "The editor has not sent this file's text."
            return "", ""
        try:
            suggestion = await self.suggester.suggest(cursor)
        except RepotuneError as error:  # as an error, an editor would show it at every key
            self.last_outcome = str(error)
            return "", ""
        self.last_outcome = suggestion.why_silent or "The last request got a suggestion."
        return cursor.prefix, suggestion.text

    def cursor_at(self, uri: str, position: types.Position) -> Cursor | None:
        document = self.workspace.text_documents.get(unquote(uri))  # as pygls files them
        if document is None or self.why_left_alone(uri):
            return None
        text, offset = document.source, offset_of(document.source, position, self.encoding)
        return Cursor(text[:offset], text[offset:], to_fs_path(uri) or "", self._other_buffers(document))

    def _other_buffers(self, own: TextDocument) -> tuple[Snippet, ...]:
        """They may hold code that is not saved yet."""
        others = (other for other in self.workspace.text_documents.values() if other is not own)
        files = ((to_fs_path(other.uri), other.source) for other in others if not self.why_left_alone(other.uri))
        return tuple(Snippet(path, text, whole=True) for path, text in files if path)


def serve_stdio(server: EditorServer, extend: Iterable[Callable[[EditorServer], None]] = ()) -> None:
    logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)  # its messages quote whole documents
    for add_features in extend:
        add_features(server)
    server.start_io()


async def _load(server: EditorServer, params: types.InitializedParams) -> None:
    suggester, window, progress = server.suggester, server.client_capabilities.window, server.work_done_progress
    if shows_progress := bool(window and window.work_done_progress):
        with suppress(JsonRpcException):
            await progress.create_async(_LOADING)
        progress.begin(_LOADING, types.WorkDoneProgressBegin("Loading the model"))
    try:
        server.readiness = f"Ready, with {await suggester.ready()}."
    except RepotuneError as error:
        server.readiness = str(error)
        server.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"repotune: {error}"))
    finally:
        if shows_progress:
            progress.end(_LOADING, types.WorkDoneProgressEnd(message=server.readiness))


def _say_why(server: EditorServer, *arguments: object) -> str:
    why = server.last_outcome or server.readiness
    server.window_show_message(types.ShowMessageParams(types.MessageType.Info, f"repotune: {why}"))
    return why


def _refuse(server: EditorServer, method: object) -> None:
    raise JsonRpcInvalidParams(f"The params of {method} lack a field that LSP requires, or have one out of range.")


async def _read_ahead(server: EditorServer, params: Any) -> None:
    """`params` has a `textDocument` and a `position`, as a request for a completion has."""
    position = types.Position(params.position.line, params.position.character)
    if cursor := server.cursor_at(params.textDocument.uri, position):
        await server.suggester.warm(cursor)


async def _inline(server: EditorServer, params: types.InlineCompletionParams) -> types.InlineCompletionList:
    _, text = await server.suggest(params.text_document.uri, params.position)
    item = types.InlineCompletionItem(text, range=types.Range(params.position, params.position))
    return types.InlineCompletionList([item] if text else [])


async def _plain(server: EditorServer, params: types.CompletionParams) -> types.CompletionList:
    abilities = server.client_capabilities.text_document
    if abilities and abilities.inline_completion:
        return types.CompletionList(is_incomplete=False, items=[])
    prefix, text = await server.suggest(params.text_document.uri, params.position)
    # A menu filters its items by the word being typed, so the item replaces that word too.
    word = re.split(r"\W", prefix[-200:])[-1]
    start = max(0, params.position.character - _units(word, server.encoding))
    edit = types.TextEdit(types.Range(types.Position(params.position.line, start), params.position), word + text)
    item = types.CompletionItem(
        label=LINE_BREAK.split(edit.new_text.strip())[0][:LABEL_CHARACTERS],
        kind=types.CompletionItemKind.Text,
        detail="repotune",
        filter_text=edit.new_text,
        text_edit=edit,
        insert_text_mode=types.InsertTextMode.AsIs,
    )
    return types.CompletionList(is_incomplete=True, items=[item] if text else [])


def offset_of(text: str, position: types.Position, encoding: str) -> int:
    """A position past the end of its line, or of the text, means that end."""
    starts = [0, *(match.end() for match in islice(LINE_BREAK.finditer(text), position.line))]
    if position.line >= len(starts):
        return len(text)
    end = LINE_BREAK.search(text, starts[-1])
    codec, width = _UNIT_CODECS[encoding]
    units = text[starts[-1] : end.start() if end else None].encode(codec, "replace")
    return starts[-1] + len(units[: position.character * width].decode(codec, "ignore"))


def position_of(text: str, offset: int, encoding: str) -> types.Position:
    lines = LINE_BREAK.split(text[:offset])
    return types.Position(len(lines) - 1, _units(lines[-1], encoding))


def _units(text: str, encoding: str) -> int:
    codec, width = _UNIT_CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // width
