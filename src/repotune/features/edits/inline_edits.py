"""The next edit by Copilot's extension of LSP, which sidekick.nvim and copilot-lsp call."""

from typing import Any

from lsprotocol import types

from repotune.core.corpus.diffs import Hunk
from repotune.errors import RepotuneError
from repotune.features.edits.documents import OpenDocuments
from repotune.serve.protocols.lsp_positions import LINE_BREAK, position_of

INLINE_EDIT = "textDocument/copilotInlineEdit"


def add_inline_edits(documents: OpenDocuments) -> None:
    server = documents.server

    @server.feature(INLINE_EDIT)
    async def inline_edit(params: Any) -> dict[str, list[dict[str, Any]]]:
        """The answer is never null and never an error, since a client would fail on the one and show the other."""
        try:
            uri = str(params.textDocument.uri)
            position = types.Position(params.position.line, params.position.character)
        except (AttributeError, TypeError, ValueError):
            return {"edits": []}
        try:
            hunk = await documents.next_edit(uri, position, anywhere=True)
        except RepotuneError:  # a model that did not load has been reported already
            hunk = None
        if hunk is None:
            return {"edits": []}
        span, text = within_lines(documents.texts[uri], hunk, server.encoding)
        version = getattr(params.textDocument, "version", server.workspace.get_text_document(uri).version)
        return {"edits": [{"text": text, "range": span, "textDocument": {"uri": uri, "version": version}}]}


def within_lines(source: str, hunk: Hunk, encoding: str) -> tuple[types.Range, str]:
    """Return a hunk as a range and its new text. Clients draw every line that a range touches, so it touches few.

    Both ends lie at an end of a line, which a client finds even if it counts columns in UTF-16 whatever was agreed.
    """
    lines = LINE_BREAK.split(source)
    first_break = LINE_BREAK.search(source)
    line_break = first_break[0] if first_break else "\n"
    text = "".join(hunk.new).replace("\n", line_break)

    def end_of(line: int) -> types.Position:
        return types.Position(line, position_of(lines[line], len(lines[line]), encoding).character)

    start = types.Position(hunk.start, 0)
    if hunk.new and hunk.start < hunk.end:
        return types.Range(start, end_of(hunk.end - 1)), text.removesuffix(line_break)
    if hunk.start == 0:
        return types.Range(start, types.Position(hunk.end, 0)), text
    return types.Range(end_of(hunk.start - 1), end_of(hunk.end - 1)), (line_break + text).removesuffix(line_break)
