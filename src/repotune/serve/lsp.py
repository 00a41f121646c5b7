"""The language server: inline completion, and plain completion for editors that lack it."""

import logging
import re
from collections.abc import Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from repotune.config.settings import Settings
from repotune.prompt.formatted import Cursor
from repotune.serve.service import Limits, Service, open_service
from repotune.serve.worker import Caller

_LINE_BREAK = re.compile(r"\r\n|\r|\n")  # LSP's own; str.splitlines knows many more
_UNIT_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_LABEL_CHARACTERS = 80


def serve_stdio(name: str, repositories: Sequence[Path], settings: Settings) -> None:
    service = open_service(name, repositories, settings)
    logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)  # its messages quote whole documents
    try:
        build_server(service).start_io()
    finally:
        service.close()


def build_server(service: Service) -> LanguageServer:
    # pygls applies partial changes by its own idea of a line, so editors are asked for the whole text.
    server = LanguageServer("repotune", version("repotune"), types.TextDocumentSyncKind.Full)

    def encoding() -> str:
        agreed = server.workspace.position_encoding or "utf-16"
        return str(getattr(agreed, "value", agreed))

    async def suggest(uri: str, position: types.Position) -> tuple[str, str]:
        """The text before the cursor, and the suggestion."""
        document = server.workspace.text_documents.get(unquote(uri))  # as pygls files them
        if document is None:
            return "", ""
        offset = offset_of(document.source, position, encoding())
        cursor = Cursor(document.source[:offset], document.source[offset:], to_fs_path(uri) or "")
        job = service.worker.submit(service.fill(cursor, Limits()).work, Caller("editor", named_itself=True))
        try:
            return cursor.prefix, [completion.text async for completion, _ in job.updates()][-1]
        finally:
            service.worker.cancel(job)  # the editor may have cancelled the request

    @server.feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())
    async def inline(params: types.InlineCompletionParams) -> types.InlineCompletionList:
        _, text = await suggest(params.text_document.uri, params.position)
        item = types.InlineCompletionItem(text, range=types.Range(params.position, params.position))
        return types.InlineCompletionList([item] if text else [])

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", "(", " "]))
    async def plain(params: types.CompletionParams) -> types.CompletionList:
        abilities = server.client_capabilities.text_document
        if abilities and abilities.inline_completion:
            return types.CompletionList(is_incomplete=False, items=[])
        prefix, text = await suggest(params.text_document.uri, params.position)
        # A menu filters its items by the word being typed, so the item replaces that word too.
        word = re.split(r"\W", prefix[-200:])[-1]
        codec, width = _UNIT_CODECS[encoding()]
        start = max(0, params.position.character - len(word.encode(codec, "surrogatepass")) // width)
        edit = types.TextEdit(types.Range(types.Position(params.position.line, start), params.position), word + text)
        item = types.CompletionItem(
            label=_LINE_BREAK.split(edit.new_text.strip())[0][:_LABEL_CHARACTERS],
            kind=types.CompletionItemKind.Text,
            detail="repotune",
            filter_text=edit.new_text,
            text_edit=edit,
            insert_text_mode=types.InsertTextMode.AsIs,
        )
        return types.CompletionList(is_incomplete=True, items=[item] if text else [])

    return server


def offset_of(text: str, position: types.Position, encoding: str) -> int:
    """A position past the end of its line, or of the text, means that end."""
    starts = [0, *(match.end() for match in islice(_LINE_BREAK.finditer(text), position.line))]
    if position.line >= len(starts):
        return len(text)
    end = _LINE_BREAK.search(text, starts[-1])
    codec, width = _UNIT_CODECS[encoding]
    units = text[starts[-1] : end.start() if end else None].encode(codec, "replace")
    return starts[-1] + len(units[: position.character * width].decode(codec, "ignore"))
