"""These are llama-server's routes, as llama.vim, llama.vscode, Continue and Tabby call them."""

from dataclasses import asdict, replace
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response

from repotune.core.engine.completer import Completion
from repotune.core.engine.generation import Usage
from repotune.core.engine.writer import Written
from repotune.core.prompt.context.snippets import Snippet
from repotune.serve.accepting import for_continue
from repotune.serve.exchange import SSE, Body, Tunable, answer, event, read_body, service_of, stream
from repotune.serve.fields import (
    MAX_RESPONSE_FIELDS,
    MAX_SENT_FILES,
    TEXT_OR_LIST,
    Name,
    NameList,
    PlainText,
    TokenIds,
    at_most,
)
from repotune.serve.formatted import Cursor
from repotune.serve.importing import imports_for
from repotune.serve.service import JobSpec, Limits, Service

router = APIRouter()

_STOP_TYPES = {"stop": "eos", "length": "limit", "cancelled": "none"}


class _LlamaOptions(Tunable):
    n_predict: int | None = None
    max_tokens: int | None = None
    t_max_predict_ms: float = 0
    stream: bool = False
    response_fields: Annotated[tuple[Name, ...], at_most(MAX_RESPONSE_FIELDS)] = ()

    def requested_limits(self) -> Limits:
        max_tokens = self.max_tokens if self.n_predict is None else self.n_predict
        limits = self.limits(max_tokens)
        if self.t_max_predict_ms > 0:
            return replace(limits, seconds=self.t_max_predict_ms / 1000)
        return limits


class _Extra(Body):
    text: str
    filename: Name = "tmp"
    whole: bool = False
    """True if the text is all of an open buffer. llama-server has no such field."""


class _AtCursor(Body):
    input_prefix: str
    input_suffix: str
    prompt: str = ""
    input_extra: Annotated[tuple[_Extra, ...], at_most(MAX_SENT_FILES)] = ()
    path: Name = ""
    """The path of the file being edited. llama-server has no such field."""

    def cursor(self) -> Cursor:
        files = tuple(Snippet(extra.filename, extra.text, extra.whole) for extra in self.input_extra)
        return Cursor(self.input_prefix + self.prompt, self.input_suffix, self.path, files)


class _Accepted(_AtCursor):
    content: str


class _Infill(_AtCursor, _LlamaOptions):
    n_cmpl: int | None = None
    names: NameList = ()
    """The names that the user's language server offers at the cursor. llama-server has no such field."""
    manual: bool = False
    """True if the user has asked for this suggestion. llama-server has no such field."""
    report_id: Name = ""
    """The id under which the client will report on this suggestion to `/usage`. llama-server has no such field."""
    show_snippets: bool = False
    """True if the reply is to hold the prompt's snippets. llama-server has no such field."""

    @property
    def is_from_vscode(self) -> bool:
        return self.n_cmpl is not None and not self.response_fields


class _LlamaCompletion(_LlamaOptions):
    prompt: Annotated[PlainText | TokenIds, TEXT_OR_LIST]
    model: Name = ""


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.post("/infill")
async def infill(request: Request) -> Response:
    body = await read_body(request, _Infill)
    cursor = replace(body.cursor(), names=body.names, is_manual=body.manual, is_reported=bool(body.report_id))
    spec = service_of(request).fill(cursor, body.requested_limits())
    if body.n_predict == 0 and not cursor.prefix:  # a warm-up without a cursor would only push a useful cache out
        spec = JobSpec.empty_warm_up()
    if body.is_from_vscode and not body.stream:
        rest_of_line = body.input_suffix.partition("\n")[0].removesuffix("\r")
        spec = _against_trimming(spec, rest_of_line)
    return await _reply(request, body, spec)


@router.post("/imports")
async def imports(request: Request) -> dict[str, Any]:
    """Return the imports that an answer of `/infill` needs. llama-server has no such route."""
    body = await read_body(request, _Accepted)
    insertions = await imports_for(service_of(request).model, body.cursor(), body.content)
    return {"insertions": [asdict(insertion) for insertion in insertions]}


def _against_trimming(spec: JobSpec, rest_of_line: str) -> JobSpec:
    """llama.vscode takes the rest of the line off a suggestion's end. So `len(x)` in `print()` is sent as `len(x))`."""

    def padded(completion: Completion) -> Completion:
        if rest_of_line.strip() and completion.text.endswith(rest_of_line):
            return replace(completion, text=completion.text + rest_of_line)
        return completion

    return spec.mapped(padded)


@router.post("/completion")
@router.post("/completions")
async def completion(request: Request) -> Response:
    body = await read_body(request, _LlamaCompletion)
    spec = service_of(request).complete(body.prompt, None, body.requested_limits())
    return await _reply(request, body, for_continue(spec, body.model, body.stop))


async def _reply(request: Request, body: _LlamaOptions, spec: JobSpec) -> Response:
    def whole_reply(completion: Completion) -> dict[str, Any]:
        service = service_of(request)
        result = _result(completion, service.model.name)
        if isinstance(body, _Infill) and not body.stream:
            result |= _own_fields(service, body, completion)
        if isinstance(body, _Infill) and body.report_id and (tally := service.tally_for(body.cursor(), completion)):
            service.acceptance.expect_reports(service.client, body.report_id, tally)
        if completion.alternatives:
            result["alternatives"] = list(completion.alternatives)
        return _select_fields(result, body.response_fields)

    def text_event(text: str) -> str:
        return event({"index": 0, "content": text, "stop": False})

    def last_events(completion: Completion) -> list[str]:
        return [event(whole_reply(replace(completion, text="")))]

    if body.stream:
        return await stream(request, spec, SSE, text_event, last_events)
    return await answer(request, spec, whole_reply)


def _own_fields(service: Service, body: _Infill, completion: Completion) -> dict[str, Any]:
    """Return what `/infill` says beyond llama-server's fields."""
    fields: dict[str, Any] = {}
    if not completion.text:
        fields["why_silent"] = service.why_silent(completion)
    if body.show_snippets:
        fields["snippets"] = [{"path": snippet.path, "text": snippet.text} for snippet in completion.snippets]
    return fields


def _result(completion: Completion, model_name: str) -> dict[str, Any]:
    usage = completion.usage
    return {
        "index": 0,
        "content": completion.text,
        "id_slot": 0,
        "model": model_name,
        "stop": True,
        "stop_type": _STOP_TYPES[completion.reason],
        "tokens_predicted": usage.written_tokens,
        "tokens_evaluated": usage.prompt_tokens,
        "tokens_cached": usage.prompt_tokens + usage.written_tokens,
        "truncated": isinstance(completion, Written) and completion.truncated,
        "timings": _timings(usage),
        "confidence": round(completion.confidence, 4),
        "typed_through": completion.typed_through,
    }


def _timings(usage: Usage) -> dict[str, Any]:
    drafts_by_depth = [[usage.right_at[depth], checked] for depth, checked in sorted(usage.checked_at.items())]
    return {
        "cache_n": usage.cached_tokens,
        "draft_n": usage.drafted,
        "draft_n_accepted": usage.accepted,
        "draft_by_depth": drafts_by_depth,
        **_phase_timings("prompt", usage.prompt_tokens - usage.cached_tokens, usage.prompt_seconds),
        **_phase_timings("predicted", usage.written_tokens, usage.writing_seconds),
    }


def _phase_timings(phase: str, num_tokens: int, seconds: float) -> dict[str, float]:
    milliseconds = seconds * 1000
    return {
        f"{phase}_n": num_tokens,
        f"{phase}_ms": round(milliseconds, 3),
        f"{phase}_per_token_ms": round(milliseconds / max(num_tokens, 1), 3),
        f"{phase}_per_second": round(num_tokens / seconds, 3) if seconds else 0.0,
    }


def _select_fields(result: dict[str, Any], fields: tuple[str, ...]) -> dict[str, Any]:
    """Return the named fields, or all if none is named. A nested one, such as `timings/prompt_n`, comes back flat."""
    if not fields:
        return result
    flat = result | {f"timings/{key}": value for key, value in result["timings"].items()}
    return {field: flat[field] for field in fields if field in flat}
