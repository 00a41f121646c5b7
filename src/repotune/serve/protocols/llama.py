"""llama-server's routes, as llama.vim, llama.vscode, Continue and Tabby call them."""

from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response

from repotune.core.engine.completer import Completion
from repotune.core.engine.writer import Written
from repotune.core.prompt.context.snippets import Snippet
from repotune.serve.exchange import SSE, Body, Tunable, answer, event, read_body, service_of, stream
from repotune.serve.formatted import Cursor
from repotune.serve.service import JobSpec, Limits

router = APIRouter()


class _LlamaOptions(Tunable):
    n_predict: int | None = None
    max_tokens: int | None = None
    t_max_predict_ms: float = 0
    stream: bool = False
    response_fields: tuple[str, ...] = ()

    def wishes(self) -> Limits:
        limits = self.limits(self.max_tokens if self.n_predict is None else self.n_predict)
        return replace(limits, seconds=self.t_max_predict_ms / 1000) if self.t_max_predict_ms > 0 else limits


class _Extra(Body):
    text: str
    filename: str = "tmp"
    whole: bool = False
    """Our own addition: whether this is all of an open buffer."""


class _Infill(_LlamaOptions):
    input_prefix: str
    input_suffix: str
    prompt: str = ""
    input_extra: tuple[_Extra, ...] = ()
    n_cmpl: int | None = None
    path: str = ""
    """Our own addition: the file being edited."""

    @property
    def is_from_vscode(self) -> bool:
        return self.n_cmpl is not None and not self.response_fields


class _LlamaCompletion(_LlamaOptions):
    prompt: str | list[int]


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.post("/infill")
async def infill(request: Request) -> Response:
    body = await read_body(request, _Infill)
    files = tuple(Snippet(extra.filename, extra.text, extra.whole) for extra in body.input_extra)
    cursor = Cursor(body.input_prefix + body.prompt, body.input_suffix, body.path, files)
    spec = service_of(request).fill(cursor, body.wishes())
    if body.n_predict == 0 and not cursor.prefix:  # a warm-up without a cursor would only push a useful cache out
        spec = JobSpec(lambda _: iter([Completion("", reason="length")]), is_warm_up=True)
    if body.is_from_vscode and not body.stream:
        spec = _against_trimming(spec, body.input_suffix.partition("\n")[0].removesuffix("\r"))
    return await _reply(request, body, spec)


def _against_trimming(spec: JobSpec, rest_of_line: str) -> JobSpec:
    """llama.vscode takes the rest of the line off a suggestion's end. So `len(x)` in `print()` is sent as `len(x))`."""

    def padded(completion: Completion) -> Completion:
        is_trimmed = rest_of_line.strip() and completion.text.endswith(rest_of_line)
        return replace(completion, text=completion.text + rest_of_line) if is_trimmed else completion

    return replace(spec, work=lambda cancelled: map(padded, spec.work(cancelled)))


@router.post("/completion")
@router.post("/completions")
async def completion(request: Request) -> Response:
    body = await read_body(request, _LlamaCompletion)
    return await _reply(request, body, service_of(request).complete(body.prompt, None, body.wishes()))


async def _reply(request: Request, body: _LlamaOptions, spec: JobSpec) -> Response:
    def whole(completion: Completion) -> dict[str, Any]:
        service = service_of(request)
        result = _result(completion, service.model.name)
        if isinstance(body, _Infill) and not (body.stream or completion.text):
            result["why_silent"] = service.why_silent(completion)
        return _select(result, body.response_fields)

    if not body.stream:
        return await answer(request, spec, whole)
    return await stream(
        request,
        spec,
        SSE,
        lambda text: event({"index": 0, "content": text, "stop": False}),
        lambda completion: [event(whole(replace(completion, text="")))],
    )


def _result(completion: Completion, model: str) -> dict[str, Any]:
    usage = completion.usage
    timings: dict[str, Any] = {"cache_n": usage.cached_tokens, "draft_n": usage.drafted}
    timings["draft_n_accepted"] = usage.accepted
    timings["draft_by_depth"] = [[usage.right_at[depth], count] for depth, count in sorted(usage.checked_at.items())]
    for name, count, seconds in (
        ("prompt", usage.prompt_tokens - usage.cached_tokens, usage.prompt_seconds),
        ("predicted", usage.written_tokens, usage.writing_seconds),
    ):
        timings[f"{name}_n"] = count
        timings[f"{name}_ms"] = round(seconds * 1000, 3)
        timings[f"{name}_per_token_ms"] = round(seconds * 1000 / max(count, 1), 3)
        timings[f"{name}_per_second"] = round(count / seconds, 3) if seconds else 0.0
    return {
        "index": 0,
        "content": completion.text,
        "id_slot": 0,
        "model": model,
        "stop": True,
        "stop_type": {"stop": "eos", "length": "limit", "cancelled": "none"}[completion.reason],
        "tokens_predicted": usage.written_tokens,
        "tokens_evaluated": usage.prompt_tokens,
        "tokens_cached": usage.prompt_tokens + usage.written_tokens,
        "truncated": isinstance(completion, Written) and completion.truncated,
        "timings": timings,
        "confidence": round(completion.confidence, 4),
        "typed_through": completion.typed_through,
    }


def _select(result: dict[str, Any], fields: tuple[str, ...]) -> dict[str, Any]:
    """`timings/prompt_n` picks a nested value, and comes back as a flat key of that name."""
    flat = result | {f"timings/{key}": value for key, value in result["timings"].items()}
    return {field: flat[field] for field in fields if field in flat} if fields else result
