"""These are Ollama's routes, as Continue, Zed and the `ollama` package call them."""

import json
from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from repotune.core import storage
from repotune.core.engine.completer import Completion
from repotune.core.prompt.chat import Message
from repotune.export.launch import OLLAMA_CONTEXT_TOKENS
from repotune.serve.accepting import for_continue
from repotune.serve.exchange import JSON_LINES, Body, Tunable, answer, read_body, service_of, stream
from repotune.serve.fields import Name
from repotune.serve.formatted import take_apart
from repotune.serve.service import JobSpec, Service

router = APIRouter(prefix="/api")

# Clients send a suffix only to a model whose template mentions one. The real layout is the prompt builder's.
_TEMPLATE = (
    "{{ if .Suffix }}<|fim_prefix|>{{ .Prompt }}<|fim_suffix|>{{ .Suffix }}<|fim_middle|>"
    "{{ else }}{{ .Prompt }}{{ end }}"
)
_NANOSECONDS_PER_SECOND = 1e9


class _OllamaOptions(Tunable):
    num_predict: int | None = None


class _Generate(Body):
    model: Name = ""
    prompt: str = ""
    suffix: str = ""
    system: str = ""
    raw: bool = False
    stream: bool = True
    options: _OllamaOptions = _OllamaOptions()


@router.get("/tags")
async def tags(request: Request) -> dict[str, Any]:
    service = service_of(request)
    name = service.model.name
    model = {
        "name": name,
        "model": name,
        "size": 0,
        "digest": storage.fingerprint(name),
        "modified_at": _now(),
        "details": _details(service),
    }
    return {"models": [model]}


@router.post("/show")
async def show(request: Request) -> dict[str, Any]:
    await read_body(request, Body)
    service = service_of(request)
    return {
        "modelfile": "",
        "parameters": f"num_ctx {max(service.engine.context, OLLAMA_CONTEXT_TOKENS)}",
        "template": _TEMPLATE,
        "details": _details(service),
        "model_info": {"general.architecture": "repotune", "repotune.context_length": service.engine.context},
        "capabilities": ["completion", "insert"],
    }


@router.post("/generate")
async def generate(request: Request) -> Response:
    body = await read_body(request, _Generate)
    service = service_of(request)
    model_name = service.model.name
    if not body.prompt and not body.suffix:  # such a request asks only that the model be loaded
        return JSONResponse(_part(model_name, "") | {"done": True, "done_reason": "load"})

    def whole_reply(completion: Completion) -> dict[str, Any]:
        return _part(model_name, completion.text) | _closing_fields(completion)

    def text_line(text: str) -> str:
        return _json_line(_part(model_name, text))

    def last_lines(completion: Completion) -> list[str]:
        return [_json_line(_part(model_name, "") | _closing_fields(completion))]

    spec = _job_for(body, service)
    if body.stream:
        return await stream(request, spec, JSON_LINES, text_line, last_lines)
    return await answer(request, spec, whole_reply)


def _job_for(body: _Generate, service: Service) -> JobSpec:
    limits = body.options.limits(body.options.num_predict)
    suffix = body.suffix if "suffix" in body.model_fields_set else None  # an empty suffix is the end of a file
    is_chat_model = service.chat_format.style == "template" and service.model.provenance.generation is None
    if is_chat_model and not body.raw and suffix is None and take_apart(body.prompt) is None:
        return service.chat([Message("system", body.system), Message("user", body.prompt)], limits)
    return for_continue(service.complete(body.prompt, suffix, limits), body.model, limits.stop)


def _part(model_name: str, text: str) -> dict[str, Any]:
    return {"model": model_name, "created_at": _now(), "response": text, "done": False}


def _closing_fields(completion: Completion) -> dict[str, Any]:
    """Return the fields that turn a part of a reply into its last."""
    usage = completion.usage
    prompt_nanoseconds = int(usage.prompt_seconds * _NANOSECONDS_PER_SECOND)
    writing_nanoseconds = int(usage.writing_seconds * _NANOSECONDS_PER_SECOND)
    return {
        "done": True,
        "done_reason": "length" if completion.reason == "length" else "stop",
        "total_duration": prompt_nanoseconds + writing_nanoseconds,
        "prompt_eval_count": usage.prompt_tokens,
        "prompt_eval_duration": prompt_nanoseconds,
        "eval_count": usage.written_tokens,
        "eval_duration": writing_nanoseconds,
    }


def _json_line(part: dict[str, Any]) -> str:
    return json.dumps(part) + "\n"


def _details(service: Service) -> dict[str, Any]:
    precision = service.engine.model.decoder.precision
    return {"format": "safetensors", "family": "repotune", "parameter_size": "", "quantization_level": precision}


def _now() -> str:
    return datetime.now(UTC).isoformat()
