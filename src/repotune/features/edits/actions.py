"""The next edit as an LSP code action, from the changes that the editor has reported."""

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
    recent, texts, places = RecentEdits(), dict[str, str](), PlaceActions(server, _ACTION)

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([_ACTION]))
    async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        uri, wanted, suggester = params.text_document.uri, params.context.only, server.suggester
        if uri not in texts or (wanted and not any(f"{_ACTION}.".startswith(f"{kind}.") for kind in wanted)):
            return []
        assert isinstance(suggester, LocalSuggester)
        source, service = texts[uri], await suggester.loaded()
        found = await rewrites(suggester, service, params) if service.model.knows_edits else []
        found += await places.find(service.model, dict(texts), uri) if uri in texts else []
        return found if texts.get(uri) == source else []

    async def rewrites(
        suggester: LocalSuggester, service: Service, params: types.CodeActionParams
    ) -> list[types.CodeAction]:
        source = texts.get(uri := params.text_document.uri, "")
        offset = offset_of(source, params.range.end, server.encoding)
        context = EditContext.at_cursor(normalize(source[:offset]), normalize(source[offset:]), uri, recent.history())
        # Editors ask for actions at every move of the cursor.
        region = (await suggester.run(rewrite_job(service, context), background=True)).text or context.region
        if (hunk := outer_hunk(lines_of(context.text), lines_of(context.rewritten(region)))) is None:
            return []
        shown = " ".join("".join(hunk.new).split())[:LABEL_CHARACTERS] or f"delete {hunk.end - hunk.start} line(s)"
        edit = types.WorkspaceEdit({uri: [_text_edit(source, hunk)]})
        return [types.CodeAction(f"Next edit, line {hunk.start + 1}: {shown}", _ACTION, edit=edit)]

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        if not server.why_left_alone(uri := params.text_document.uri):
            texts[uri] = params.text_document.text
            places.opened(uri, texts[uri])

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        if (uri := params.text_document.uri) in texts:
            before, texts[uri] = texts[uri], server.workspace.get_text_document(uri).source
            recent.note(uri, normalize(before), normalize(texts[uri]))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        texts.pop(params.text_document.uri, None)


def _text_edit(source: str, hunk: Hunk) -> types.TextEdit:
    """With the document's own line ends, and none added after its last line."""
    breaks, new = LINE_BREAK.findall(source), "".join(hunk.new)
    if hunk.end > len(breaks):
        new = "\n" * (hunk.start > len(breaks)) + new.removesuffix("\n")
    span = types.Range(types.Position(hunk.start, 0), types.Position(hunk.end, 0))
    return types.TextEdit(span, new.replace("\n", breaks[0] if breaks else "\n"))
