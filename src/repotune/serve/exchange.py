"""One HTTP request from body to reply: parsing, errors in each protocol's form, cancelling and streaming."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Annotated, Any, TypeVar

from fastapi import Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from repotune.core.config.sections import Sampling
from repotune.core.engine.completer import Completion
from repotune.serve.service import JobSpec, Limits, Service
from repotune.serve.worker import Caller, QueueFull

MAX_BODY_BYTES = 2_000_000
SSE, JSON_LINES = "text/event-stream", "application/x-ndjson"

Stops = Annotated[
    tuple[Annotated[str, Field(max_length=256)], ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value),
    Field(max_length=64),
]


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Body(BaseModel):
    """Fields that we do not know are passed over, and null means not given: clients send plenty of both."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, values: Any) -> Any:
        return (
            {key: value for key, value in values.items() if value is not None} if isinstance(values, dict) else values
        )


class Tunable(Body):
    """The sampling fields, which all three protocols name alike."""

    temperature: float | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    top_k: int = 0
    repeat_penalty: Annotated[float, Field(ge=0, le=100)] = 1.0
    seed: int = -1
    stop: Stops = ()

    def limits(self, max_tokens: int | None) -> Limits:
        """Negative numbers mean off, as in llama.cpp."""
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
    """It may be read again, by another schema."""
    if not hasattr(request.state, "json"):
        request.state.json = await _read_json(request)
    try:
        return schema.model_validate(request.state.json)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refusal(400, f"`{'.'.join(map(str, problem['loc'])) or 'body'}`: {problem['msg']}.") from None


async def _read_json(request: Request) -> Any:
    too_large = Refusal(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send only the text near the cursor.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_BODY_BYTES:
            raise too_large
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise Refusal(400, "The body is not valid JSON.") from None


def route_of(path: str) -> str:
    """Without the `/projects/NAME` that any route may stand behind."""
    return re.sub("^/projects/[^/]+(?=/)", "", path)


def error_response(path: str, status: int, message: str) -> Response:
    kinds = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 503: "unavailable_error"}
    kind = kinds.get(status, "server_error" if status >= 500 else "invalid_request_error")
    error: Any = {"code": status, "message": message, "type": kind}
    if route_of(path).startswith("/v1/"):
        error = {"message": message, "type": kind, "param": None, "code": None}
    elif route_of(path).startswith("/api/"):
        error = message
    return JSONResponse({"error": error}, status, {"Retry-After": "1"} if status == 503 else None)


def service_of(request: Request) -> Service:
    service: Service = request.state.service
    return service.for_client(_client_name(request))


def _client_name(request: Request) -> str:
    own_name = request.headers.get("x-client-id") or request.headers.get("user-agent")
    return f"{request.scope.get('user')} {request.client and request.client.host} {own_name}"


def compact(value: Any) -> str:
    """llama.vim discards a reply that has a space after `"content":`."""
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
            if chunk := (piece(text) if text else "") + ("".join(ending(completion)) if last else ""):
                yield chunk
            update = await anext(updates, None)

    return StreamingResponse(chunks(), media_type=media_type, headers={"Cache-Control": "no-store"})


async def _run(request: Request, spec: JobSpec, streaming: bool) -> AsyncIterator[tuple[str, Completion, bool]]:
    """The new text, the answer so far, and whether it is the last. The job is cancelled if the connection drops."""
    service, started = service_of(request), time.monotonic()
    caller = Caller(service.client, "x-client-id" in request.headers, spec.cursor, spec.is_warm_up)
    worker = service.worker
    with service.metrics.refused.count_exceptions(QueueFull):
        job = worker.submit(spec.work, caller, streaming)

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        worker.cancel(job)

    watcher, sent = asyncio.create_task(watch()), 0
    try:
        async for completion, last in job.updates():
            if last and completion.reason != "cancelled":
                service.metrics.answered(completion.usage, time.monotonic() - started)
            yield completion.text[sent:], completion, last
            sent = max(sent, len(completion.text))
    finally:
        watcher.cancel()
        worker.cancel(job)
