"""What a language server knows of an editor's work, and the next edit that follows from it."""

from lsprotocol import types

from repotune.core.corpus.diffs import Hunk, lines_of, outer_hunk
from repotune.core.corpus.text import normalize
from repotune.features.edits.changes import EditContext
from repotune.features.edits.elsewhere import regions_elsewhere
from repotune.features.edits.jobs import rewrite_job
from repotune.features.edits.recent import RecentEdits
from repotune.serve.local_suggester import LocalSuggester
from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.protocols.lsp_positions import offset_of


class OpenDocuments:
    def __init__(self, server: EditorServer) -> None:
        self.server = server
        self.texts: dict[str, str] = {}
        """The texts of the open documents that are not left alone, by URI."""
        self._recent = RecentEdits()
        server.open_listeners.append(self.texts.__setitem__)

        @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
        def changed(params: types.DidChangeTextDocumentParams) -> None:
            self._note(params.text_document.uri)

        @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
        def closed(params: types.DidCloseTextDocumentParams) -> None:
            self.texts.pop(params.text_document.uri, None)

    @property
    def suggester(self) -> LocalSuggester:
        suggester = self.server.suggester
        assert isinstance(suggester, LocalSuggester)
        return suggester

    async def next_edit(self, uri: str, position: types.Position, anywhere: bool = False) -> Hunk | None:
        """Return the next edit near a position, or else `anywhere` in its file, unless the file changes meanwhile."""
        source = self.texts.get(uri)
        if self.server.why_off(uri):
            return None
        service = await self.suggester.loaded()
        if source is None or self.texts.get(uri) != source:
            return None
        offset = offset_of(source, position, self.server.encoding)
        history = self._recent.history(uri, service.model.gate)
        here = EditContext.at_cursor(normalize(source[:offset]), normalize(source[offset:]), uri, history)
        for context in [here, *regions_elsewhere(here)] if anywhere else [here]:
            # Editors ask at every key or move of the cursor, so completions go first.
            completion = await self.suggester.run(rewrite_job(service, context), background=True)
            if completion.reason == "cancelled" or self.texts.get(uri) != source:
                return None
            rewritten = context.rewritten(completion.text or context.region)
            if rewritten != context.text:
                return outer_hunk(lines_of(context.text), lines_of(rewritten))
        return None

    def _note(self, uri: str) -> None:
        if self.server.why_left_alone(uri):  # it may have grown too large
            self.texts.pop(uri, None)
        elif uri in self.texts:
            before = self.texts[uri]
            self.texts[uri] = self.server.workspace.get_text_document(uri).source
            self._recent.note(uri, normalize(before), normalize(self.texts[uri]))
