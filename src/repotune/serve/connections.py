"""How connections end: when they stay silent, and when the server stops before their requests have been answered."""

import asyncio
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol, RequestResponseCycle

from repotune.serve.exchange import error_event, error_response

_GRACE_SECONDS = 5  # for the requests under way to end by themselves
_FAREWELL_SECONDS = 2  # for a client to take the error that ends its request
_SILENT_SECONDS = 30
_STOPPING = "The server is stopping. Try again in a moment."


class TimedConnection(H11Protocol):
    """A connection that is closed if it brings no whole request. Silent ones would otherwise use up every place."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _check_later(self) -> None:
        ended_request = self.cycle if self.cycle and self.cycle.response_complete else None
        self._timer = self.loop.call_later(_SILENT_SECONDS, self._close_if_silent, ended_request)

    def _close_if_silent(self, ended_request: RequestResponseCycle | None) -> None:
        if self.cycle is ended_request:
            self.transport.close()
        else:
            self._check_later()


class GracefulServer(uvicorn.Server):
    """This server cancels its last requests itself, since uvicorn would leave them no time to say why they end."""

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.timeout_graceful_shutdown = _GRACE_SECONDS + 2 * _FAREWELL_SECONDS
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._cancel_requests)
        await super().shutdown(sockets)

    def _cancel_requests(self) -> None:
        for task in self.server_state.tasks:
            task.cancel()


class Farewell:
    """This layer ends a request that the server has cancelled with a 503, or a stream with an error event."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        last_sent: Message | None = None

        async def send_and_note(message: Message) -> None:
            nonlocal last_sent
            await send(message)
            last_sent = message

        try:
            await self._app(scope, receive, send_and_note)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    if last_sent is None:
                        await error_response(scope["path"], 503, _STOPPING)(scope, receive, send)
                    elif last_sent.get("more_body"):
                        last_piece = error_event(scope["path"], 503, _STOPPING)
                        await send({"type": "http.response.body", "body": last_piece.encode()})
