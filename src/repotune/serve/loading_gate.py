"""Giving a request its service. While that loads, `/health` says so at once, and any other request waits."""

import asyncio
from concurrent.futures import Future

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from repotune.serve.exchange import error_response, route_of
from repotune.serve.service import Service

_HEALTH_PATHS = {"/health", "/v1/health"}


class LoadingGate:
    def __init__(self, app: FastAPI, service: Future[Service]) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._service.done() and route_of(scope["path"]) not in _HEALTH_PATHS:
            await asyncio.wait([asyncio.wrap_future(self._service)])
        if self._service.done() and self._service.exception() is None:
            await self._hand_on(self._service.result(), scope, receive, send)
        else:
            await error_response(scope["path"], 503, "Loading the model.")(scope, receive, send)

    async def _hand_on(self, service: Service, scope: Scope, receive: Receive, send: Send) -> None:
        if project_path := scope["path"].removesuffix(route_of(scope["path"])):
            if (project := service.projects.get(project_path.rpartition("/")[2])) is None:
                await error_response(scope["path"], 404, "The server has no such project.")(scope, receive, send)
                return
            service = project
        await self._app({**scope, "root_path": project_path, "state": {"service": service}}, receive, send)
