"""Suggestions from a running `repotune serve`. This side loads no model, and does not import torch."""

import uuid
from contextlib import suppress
from typing import Any

import httpx

from repotune.errors import ConfigError
from repotune.serve.formatted import Cursor
from repotune.serve.suggester import Suggestion

_SIDE_CHARACTERS, _BUFFER_CHARACTERS = 100_000, 200_000  # within the server's limit on a body, at four bytes each
_TIMEOUT = httpx.Timeout(120, connect=5)  # a server that is still loading makes requests wait


def server_address(text: str, flag: str = "--server") -> str:
    """As people type it: `localhost:8012` will do."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text.strip() if "://" in text else f"http://{text.strip()}")
        if url.scheme in ("http", "https") and url.host and " " not in text.strip():
            return str(url).rstrip("/")
    raise ConfigError(f"{flag} {text!r} is no address. Write it as in http://127.0.0.1:8012.")


class RemoteSuggester:
    def __init__(self, address: str, api_key: str | None) -> None:
        self._address = server_address(address)
        headers = {b"X-Client-Id": uuid.uuid4().hex.encode()}
        if api_key:
            headers[b"Authorization"] = f"Bearer {api_key.strip()}".encode()
        # Code goes to the named server, and never through a proxy that the environment has set for the web.
        self._client = httpx.AsyncClient(base_url=self._address, headers=headers, timeout=_TIMEOUT, trust_env=False)

    async def ready(self) -> str:
        await self._ask("GET", "/v1/models")
        return self._address

    async def suggest(self, cursor: Cursor) -> Suggestion:
        reply = await self._ask("POST", "/infill", _body(cursor))
        return Suggestion(reply.get("content", ""), reply.get("why_silent", ""))

    async def warm(self, cursor: Cursor) -> None:
        with suppress(ConfigError):
            await self._ask("POST", "/infill", _body(cursor) | {"n_predict": 0})

    async def _ask(self, method: str, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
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


def _body(cursor: Cursor) -> dict[str, Any]:
    buffers, room = list[dict[str, Any]](), _BUFFER_CHARACTERS
    for file in reversed(cursor.files):  # the newest is last
        if len(file.text) <= room:
            buffers.insert(0, {"filename": file.path, "text": file.text, "whole": True})
            room -= len(file.text)
    prefix, suffix = cursor.prefix[-_SIDE_CHARACTERS:], cursor.suffix[:_SIDE_CHARACTERS]
    return {"input_prefix": prefix, "input_suffix": suffix, "path": cursor.path, "input_extra": buffers}
