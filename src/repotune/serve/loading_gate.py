"""Answering while the model loads: `/health` says so at once, and any other request waits for it."""

import asyncio
from concurrent.futures import Future

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from repotune.serve.exchange import error_response
from repotune.serve.service import Service

_HEALTH_PATHS = {"/health", "/v1/health"}


class LoadingGate:
    def __init__(self, app: FastAPI, service: Future[Service]) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._service.done() and scope["path"] not in _HEALTH_PATHS:
            await asyncio.wait([asyncio.wrap_future(self._service)])
        if self._service.done() and self._service.exception() is None:
            self._app.state.service = self._service.result()
            await self._app(scope, receive, send)
        else:
            await error_response(scope["path"], 503, "Loading the model.")(scope, receive, send)
