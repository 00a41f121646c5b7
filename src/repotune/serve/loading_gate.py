"""The gate gives a request its service. While that loads, `/health` says so at once, and other requests wait."""

import asyncio
from concurrent.futures import Future

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from repotune.serve.exchange import error_response, project_of, route_of
from repotune.serve.keys import MAIN_PROJECT
from repotune.serve.service import Service

_HEALTH_PATHS = {"/health", "/v1/health"}


class LoadingGate:
    def __init__(self, app: FastAPI, service: Future[Service]) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._service.done() and route_of(scope["path"]) not in _HEALTH_PATHS:
            await asyncio.wait([asyncio.wrap_future(self._service)])
        if self._service.done() and self._service.exception() is None:
            await self._hand_on(self._service.result(), scope, receive, send)
        else:
            await error_response(scope["path"], 503, "Loading the model.")(scope, receive, send)

    async def _hand_on(self, service: Service, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on with the main service, or with the project's if its path starts with `/projects/NAME`."""
        projects = {MAIN_PROJECT: service, **service.projects}
        project = projects.get(project_of(scope["path"]))
        if project is None:
            await error_response(scope["path"], 404, "The server has no such project.")(scope, receive, send)
            return
        root_path = scope["path"].removesuffix(route_of(scope["path"]))
        state = {"service": project, "projects": projects}
        await self._app({**scope, "root_path": root_path, "state": state}, receive, send)
