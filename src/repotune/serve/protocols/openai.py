"""These are OpenAI's routes, as Zed, Continue, minuet and the `openai` package call them."""

import time
import uuid
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field, Tag

from repotune.core.engine.completer import Completion
from repotune.core.prompt.chat import Message
from repotune.serve.accepting import for_continue
from repotune.serve.exchange import SSE, Body, Tunable, answer, event, read_body, service_of, stream
from repotune.serve.fields import (
    MAX_MESSAGE_PARTS,
    MAX_MESSAGES,
    TEXT_OR_LIST,
    TEXT_TEXTS_OR_LIST,
    Name,
    PlainText,
    TokenIds,
    at_most,
)
from repotune.serve.service import JobSpec, Limits

router = APIRouter(prefix="/v1")


class _StreamOptions(Body):
    include_usage: bool = False


class _OpenAIOptions(Tunable):
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_tokens: Annotated[int, Field(ge=0)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=0)] | None = None
    n: Literal[1] = 1
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()

    def requested_limits(self) -> Limits:
        if self.max_completion_tokens is None:
            return self.limits(self.max_tokens)
        return self.limits(self.max_completion_tokens)


class _OpenAICompletion(_OpenAIOptions):
    prompt: Annotated[PlainText | Annotated[tuple[str], Tag("texts")] | TokenIds, TEXT_TEXTS_OR_LIST]
    model: Name = ""
    suffix: str | None = None


class _TextPart(Body):
    type: Literal["text"]
    text: str


_TextParts = Annotated[list[_TextPart], at_most(MAX_MESSAGE_PARTS), Tag("list")]


class _ChatMessage(Body):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[PlainText | _TextParts, TEXT_OR_LIST] = ""

    def as_message(self) -> Message:
        role = "system" if self.role == "developer" else self.role
        if isinstance(self.content, str):
            return Message(role, self.content)
        return Message(role, "".join(part.text for part in self.content))


class _Chat(_OpenAIOptions):
    messages: Annotated[list[_ChatMessage], Field(min_length=1), at_most(MAX_MESSAGES)]


@router.get("/models")
async def models(request: Request) -> dict[str, Any]:
    service = service_of(request)
    model = service.model
    listed = {
        "id": model.name,
        "object": "model",
        "created": 0,
        "owned_by": "repotune",
        "edits": service.offers_edits,
        **vars(model.provenance),
    }
    return {"object": "list", "data": [listed]}


async def completions(request: Request) -> Response:
    """Answer `/v1/completions`. Tabby's protocol has the same path, so `tabby.py` holds the route."""
    body = await read_body(request, _OpenAICompletion)
    prompt = body.prompt[0] if isinstance(body.prompt, tuple) else body.prompt
    spec = service_of(request).complete(prompt, body.suffix, body.requested_limits())
    spec = for_continue(spec, body.model, body.stop)
    return await _reply(request, body, spec, "text_completion", lambda text: {"text": text})


@router.post("/chat/completions")
async def chat_completions(request: Request) -> Response:
    body = await read_body(request, _Chat)
    messages = [message.as_message() for message in body.messages]
    spec = service_of(request).chat(messages, body.requested_limits())
    has_sent_role = False

    def whole_message(text: str) -> dict[str, Any]:
        return {"message": {"role": "assistant", "content": text}}

    def delta(text: str) -> dict[str, Any]:
        nonlocal has_sent_role
        if has_sent_role:  # clients join the deltas' fields, so the role goes out once
            return {"delta": {"content": text}}
        has_sent_role = True
        return {"delta": {"role": "assistant", "content": text}}

    if body.stream:
        return await _reply(request, body, spec, "chat.completion.chunk", delta)
    return await _reply(request, body, spec, "chat.completion", whole_message)


async def _reply(
    request: Request,
    body: _OpenAIOptions,
    spec: JobSpec,
    object_type: str,
    text_fields: Callable[[str], dict[str, Any]],
) -> Response:
    """Send the job's answer, whole or as a stream. `text_fields` gives the fields that hold a choice's text."""
    header = {
        "id": f"cmpl-{uuid.uuid4().hex}",
        "object": object_type,
        "created": int(time.time()),
        "model": service_of(request).model.name,
    }

    def part(text: str, finish_reason: str | None) -> dict[str, Any]:
        choice = {"index": 0, **text_fields(text), "logprobs": None, "finish_reason": finish_reason}
        return {**header, "choices": [choice]}

    def whole_reply(completion: Completion) -> dict[str, Any]:
        return part(completion.text, _finish_reason(completion)) | {"usage": _token_counts(completion)}

    def text_event(text: str) -> str:
        return event(part(text, None))

    def last_events(completion: Completion) -> Iterator[str]:
        yield event(part("", _finish_reason(completion)))
        if body.stream_options.include_usage:
            yield event({**header, "choices": [], "usage": _token_counts(completion)})
        yield "data: [DONE]\n\n"

    if body.stream:
        return await stream(request, spec, SSE, text_event, last_events)
    return await answer(request, spec, whole_reply)


def _finish_reason(completion: Completion) -> str:
    return "length" if completion.reason == "length" else "stop"


def _token_counts(completion: Completion) -> dict[str, int]:
    usage = completion.usage
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.written_tokens,
        "total_tokens": usage.prompt_tokens + usage.written_tokens,
    }
