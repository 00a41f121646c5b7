"""The language server adds the imports of a suggestion: by a command after an inline item, or with a menu's item."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from rapidfuzz.distance import Prefix

from repotune.core.corpus.text import normalize
from repotune.core.imports.missing import may_need_imports
from repotune.errors import RepotuneError
from repotune.serve.formatted import Cursor
from repotune.serve.protocols.lsp_positions import LINE_BREAK, num_units, position_of

if TYPE_CHECKING:
    from repotune.serve.protocols.lsp import EditorServer

_ADD_IMPORTS = "repotune.addImports"
_EDITOR_SECONDS = 5


class ImportEdits:
    def __init__(self, server: "EditorServer") -> None:
        self._server = server
        self._applying = asyncio.Lock()
        self._edited_version: tuple[str, int | None] | None = None

        @server.command(_ADD_IMPORTS)
        async def add_imports(uri: str, position: types.Position, suggestion: str) -> None:
            await self.add_for(uri, position, suggestion)

    async def add_for(self, uri: str, position: types.Position, suggestion: str) -> None:
        """Have the editor add the imports of a suggestion that it has inserted at a position."""
        async with self._applying:
            await self._apply(uri, position, suggestion)

    def command(self, uri: str, position: types.Position, suggestion: str) -> types.Command | None:
        """Return the command that an editor runs once it has inserted a suggestion. Until then nothing is searched."""
        document = self._server.workspace.text_documents.get(unquote(uri))
        if document is None or not may_need_imports(uri, len(document.source), suggestion):
            return None
        workspace = self._server.client_capabilities.workspace
        if not (workspace and workspace.apply_edit):
            return None
        place = {"line": position.line, "character": position.character}
        return types.Command("Add the imports", _ADD_IMPORTS, arguments=[uri, place, suggestion])

    async def moves_text_of(self, uri: str, version: int | None) -> bool:
        """Return whether an import goes into this version of a document, which outdates a suggestion's position."""
        async with self._applying:
            return self._edited_version == (uri, version)

    async def add_to(self, item: types.CompletionItem, uri: str, prefix: str, suggestion: str) -> None:
        """Give a menu's item the imports of its suggestion, which was made after `prefix`."""
        cursor = self._server.cursor_at(uri, position_of(prefix, len(prefix), self._server.encoding))
        if cursor is None or cursor.prefix != prefix or not isinstance(item.text_edit, types.TextEdit):
            return
        edits = await self._edits(cursor, suggestion)
        if edits and edits[-1].range.end < item.text_edit.range.start:  # LSP forbids edits that touch the item's own
            item.additional_text_edits = edits

    async def _apply(self, uri: str, position: types.Position, suggestion: str) -> None:
        cursor = self._server.cursor_at(uri, position)
        if cursor is None or self._version(uri) == self._edited_version:  # the editor has yet to report the last edit
            return
        suffix = normalize(cursor.suffix)
        accepted = _accepted_part(normalize(suggestion), suffix)
        edits = await self._edits(replace(cursor, suffix=suffix[len(accepted) :]), accepted)
        # The edits lie before the suggestion, so they hold while the user types on. That is why they name no version.
        present = self._server.cursor_at(uri, position)
        if not edits or present is None or present.prefix != cursor.prefix:
            return
        self._edited_version = self._version(uri)
        params = types.ApplyWorkspaceEditParams(types.WorkspaceEdit({uri: edits}))  # Neovim would print a label
        with suppress(JsonRpcException, TimeoutError):
            await asyncio.wait_for(asyncio.shield(self._server.workspace_apply_edit_async(params)), _EDITOR_SECONDS)

    def _version(self, uri: str) -> tuple[str, int | None]:
        return uri, self._server.workspace.text_documents[unquote(uri)].version

    async def _edits(self, cursor: Cursor, suggestion: str) -> list[types.TextEdit]:
        try:
            insertions = await self._server.suggester.imports(cursor, suggestion)
        except RepotuneError:  # an older server has no imports, and its suggestions are still good
            return []
        lines = LINE_BREAK.split(cursor.prefix) if insertions else []
        edits = []
        for insertion in insertions:
            column = num_units(lines[insertion.line][: insertion.column], self._server.encoding)
            position = types.Position(insertion.line, column)
            edits.append(types.TextEdit(types.Range(position, position), insertion.text))
        return edits


def _accepted_part(suggestion: str, text: str) -> str:
    """Return as much of a suggestion as the text starts with, in whole words. An editor may have taken only some."""
    common = suggestion[: Prefix.similarity(suggestion, text)]
    ends_in_word = re.match(r"\w", suggestion[len(common) :]) or re.match(r"\w", text[len(common) :])
    return re.sub(r"\b\w+\Z", "", common) if ends_in_word else common
