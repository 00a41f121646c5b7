"""The next edit as an LSP code action, from the changes that the editor has reported."""

from collections.abc import Sequence

from lsprotocol import types

from repotune.core.corpus.diffs import Hunk, lines_of, outer_hunk
from repotune.core.corpus.text import normalize
from repotune.features.edits.changes import EditContext
from repotune.features.edits.jobs import rewrite_job
from repotune.features.edits.place_actions import PlaceActions
from repotune.features.edits.recent import RecentEdits
from repotune.serve.local_suggester import LocalSuggester
from repotune.serve.protocols.lsp import LABEL_CHARACTERS, LINE_BREAK, EditorServer, offset_of
from repotune.serve.service import Service

_ACTION = "refactor.rewrite.repotune"


def add_edit_actions(server: EditorServer) -> None:
    recent = RecentEdits()
    places = PlaceActions(server, _ACTION)
    texts: dict[str, str] = {}  # of the open documents, by URI

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([_ACTION]))
    async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        uri = params.text_document.uri
        if uri not in texts or not _is_wanted(params.context.only):
            return []
        suggester = server.suggester
        assert isinstance(suggester, LocalSuggester)
        source = texts[uri]
        service = await suggester.loaded()
        found = await rewrites(suggester, service, params) if service.model.knows_edits else []
        if uri in texts:  # the document may have been closed or changed during any wait
            found += await places.find(service.model, dict(texts), uri)
        return found if texts.get(uri) == source else []

    async def rewrites(
        suggester: LocalSuggester, service: Service, params: types.CodeActionParams
    ) -> list[types.CodeAction]:
        uri = params.text_document.uri
        source = texts.get(uri, "")
        offset = offset_of(source, params.range.end, server.encoding)
        history = recent.history(uri, service.model.gate)
        context = EditContext.at_cursor(normalize(source[:offset]), normalize(source[offset:]), uri, history)
        # Editors ask for actions at every move of the cursor.
        completion = await suggester.run(rewrite_job(service, context), background=True)
        rewritten = context.rewritten(completion.text or context.region)
        hunk = outer_hunk(lines_of(context.text), lines_of(rewritten))
        if hunk is None:
            return []
        edit = types.WorkspaceEdit({uri: [_text_edit(source, hunk)]})
        return [types.CodeAction(_title(hunk), _ACTION, edit=edit)]

    def opened(uri: str, text: str) -> None:
        texts[uri] = text
        places.opened(uri, text)

    server.open_listeners.append(opened)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        if server.why_left_alone(uri):  # it may have grown too large
            texts.pop(uri, None)
        elif uri in texts:
            before = texts[uri]
            texts[uri] = server.workspace.get_text_document(uri).source
            recent.note(uri, normalize(before), normalize(texts[uri]))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        texts.pop(params.text_document.uri, None)


def _is_wanted(kinds: Sequence[str] | None) -> bool:
    """Return whether an editor that asks only for these kinds of action wants ours. Kinds nest at their dots."""
    return not kinds or any(f"{_ACTION}.".startswith(f"{kind}.") for kind in kinds)


def _title(hunk: Hunk) -> str:
    words = "".join(hunk.new).split()
    summary = " ".join(words)[:LABEL_CHARACTERS] or f"delete {hunk.end - hunk.start} line(s)"
    return f"Next edit, line {hunk.start + 1}: {summary}"


def _text_edit(source: str, hunk: Hunk) -> types.TextEdit:
    """Return a hunk as an edit with the document's own line ends, and with none added after its last line."""
    line_breaks = LINE_BREAK.findall(source)
    new_text = "".join(hunk.new)
    if hunk.end > len(line_breaks):
        new_text = new_text.removesuffix("\n")
        if hunk.start > len(line_breaks):
            new_text = "\n" + new_text
    span = types.Range(types.Position(hunk.start, 0), types.Position(hunk.end, 0))
    return types.TextEdit(span, new_text.replace("\n", line_breaks[0] if line_breaks else "\n"))
