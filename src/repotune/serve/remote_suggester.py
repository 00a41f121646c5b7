"""This suggester asks a running `repotune serve`. It loads no model, and does not import torch."""

import asyncio
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import httpx

from repotune.core.corpus.gate import ContextGate
from repotune.core.imports.missing import Insertion, has_unbound_names
from repotune.core.prompt.context.buffers import admitted
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.runs.usage import REMOTE, UsageLog
from repotune.errors import ConfigError
from repotune.serve.counting import UsageWriter
from repotune.serve.formatted import Cursor
from repotune.serve.suggester import Condition, ModelChoice, Progress, Suggestion

# Together these stay within the server's limit on a body, at four bytes a character.
_SIDE_CHARACTERS = 100_000
_BUFFER_CHARACTERS = 200_000
_TIMEOUT = httpx.Timeout(120, connect=5)  # a server that is still loading makes requests wait


def server_address(text: str, flag: str = "--server") -> str:
    """Return the URL of an address as people type it: `localhost:8012` will do."""
    address = text.strip()
    if "://" not in address:
        address = f"http://{address}"
    with suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and " " not in address:
            return str(url).rstrip("/")
    raise ConfigError(f"{flag} {text!r} is no address. Write it as in http://127.0.0.1:8012.")


class RemoteSuggester:
    def __init__(self, address: str, api_key: str | None) -> None:
        self.choice: ModelChoice | None = None
        self.usage = UsageWriter(UsageLog.without_a_run())  # what an editor reports stays on this machine
        self._condition = Condition("loading")
        # The server has a gate too, but only this machine knows its own ignore files, and what they name stays here.
        self._gate = ContextGate()
        self._address = server_address(address)
        headers = {b"X-Client-Id": uuid.uuid4().hex.encode()}
        if api_key:
            headers[b"Authorization"] = f"Bearer {api_key.strip()}".encode()
        # Code goes to the named server, and never through a proxy that the environment has set for the web.
        self._client = httpx.AsyncClient(base_url=self._address, headers=headers, timeout=_TIMEOUT, trust_env=False)

    def condition(self) -> Condition:
        return self._condition

    async def ready(self) -> str:
        await self._ask("GET", "/v1/models")
        return self._address

    async def suggest(self, cursor: Cursor, progress: Progress | None = None) -> Suggestion:
        asked = {"names": cursor.names, "manual": cursor.is_manual}
        reply = await self._ask("POST", "/infill", await self._body(cursor) | asked)
        tally = self.usage.tally_for(cursor.path, reply.get("confidence", 0), REMOTE) if cursor.is_reported else None
        alternatives = tuple(reply.get("alternatives", ()))
        return Suggestion(reply.get("content", ""), reply.get("why_silent", ""), alternatives, tally)

    async def imports(self, cursor: Cursor, suggestion: str) -> list[Insertion]:
        if not await asyncio.to_thread(has_unbound_names, cursor.path, cursor.prefix, suggestion, cursor.suffix):
            return []  # the usual case costs no request
        whole_file = {"input_prefix": cursor.prefix, "input_suffix": cursor.suffix, "content": suggestion}
        reply = await self._exchange("POST", "/imports", await self._body(cursor) | whole_file)
        return [Insertion(edit["line"], edit["column"], edit["text"]) for edit in reply.get("insertions", ())]

    async def warm(self, cursor: Cursor) -> None:
        with suppress(ConfigError):
            await self._ask("POST", "/infill", await self._body(cursor) | {"n_predict": 0})

    def opened(self, path: str, text: str) -> None:
        """A shared server reads only at known cursors, since its caches are for everyone's work in hand."""

    async def _body(self, cursor: Cursor) -> dict[str, Any]:
        files = await asyncio.to_thread(admitted, cursor.files, self._gate)
        return {
            "input_prefix": cursor.prefix[-_SIDE_CHARACTERS:],
            "input_suffix": cursor.suffix[:_SIDE_CHARACTERS],
            "path": cursor.path,
            "input_extra": _buffers_that_fit(files),
        }

    async def _ask(self, method: str, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Return the server's reply, and note whether there was one."""
        try:
            reply = await self._exchange(method, route, body)
        except ConfigError as error:
            self._condition = Condition("failed", failure=str(error))
            raise
        self._condition = Condition("ready", self._client.base_url.netloc.decode())
        return reply

    async def _exchange(self, method: str, route: str, body: dict[str, Any] | None) -> dict[str, Any]:
        try:
            response = await self._client.request(method, route, json=body)
            reply: dict[str, Any] = response.json()
            if response.is_success:
                return reply
            raise ConfigError(f"{self._address} refused: {reply['error']['message']}")
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise ConfigError(f"{self._address} does not answer ({cause}). Start `repotune serve` there.") from None
        except (ValueError, KeyError, TypeError):
            raise ConfigError(f"{self._address} is not a repotune server. Check --server.") from None


def _buffers_that_fit(files: Sequence[Snippet]) -> list[dict[str, Any]]:
    buffers: list[dict[str, Any]] = []
    characters_left = _BUFFER_CHARACTERS
    for file in reversed(files):  # the newest is last
        if len(file.text) <= characters_left:
            buffers.insert(0, {"filename": file.path, "text": file.text, "whole": file.whole})
            characters_left -= len(file.text)
    return buffers
