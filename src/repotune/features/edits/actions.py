"""The next edit as an LSP code action, from the changes that the editor has reported."""

from collections.abc import Sequence

from lsprotocol import types

from repotune.core.corpus.diffs import Hunk
from repotune.features.edits.documents import OpenDocuments
from repotune.features.edits.place_actions import PlaceActions
from repotune.serve.protocols.lsp import LABEL_CHARACTERS
from repotune.serve.protocols.lsp_positions import LINE_BREAK

_ACTION = "refactor.rewrite.repotune"


def add_edit_actions(documents: OpenDocuments) -> None:
    server = documents.server
    texts = documents.texts
    places = PlaceActions(server, _ACTION)
    server.open_listeners.append(places.opened)

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([_ACTION]))
    async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        uri = params.text_document.uri
        if uri not in texts or server.why_off(uri) or not _is_wanted(params.context.only):
            return []
        source = texts[uri]
        service = await documents.suggester.loaded()
        found = []
        is_shown_unasked = server.plugin is not None
        if not is_shown_unasked and (hunk := await documents.next_edit(uri, params.range.end)):
            edit = types.WorkspaceEdit({uri: [_text_edit(source, hunk)]})
            found.append(types.CodeAction(_title(hunk), _ACTION, edit=edit))
        if uri in texts:  # the document may have been closed or changed during any wait
            found += await places.find(service.model, dict(texts), uri)
        return found if texts.get(uri) == source else []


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
