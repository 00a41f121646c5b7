"""The language server: inline completion, and plain completion for editors that lack it."""

import logging
import re
from collections.abc import Callable, Iterable
from importlib.metadata import version
from itertools import islice
from typing import Any
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCRequestMessage, LanguageServerProtocol
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument

from repotune.core.prompt.context.snippets import Snippet
from repotune.serve.formatted import Cursor
from repotune.serve.service import JobSpec, Limits, Service
from repotune.serve.worker import Caller, Job

LINE_BREAK = re.compile(r"\r\n|\r|\n")  # LSP's own; str.splitlines knows many more
_UNIT_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
LABEL_CHARACTERS = 80
_MALFORMED = "repotune/malformedRequest"
_CURSOR_MOVED = "repotune/cursorMoved"  # a notification of our own, since LSP does not say where the cursor is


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
    def __init__(self, service: Service) -> None:
        # pygls applies partial changes by its own idea of a line, so editors are asked for the whole text.
        super().__init__(
            "repotune", version("repotune"), types.TextDocumentSyncKind.Full, protocol_cls=_AnsweringProtocol
        )
        self.service = service
        self._background: set[Job] = set()
        self.feature(_MALFORMED)(_refuse)
        self.feature(_CURSOR_MOVED)(_read_ahead)
        self.feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())(_inline)
        self.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", "(", " "]))(
            _plain
        )

    @property
    def encoding(self) -> str:
        """What the editor counts columns in."""
        agreed = self.workspace.position_encoding or "utf-16"
        return str(getattr(agreed, "value", agreed))

    async def run(self, spec: JobSpec, background: bool = False) -> str:
        """The job's text. One in the `background` gives way to any other, since a suggestion comes first."""
        worker = self.service.worker
        if not background:
            for waiting in self._background:
                worker.cancel(waiting)
        job = worker.submit(spec.work, Caller("background" if background else "editor", named_itself=True))
        if background:
            self._background.add(job)
        try:
            return [completion.text async for completion, _ in job.updates()][-1]
        finally:
            self._background.discard(job)
            worker.cancel(job)  # the editor may have cancelled the request

    def _other_buffers(self, own: TextDocument) -> tuple[Snippet, ...]:
        """They may hold code that is not saved yet."""
        others = (other for other in self.workspace.text_documents.values() if other is not own)
        files = ((to_fs_path(other.uri), other.source) for other in others if other.uri.startswith("file:"))
        return tuple(Snippet(self.service.model.corpus_path(path or ""), text, whole=True) for path, text in files)

    async def suggest(self, uri: str, position: types.Position) -> tuple[str, str]:
        """The text before the cursor, and the suggestion."""
        cursor = self.cursor_at(uri, position)
        return (cursor.prefix, await self.run(self.service.fill(cursor, Limits()))) if cursor else ("", "")

    def cursor_at(self, uri: str, position: types.Position) -> Cursor | None:
        document = self.workspace.text_documents.get(unquote(uri))  # as pygls files them
        if document is None:
            return None
        text, offset = document.source, offset_of(document.source, position, self.encoding)
        return Cursor(text[:offset], text[offset:], to_fs_path(uri) or "", self._other_buffers(document))


def serve_stdio(service: Service, extend: Iterable[Callable[[EditorServer], None]]) -> None:
    logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)  # its messages quote whole documents
    server = EditorServer(service)
    for add_features in extend:
        add_features(server)
    server.start_io()


def _refuse(server: EditorServer, method: object) -> None:
    raise JsonRpcInvalidParams(f"The params of {method} lack a field that LSP requires, or have one out of range.")


def _read_ahead(server: EditorServer, params: Any) -> None:
    """`params` has a `textDocument` and a `position`, as a request for a completion has."""
    position = types.Position(params.position.line, params.position.character)
    if cursor := server.cursor_at(params.textDocument.uri, position):
        server.service.warm(cursor)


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
    codec, width = _UNIT_CODECS[server.encoding]
    start = max(0, params.position.character - len(word.encode(codec, "surrogatepass")) // width)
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
