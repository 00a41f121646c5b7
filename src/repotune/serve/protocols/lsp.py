"""The language server offers inline completion, and plain completion for editors that lack it."""

import logging
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import unquote

from lsprotocol import types
from pydantic import BaseModel, ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, LanguageServerProtocol
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument

from repotune.core.corpus.editor_names import NOTEBOOK_CELL, EditorName
from repotune.core.corpus.gate import MAX_JUDGED_FILES
from repotune.core.prompt.context.snippets import Snippet
from repotune.errors import RepotuneError
from repotune.serve.formatted import Cursor
from repotune.serve.plugins.status import LOADING
from repotune.serve.plugins.support import PluginSupport
from repotune.serve.protocols.lsp_hints import Hints, InlineRequest
from repotune.serve.protocols.lsp_imports import ImportEdits
from repotune.serve.protocols.lsp_input import MAX_DOCUMENT_CHARACTERS, BoundedInput
from repotune.serve.protocols.lsp_params import AtPosition
from repotune.serve.protocols.lsp_positions import LINE_BREAK, num_units, offset_of, position_of
from repotune.serve.suggester import Progress, Suggester, Suggestion
from repotune.serve.switches import SwitchFile
from repotune.serve.workspace import why_left_alone

LABEL_CHARACTERS = 80

_LONGEST_WORD_CHARACTERS = 200
_MALFORMED_REQUEST = "repotune/malformedRequest"
_CURSOR_MOVED = "repotune/cursorMoved"  # a notification of our own, since LSP does not say where the cursor is
_WHY_COMMAND = "repotune.why"
_LOADING_TOKEN = "repotune/loading"

Opener = Callable[[Sequence[Path]], Suggester]
"""An opener returns the suggester for a workspace's folders."""


class _AnsweringProtocol(LanguageServerProtocol):
    """pygls drops a request that it cannot parse, and the editor would wait for ever. This hands it to `_refuse`."""

    @cached_property
    def schemas(self) -> dict[str, type[BaseModel]]:
        """The params of our own methods, by the method's name."""
        return {}

    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            if "jsonrpc" in data and (schema := self.schemas.get(str(data.get("method")))):
                params = schema.model_validate(data.get("params") or {})
                if "id" in data:
                    return JsonRPCRequestMessage(data["id"], data["method"], self.VERSION, params)
                return JsonRPCNotification(data["method"], self.VERSION, params)
            message = super().structure_message(data)
            if isinstance(message, types.InlineCompletionRequest):  # pygls drops the keys that LSP does not know
                hints = Hints.model_validate(data["params"].get("repotune") or {})
                request = InlineRequest(message.params, hints)
                return JsonRPCRequestMessage(message.id, message.method, self.VERSION, request)
            return message
        except (JsonRpcException, ValidationError):
            if "id" not in data or "method" not in data:
                raise
            return JsonRPCRequestMessage(data["id"], _MALFORMED_REQUEST, self.VERSION, data["method"])


class EditorServer(LanguageServer):
    protocol: _AnsweringProtocol

    def __init__(self, open_suggester: Opener, repositories: Sequence[Path] = ()) -> None:
        logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)  # its messages quote whole documents
        # pygls applies partial changes by its own idea of a line, so editors are asked for the whole text.
        sync_kind = types.TextDocumentSyncKind.Full
        super().__init__("repotune", version("repotune"), sync_kind, protocol_cls=_AnsweringProtocol)
        self._open_suggester = open_suggester
        self._repositories = repositories
        self.editor_name = ""
        """This is empty until the editor has introduced itself."""
        self.readiness = LOADING
        self.last_outcome: str | None = None
        """A sentence that says what became of the last request."""
        self.open_listeners: list[Callable[[str, str], None]] = []
        """The functions that are given the URI and the text of each opened document that is not left alone."""
        self.imports = ImportEdits(self)
        self.switches = SwitchFile()
        self.plugin: PluginSupport | None = None
        """This is None unless the editor has said that it runs one of our own plugins."""

        self.feature(types.INITIALIZE)(_meet)
        self.feature(_MALFORMED_REQUEST)(_refuse)
        self.feature(types.INITIALIZED)(_load)
        self.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
        self.add_method(_CURSOR_MOVED, AtPosition, _read_ahead)
        self.feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())(_complete_inline)
        menu_options = types.CompletionOptions(trigger_characters=[".", "(", " "])
        self.feature(types.TEXT_DOCUMENT_COMPLETION, menu_options)(_complete_in_menu)
        self.command(_WHY_COMMAND)(_say_why)

    def start_io(self, stdin: BinaryIO | None = None, stdout: BinaryIO | None = None) -> None:
        bounded = BoundedInput(stdin or sys.stdin.buffer, MAX_DOCUMENT_CHARACTERS)
        super().start_io(cast("BinaryIO", bounded), stdout)

    def add_method(self, name: str, schema: type[BaseModel], handler: Callable[..., Any]) -> None:
        """Answer a request or a notification that LSP does not have."""
        self.protocol.schemas[name] = schema
        self.feature(name)(handler)

    @cached_property
    def suggester(self) -> Suggester:
        return self._open_suggester(self.folders)

    def choose_suggester_again(self) -> None:
        """Take up a run that has been made since the workspace was opened."""
        self.suggester = self._open_suggester(self.folders)

    @property
    def folders(self) -> list[Path]:
        uris = [folder.uri for folder in self.workspace.folders.values()]
        if not uris:
            uris = [self.workspace.root_uri or ""]
        return [Path(path) for path in map(to_fs_path, uris) if path]

    @property
    def encoding(self) -> str:
        """The encoding in whose units the editor counts columns."""
        agreed = self.workspace.position_encoding or "utf-16"
        return str(getattr(agreed, "value", agreed))

    def describe(self) -> dict[str, Any]:
        """Return what `status` and `doctor` say of this editor."""
        folders = [str(folder) for folder in self.folders]
        return {"name": self.editor_name, "folders": folders, "last_outcome": self.last_outcome}

    def why_left_alone(self, uri: str) -> str | None:
        """Return why this document gets no suggestions, or None if it gets them. A buffer without a file does."""
        document = self.workspace.text_documents.get(unquote(uri))
        if document and len(document.source) > MAX_DOCUMENT_CHARACTERS:
            return f"This file has over {MAX_DOCUMENT_CHARACTERS:,} characters, so it is left alone."
        folders = self.folders
        if folders:
            folders += self._repositories
        return why_left_alone(uri, folders)

    def why_off(self, uri: str | None) -> str | None:
        """Return which of the user's switches silences a document, or without one the whole workspace."""
        try:
            switches = self.switches.read()
        except RepotuneError as error:
            return str(error)
        if uri is not None:
            return switches.why_off(*self.file_and_language(uri))
        reasons = [switches.why_off(folder, None) for folder in self.folders]
        return reasons[0] if reasons and all(reasons) else None

    def why_silent(self, uri: str) -> str | None:
        return self.why_left_alone(uri) or self.why_off(uri)

    def file_and_language(self, uri: str) -> tuple[Path | None, str | None]:
        """A buffer without a file is taken to lie in the workspace's first folder."""
        document = self.workspace.text_documents.get(unquote(uri))
        path = _path_of(uri)
        return Path(path) if path else next(iter(self.folders), None), document and document.language_id

    async def suggest(self, uri: str, cursor: Cursor | None, progress: Progress | None = None) -> Suggestion:
        """Return the suggestion at what `cursor_at` has found in a document."""
        if cursor is None:
            self.last_outcome = self.why_silent(uri) or "The editor has not sent this file's text."
            return Suggestion("")
        try:
            suggestion = await self.suggester.suggest(cursor, progress)
        except RepotuneError as error:  # if it were sent as an error, an editor would show it at every key
            suggestion = Suggestion("", str(error))
        self.last_outcome = suggestion.why_silent or "The last request got a suggestion."
        return suggestion

    def cursor_at(self, uri: str, position: types.Position) -> Cursor | None:
        documents = self.workspace.text_documents
        key = unquote(uri)  # pygls files documents under the unquoted URI
        if key not in documents or self.why_silent(uri):
            return None
        document = documents.pop(key)
        documents[key] = document  # the documents that were worked on last come last, and so are preferred as context
        text = document.source
        offset = offset_of(text, position, self.encoding)
        return Cursor(text[:offset], text[offset:], _path_of(uri), self._other_buffers(document))

    def _other_buffers(self, current: TextDocument) -> tuple[Snippet, ...]:
        """Return the other open documents, which may hold unsaved code. They have yet to pass the gate."""
        others = (document for document in reversed(self.workspace.text_documents.values()) if document is not current)
        newest_first = [_as_snippet(other) for other in islice(others, MAX_JUDGED_FILES) if self._is_looked_at(other)]
        return tuple(reversed(newest_first))

    def _is_looked_at(self, document: TextDocument) -> bool:
        return self.why_silent(document.uri) is None


def _path_of(uri: str) -> str:
    """Return the path of the file whose present text a document shows, or "" if there is none."""
    name = EditorName.parse(uri)
    if name.names_no_file or not name.shows_present_text:
        return ""
    return to_fs_path(uri) or name.path


def _as_snippet(document: TextDocument) -> Snippet:
    name = EditorName.parse(document.uri)
    is_whole_file = not name.names_no_file and name.scheme != NOTEBOOK_CELL
    path = to_fs_path(document.uri)
    return Snippet(document.uri if path is None else path, document.source, is_whole_file)


def _meet(server: EditorServer, params: types.InitializeParams) -> None:
    """An editor that shows suggestions inline is offered no menu, which would take the place of its own."""
    server.editor_name = params.client_info.name if params.client_info else "An editor"
    capabilities = params.capabilities.text_document
    if capabilities and capabilities.inline_completion:
        server.protocol.fm.feature_options[types.TEXT_DOCUMENT_COMPLETION] = None
    options_given = params.initialization_options
    if isinstance(options_given, dict) and options_given.get("plugin"):
        server.plugin = PluginSupport(server)


async def _load(server: EditorServer, params: types.InitializedParams) -> None:
    if server.plugin:
        server.plugin.status.start()
    if why_off := server.why_off(None):  # the model is loaded once it is wanted
        server.readiness = why_off
        return
    suggester = server.suggester
    progress = server.work_done_progress
    window = server.client_capabilities.window
    shows_progress = bool(window and window.work_done_progress) and not server.plugin
    if shows_progress:
        with suppress(JsonRpcException):
            await progress.create_async(_LOADING_TOKEN)
        progress.begin(_LOADING_TOKEN, types.WorkDoneProgressBegin("Loading the model"))
    try:
        server.readiness = f"Ready, with {await suggester.ready()}."
    except RepotuneError as error:
        server.readiness = str(error)
        server.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"repotune: {error}"))
    finally:
        if shows_progress:
            progress.end(_LOADING_TOKEN, types.WorkDoneProgressEnd(message=server.readiness))


def _say_why(server: EditorServer, *arguments: object) -> str:
    why = server.plugin.status.now().detail if server.plugin else server.last_outcome or server.readiness
    server.window_show_message(types.ShowMessageParams(types.MessageType.Info, f"repotune: {why}"))
    return why


def _refuse(server: EditorServer, method: object) -> None:
    raise JsonRpcInvalidParams(f"The params of {method} lack a field that LSP requires, or have one out of range.")


def _opened(server: EditorServer, params: types.DidOpenTextDocumentParams) -> None:
    """This is no coroutine, so that the listeners hear of the document before any change to it."""
    document = params.text_document
    if server.why_left_alone(document.uri) is None:
        for listener in server.open_listeners:
            listener(document.uri, document.text)
        if server.why_off(document.uri) is None:
            server.suggester.opened(_path_of(document.uri), document.text)


async def _read_ahead(server: EditorServer, params: AtPosition) -> None:
    """Have the prompt at a cursor read."""
    if server.plugin:
        server.plugin.status.focus(params.uri)
    cursor = server.cursor_at(params.uri, params.lsp_position)
    if cursor:
        await server.suggester.warm(cursor)


async def _complete_inline(server: EditorServer, request: InlineRequest) -> types.InlineCompletionList:
    uri = request.params.text_document.uri
    cursor = server.cursor_at(uri, request.params.position)
    prefix = cursor.prefix if cursor else ""
    token = request.hints.progress
    plugin = server.plugin
    version = server.workspace.text_documents[unquote(uri)].version if cursor else None

    def as_list(suggestion: Suggestion) -> types.InlineCompletionList:
        position = position_of(prefix, len(prefix), server.encoding)  # the request's own may lie past the line's end
        place = types.Range(position, position)
        texts = [text for text in dict.fromkeys([suggestion.text, *suggestion.alternatives]) if text]
        items = [types.InlineCompletionItem(text, range=place) for text in texts]
        if plugin and items:
            plugin.reports.offered(suggestion)
        elif not plugin:  # a plugin gets its imports by reporting what was accepted
            for item, text in zip(items, texts, strict=True):
                item.command = server.imports.command(uri, position, text)
        return types.InlineCompletionList(items)

    def send_lines(so_far: Suggestion) -> None:
        assert token is not None
        server.protocol.notify(types.PROGRESS, types.ProgressParams(token, as_list(so_far)))

    if cursor:
        cursor = request.applied_to(cursor)
    if cursor and plugin:
        cursor = await plugin.completed(uri, cursor)
    suggestion = await server.suggest(uri, cursor, None if token is None else send_lines)
    if plugin:
        plugin.status.focus(uri)
    is_outdated = await server.imports.moves_text_of(uri, version)  # the editor asks again after that edit
    return types.InlineCompletionList([]) if is_outdated else as_list(suggestion)


async def _complete_in_menu(server: EditorServer, params: types.CompletionParams) -> types.CompletionList:
    capabilities = server.client_capabilities.text_document
    if capabilities and capabilities.inline_completion:
        return types.CompletionList(is_incomplete=False, items=[])
    uri = params.text_document.uri
    cursor = server.cursor_at(uri, params.position)
    text = (await server.suggest(uri, cursor)).text
    if not (cursor and text):
        return types.CompletionList(is_incomplete=True, items=[])
    item = _menu_item(cursor.prefix, text, server.encoding)
    await server.imports.add_to(item, uri, cursor.prefix, text)
    return types.CompletionList(is_incomplete=True, items=[item])


def _menu_item(prefix: str, suggestion: str, encoding: str) -> types.CompletionItem:
    position = position_of(prefix, len(prefix), encoding)
    # A menu filters its items by the word being typed, so the item replaces that word too.
    word = re.split(r"\W", prefix[-_LONGEST_WORD_CHARACTERS:])[-1]
    word_column = position.character - num_units(word, encoding)
    word_range = types.Range(types.Position(position.line, word_column), position)
    new_text = word + suggestion
    first_line = LINE_BREAK.split(new_text.strip())[0]
    return types.CompletionItem(
        label=first_line[:LABEL_CHARACTERS],
        kind=types.CompletionItemKind.Text,
        detail="repotune",
        filter_text=new_text,
        text_edit=types.TextEdit(word_range, new_text),
        insert_text_mode=types.InsertTextMode.AsIs,
    )
