"""The language server: inline completion, plain completion for editors that lack it, and the next edit."""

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

from repotune.core.config.settings import Settings
from repotune.core.corpus.text import normalize
from repotune.features.edits.changes import EditContext, Hunk, lines_of, outer_hunk
from repotune.features.edits.recent import RecentEdits
from repotune.serve.formatted import Cursor
from repotune.serve.service import Limits, Service, open_service
from repotune.serve.worker import Caller, Job

_LINE_BREAK = re.compile(r"\r\n|\r|\n")  # LSP's own; str.splitlines knows many more
_UNIT_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_LABEL_CHARACTERS = 80
_ACTION = "refactor.rewrite.repotune"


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

    recent, texts, rewrites = RecentEdits(), dict[str, str](), set[Job]()

    async def suggest(uri: str, position: types.Position) -> tuple[str, str]:
        """The text before the cursor, and the suggestion."""
        document = server.workspace.text_documents.get(unquote(uri))  # as pygls files them
        if document is None:
            return "", ""
        offset = offset_of(document.source, position, encoding())
        cursor = Cursor(document.source[:offset], document.source[offset:], to_fs_path(uri) or "")
        for rewrite in rewrites:  # editors ask for actions at every move of the cursor, and a suggestion comes first
            service.worker.cancel(rewrite)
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

    async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        uri, wanted = params.text_document.uri, params.context.only
        if uri not in texts or (wanted and not any(f"{_ACTION}.".startswith(f"{kind}.") for kind in wanted)):
            return []
        source = texts[uri]
        offset = offset_of(source, params.range.end, encoding())
        context = EditContext.at_cursor(normalize(source[:offset]), normalize(source[offset:]), uri, recent.history())
        rewrites.add(job := service.worker.submit(service.rewrite(context).work, Caller("edits", named_itself=True)))
        try:
            region = [completion.text async for completion, _ in job.updates()][-1] or context.region
        finally:
            rewrites.discard(job)
            service.worker.cancel(job)
        hunk = outer_hunk(lines_of(context.text), lines_of(context.rewritten(region)))
        if hunk is None or texts.get(uri) != source:
            return []
        shown = " ".join("".join(hunk.new).split())[:_LABEL_CHARACTERS] or f"delete {hunk.end - hunk.start} line(s)"
        edit = types.WorkspaceEdit({uri: [_text_edit(source, hunk)]})
        return [types.CodeAction(f"Next edit, line {hunk.start + 1}: {shown}", _ACTION, edit=edit)]

    def opened(params: types.DidOpenTextDocumentParams) -> None:
        texts[params.text_document.uri] = params.text_document.text

    def changed(params: types.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        before, texts[uri] = texts.get(uri), server.workspace.get_text_document(uri).source
        if before is not None:
            recent.note(uri, normalize(before), normalize(texts[uri]))

    def closed(params: types.DidCloseTextDocumentParams) -> None:
        texts.pop(params.text_document.uri, None)

    if service.model.knows_edits:
        server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([_ACTION]))(actions)
        server.feature(types.TEXT_DOCUMENT_DID_OPEN)(opened)
        server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(changed)
        server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(closed)
    return server


def _text_edit(source: str, hunk: Hunk) -> types.TextEdit:
    """With the document's own line ends, and none added after its last line."""
    breaks, new = _LINE_BREAK.findall(source), "".join(hunk.new)
    if hunk.end > len(breaks):
        new = "\n" * (hunk.start > len(breaks)) + new.removesuffix("\n")
    span = types.Range(types.Position(hunk.start, 0), types.Position(hunk.end, 0))
    return types.TextEdit(span, new.replace("\n", breaks[0] if breaks else "\n"))


def offset_of(text: str, position: types.Position, encoding: str) -> int:
    """A position past the end of its line, or of the text, means that end."""
    starts = [0, *(match.end() for match in islice(_LINE_BREAK.finditer(text), position.line))]
    if position.line >= len(starts):
        return len(text)
    end = _LINE_BREAK.search(text, starts[-1])
    codec, width = _UNIT_CODECS[encoding]
    units = text[starts[-1] : end.start() if end else None].encode(codec, "replace")
    return starts[-1] + len(units[: position.character * width].decode(codec, "ignore"))
