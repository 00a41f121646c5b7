"""One HTTP request from body to reply: parsing, errors in each protocol's form, cancelling and streaming."""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Annotated, Any, TypeVar

from fastapi import Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from starlette.exceptions import HTTPException

from repotune.core.config.sections import Sampling
from repotune.core.engine.completer import Completion
from repotune.core.engine.scheduler import QueueFull
from repotune.core.engine.upstream_link import UpstreamError
from repotune.errors import RepotuneError
from repotune.serve.keys import MAIN_PROJECT, AccessKey
from repotune.serve.service import JobSpec, Limits, Service
from repotune.serve.worker import Caller, Crashed

MAX_BODY_BYTES = 2_000_000
MAX_JSON_DEPTH = 64
SSE = "text/event-stream"
JSON_LINES = "application/x-ndjson"

_BODY_SECONDS = 60
_PROJECT_PREFIX = re.compile("^/projects/([^/]+)(?=/)")
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 503: "unavailable_error"}

Stops = Annotated[
    tuple[Annotated[str, Field(max_length=256)], ...],
    Field(max_length=64, fail_fast=True),
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value),
]


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


EXPLAINED_ERRORS = (Refusal, RepotuneError, QueueFull, Crashed, HTTPException)
"""The errors that `refusal_for` has a status and a message for."""


class Body(BaseModel):
    """Fields that we do not know are passed over, and null means not given: clients send plenty of both."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None}


class Tunable(Body):
    """The sampling fields, which all three protocols name alike."""

    temperature: float | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    top_k: int = 0
    repeat_penalty: Annotated[float, Field(ge=0, le=100)] = 1.0
    seed: int = -1
    stop: Stops = ()

    def limits(self, max_tokens: int | None) -> Limits:
        """Return the limits that these fields ask for. Negative numbers mean off, as in llama.cpp."""
        sampling = Sampling(
            top_p=max(self.top_p, 1e-9),
            top_k=max(self.top_k, 0),
            repetition_penalty=max(self.repeat_penalty, 0.01) if self.repeat_penalty else 1.0,
            seed=self.seed % 2**63 if self.seed >= 0 else None,
        )
        tokens = None if max_tokens is None or max_tokens < 0 else max_tokens
        temperature = None if self.temperature is None else max(self.temperature, 0)
        return Limits(tokens, temperature, sampling, tuple(filter(None, self.stop)))


B = TypeVar("B", bound=Body)


async def read_body(request: Request, schema: type[B]) -> B:
    """Parse a request's body. The body may be read again, by another schema."""
    if not hasattr(request.state, "json"):
        request.state.json = await _read_json(request)
    try:
        return schema.model_validate(request.state.json)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"])) or "body"
        raise Refusal(400, f"`{field}`: {problem['msg']}.") from None


async def _read_json(request: Request) -> Any:
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            data = await _read_bytes(request)
    except TimeoutError:
        raise Refusal(408, f"The body did not arrive within {_BODY_SECONDS} seconds. Check Content-Length.") from None
    too_deep = Refusal(400, f"The body nests more than {MAX_JSON_DEPTH} lists or objects. Send a flatter one.")
    try:
        value = json.loads(data)
    except RecursionError:
        raise too_deep from None
    except ValueError:
        raise Refusal(400, "The body is not valid JSON.") from None
    if _is_too_deep(value):
        raise too_deep
    return value


async def _read_bytes(request: Request) -> bytearray:
    too_large = Refusal(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send only the text near the cursor.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_BODY_BYTES:
            raise too_large
    return data


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        children: list[Any] = []
        for parent in level:
            if type(parent) is dict:
                children += parent.values()
            elif type(parent) is list:
                children += parent
        level = children
    return any(isinstance(child, dict | list) for child in level)


def route_of(path: str) -> str:
    """Return a path without the `/projects/NAME` that any route may stand behind."""
    return _PROJECT_PREFIX.sub("", path)


def project_of(path: str) -> str:
    match = _PROJECT_PREFIX.match(path)
    return match[1] if match else MAIN_PROJECT


def refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail)
        case QueueFull():
            return Refusal(503, "The queue is full. Try again in a moment.")
        case UpstreamError():
            return Refusal(502, str(error))
        case Crashed():
            return Refusal(500, "The server failed on this request. Its log says where.")
        case _:
            return Refusal(400, str(error))


def error_response(path: str, status: int, message: str) -> Response:
    """Return an error in the form of the protocol that `path` belongs to."""
    headers = {"Retry-After": "1"} if status == 503 else None
    return JSONResponse(_error_body(path, status, message), status, headers)


def error_event(path: str, status: int, message: str) -> str:
    """Return the last piece of a stream that has failed after its status line went out."""
    body = _error_body(path, status, message)
    return json.dumps(body) + "\n" if route_of(path).startswith("/api/") else event(body)


def _error_body(path: str, status: int, message: str) -> dict[str, Any]:
    error_type = _ERROR_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    route = route_of(path)
    if route.startswith("/v1/"):
        return {"error": {"message": message, "type": error_type, "param": None, "code": None}}
    if route.startswith("/api/"):
        return {"error": message}
    return {"error": {"code": status, "message": message, "type": error_type}}


def service_of(request: Request) -> Service:
    service: Service = request.state.service
    return service.for_client(_client_name(request))


def opened_services(request: Request) -> list[Service]:
    """Return the services of all the projects that the request's key opens."""
    key: AccessKey | None = request.scope.get("user")
    return [service for name, service in request.state.projects.items() if key is None or key.opens(name)]


def _client_name(request: Request) -> str:
    """Return a digest, since many clients are remembered by their names, and a header can be long."""
    key: AccessKey | None = request.scope.get("user")
    user = key.user if key else None
    host = request.client.host if request.client else None
    own_name = request.headers.get("x-client-id") or request.headers.get("user-agent")
    return hashlib.sha256(json.dumps([user, host, own_name]).encode()).hexdigest()


def compact(value: Any) -> str:
    """Return JSON without spaces, since llama.vim discards a reply that has a space after `"content":`."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def event(value: Any) -> str:
    return f"data: {json.dumps(value, separators=(',', ':'))}\n\n"


async def answer(request: Request, spec: JobSpec, whole: Callable[[Completion], Any]) -> Response:
    async for _, completion, last in _run(request, spec, streaming=False):
        if last:
            reply = whole(completion)
    return Response(compact(reply), media_type="application/json")


async def stream(
    request: Request,
    spec: JobSpec,
    media_type: str,
    piece: Callable[[str], str],
    ending: Callable[[Completion], Iterable[str]],
) -> Response:
    updates = _run(request, spec, streaming=True)
    first = await anext(updates)  # a request that is refused is refused before the status line goes out

    async def chunks() -> AsyncIterator[str]:
        update: tuple[str, Completion, bool] | None = first
        while update:
            text, completion, last = update
            chunk = piece(text) if text else ""
            if last:
                chunk += "".join(ending(completion))
            if chunk:
                yield chunk
            try:
                update = await anext(updates, None)
            except EXPLAINED_ERRORS as error:
                refusal = refusal_for(error)
                yield error_event(request.scope["path"], refusal.status, str(refusal))
                return

    return StreamingResponse(chunks(), media_type=media_type, headers={"Cache-Control": "no-store"})


async def _run(request: Request, spec: JobSpec, streaming: bool) -> AsyncIterator[tuple[str, Completion, bool]]:
    """Yield the new text, the answer so far, and whether it is the last. A dropped connection cancels the job."""
    service = service_of(request)
    scheduler = service.worker.scheduler
    started = time.monotonic()
    caller = Caller(service.client, "x-client-id" in request.headers, spec.cursor, spec.is_warm_up)
    with service.metrics.refused.count_exceptions(QueueFull):
        job = service.worker.submit(spec.work, caller, streaming)
    service.metrics.queue.inc()

    async def cancel_on_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        scheduler.cancel(job)

    watching = asyncio.create_task(cancel_on_disconnect())
    num_sent_characters = 0
    try:
        with service.metrics.refused.count_exceptions(QueueFull):  # a waiting job can lose its place to another key's
            async for completion, last in job.updates():
                if last and completion.reason != "cancelled":
                    service.metrics.answered(completion.usage, time.monotonic() - started)
                yield completion.text[num_sent_characters:], completion, last
                num_sent_characters = max(num_sent_characters, len(completion.text))
    finally:
        service.metrics.queue.dec()
        watching.cancel()
        scheduler.cancel(job)
