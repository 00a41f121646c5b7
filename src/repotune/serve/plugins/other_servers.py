"""Names and definitions from the user's other language servers, which only the editor can reach.

A suggestion waits for them just once, and briefly. What comes later serves the next keys.
"""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from lsprotocol import types
from pydantic import BaseModel, NonNegativeInt, TypeAdapter, ValidationError
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from repotune.core.corpus import text as texts
from repotune.core.corpus.diffs import lines_of
from repotune.core.engine.offered import takes_offered_names
from repotune.core.prompt.context.snippets import Snippet
from repotune.serve.fields import MAX_OFFERED_NAMES, Name, NameList
from repotune.serve.protocols.lsp_positions import position_of

if TYPE_CHECKING:
    from repotune.serve.protocols.lsp import EditorServer

DEADLINE_SECONDS = 0.1

_GIVING_UP_SECONDS = 5
_KEPT_DEFINITIONS = 4
_DEFINITION_LINES = 30
_MAX_FILE_BYTES = 1_000_000
_LINE_END_CHARACTERS = 300
_BEGUN_NAME = re.compile(r"\b\w+\Z")
_RECEIVER = re.compile(r"\b(\w+)(?:\??\.|::|->)\Z")
_OPEN_CALL = re.compile(r"\b(\w+)\((?:[^()]|\([^()]*\))*\Z")
_NAMES = TypeAdapter(NameList)


class _DefinedAt(BaseModel):
    uri: Name
    line: NonNegativeInt


@dataclass(frozen=True)
class _Question:
    place: tuple[str, int, str]
    """The document, the offset of the line, and the line up to what is asked about."""
    answering: asyncio.Task[None]
    deadline: float


class OtherServers:
    def __init__(self, server: "EditorServer") -> None:
        self._server = server
        self._latest: dict[str, _Question] = {}  # by kind
        self._names: tuple[str, ...] = ()
        self._definitions: dict[tuple[str, int], Snippet] = {}

    async def ask(self, uri: str, prefix: str) -> tuple[tuple[str, ...], list[Snippet]]:
        """Return the names that may follow `prefix`, and the definitions that were found most recently."""
        line_start = max(prefix.rfind("\n") + 1, len(prefix) - _LINE_END_CHARACTERS)
        before = _BEGUN_NAME.sub("", prefix[line_start:])
        columns = {}
        if takes_offered_names(before.encode(errors="replace")):
            columns["names"] = len(before)
        if receiver := _RECEIVER.search(before):
            columns["typeDefinition"] = receiver.end(1) - 1
        if call := _OPEN_CALL.search(before):
            columns["definition"] = call.end(1) - 1

        for kind, column in columns.items():
            place = (uri, line_start, before[: column + 1])
            if kind not in self._latest or self._latest[kind].place != place:
                self._put_question(kind, place, position_of(prefix, line_start + column, self._server.encoding))
        for question in [self._latest[kind] for kind in columns]:
            await asyncio.wait([question.answering], timeout=max(0, question.deadline - time.monotonic()))
        definitions = [found for (file, _), found in self._definitions.items() if not self._server.why_silent(file)]
        return self._names if "names" in columns else (), definitions

    def _put_question(self, kind: str, place: tuple[str, int, str], position: types.Position) -> None:
        if kind in self._latest:
            self._latest[kind].answering.cancel()
        uri = place[0]
        params = {"textDocument": {"uri": uri}, "position": position}
        if kind == "names":
            self._names = ()
            work = self._get_names(params)
        else:
            work = self._get_definition(uri, params | {"kind": kind})
        answering = asyncio.create_task(work)
        self._latest[kind] = _Question(place, answering, time.monotonic() + DEADLINE_SECONDS)

    async def _request(self, method: str, params: dict[str, Any]) -> list[Any]:
        """Return the editor's list, or an empty one if it sends anything else, or nothing for long."""
        with suppress(JsonRpcException, TimeoutError):
            asking = self._server.protocol.send_request_async(method, params)
            reply = await asyncio.wait_for(asking, _GIVING_UP_SECONDS)
            return reply if isinstance(reply, list) else []
        return []

    async def _get_names(self, params: dict[str, Any]) -> None:
        names = await self._request("repotune/names", params)
        with suppress(ValidationError):
            self._names = _NAMES.validate_python(names[:MAX_OFFERED_NAMES])

    async def _get_definition(self, own_uri: str, params: dict[str, Any]) -> None:
        try:
            place = _DefinedAt.model_validate((await self._request("repotune/definitions", params))[0])
        except (IndexError, ValidationError):
            return
        if unquote(place.uri) == unquote(own_uri):  # the cursor's own file is searched anyway
            return
        document = self._server.workspace.text_documents.get(unquote(place.uri))
        source = document.source if document else await asyncio.to_thread(_saved_text, place.uri)
        if text := "".join(lines_of(source)[place.line : place.line + _DEFINITION_LINES]):
            self._definitions[place.uri, place.line] = Snippet(to_fs_path(place.uri) or place.uri, text)
        while len(self._definitions) > _KEPT_DEFINITIONS:
            del self._definitions[next(iter(self._definitions))]


def _saved_text(uri: str) -> str:
    """The text has yet to pass the gate, as all of an editor's files have."""
    with suppress(OSError, ValueError, texts.Unreadable):
        file = Path(to_fs_path(uri) or "")
        if file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES:
            return texts.decode(file.read_bytes())
    return ""
