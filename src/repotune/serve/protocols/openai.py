"""OpenAI's routes, as Zed, Continue, minuet and the `openai` package call them."""

import time
import uuid
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from repotune.core.engine.completer import Completion
from repotune.core.prompt.chat import Message
from repotune.serve.exchange import SSE, Body, Tunable, answer, event, read_body, service_of, stream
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

    def wishes(self) -> Limits:
        return self.limits(self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens)


class _OpenAICompletion(_OpenAIOptions):
    prompt: str | tuple[str] | list[int]
    suffix: str | None = None


class _TextPart(Body):
    type: Literal["text"]
    text: str


class _ChatMessage(Body):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_TextPart] = ""

    def plain(self) -> Message:
        text = self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)
        return Message("system" if self.role == "developer" else self.role, text)


class _Chat(_OpenAIOptions):
    messages: Annotated[list[_ChatMessage], Field(min_length=1)]


@router.get("/models")
async def models(request: Request) -> dict[str, Any]:
    opened = service_of(request).model
    model = {"id": opened.name, "object": "model", "created": 0, "owned_by": "repotune", "edits": opened.knows_edits}
    return {"object": "list", "data": [model | opened.origin]}


async def completions(request: Request) -> Response:
    """`tabby.py` has the route, which the two share."""
    body = await read_body(request, _OpenAICompletion)
    prompt = body.prompt[0] if isinstance(body.prompt, tuple) else body.prompt
    spec = service_of(request).complete(prompt, body.suffix, body.wishes())
    return await _reply(request, body, spec, "text_completion", lambda text: {"text": text})


@router.post("/chat/completions")
async def chat_completions(request: Request) -> Response:
    body = await read_body(request, _Chat)
    spec = service_of(request).chat([message.plain() for message in body.messages], body.wishes())
    kind, key = ("chat.completion.chunk", "delta") if body.stream else ("chat.completion", "message")
    first = [{"role": "assistant"}]  # clients join the deltas' fields, so the role goes out once
    return await _reply(
        request, body, spec, kind, lambda text: {key: {**(first.pop() if first else {}), "content": text}}
    )


async def _reply(
    request: Request, body: _OpenAIOptions, spec: JobSpec, kind: str, content: Callable[[str], dict[str, Any]]
) -> Response:
    head = {"id": f"cmpl-{uuid.uuid4().hex}", "object": kind, "created": int(time.time())}
    head["model"] = service_of(request).model.name

    def part(text: str, ended: Completion | None = None) -> dict[str, Any]:
        reason = ended and ("length" if ended.reason == "length" else "stop")
        return {**head, "choices": [{"index": 0, **content(text), "logprobs": None, "finish_reason": reason}]}

    def usage(completion: Completion) -> dict[str, Any]:
        read, written = completion.usage.prompt_tokens, completion.usage.written_tokens
        return {"usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}}

    def ending(completion: Completion) -> Iterator[str]:
        yield event(part("", completion))
        if body.stream_options.include_usage:
            yield event({**head, "choices": [], **usage(completion)})
        yield "data: [DONE]\n\n"

    if body.stream:
        return await stream(request, spec, SSE, lambda text: event(part(text)), ending)
    return await answer(request, spec, lambda completion: part(completion.text, completion) | usage(completion))
