"""Ollama's routes, as Continue, Zed and the `ollama` package call them."""

import json
from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from repotune.core import storage
from repotune.core.engine.completer import Completion
from repotune.core.prompt.chat import Message
from repotune.serve.exchange import JSON_LINES, Body, Tunable, answer, read_body, service_of, stream
from repotune.serve.formatted import take_apart
from repotune.serve.service import Service

router = APIRouter(prefix="/api")

# Clients send a suffix only to a model whose template mentions one. The real layout is the prompt builder's.
_TEMPLATE = (
    "{{ if .Suffix }}<|fim_prefix|>{{ .Prompt }}<|fim_suffix|>{{ .Suffix }}<|fim_middle|>"
    "{{ else }}{{ .Prompt }}{{ end }}"
)


class _OllamaOptions(Tunable):
    num_predict: int | None = None


class _Generate(Body):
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
    entry = {"name": name, "model": name, "size": 0, "digest": storage.fingerprint(name)}
    return {"models": [entry | {"modified_at": _now(), "details": _details(service)}]}


@router.post("/show")
async def show(request: Request) -> dict[str, Any]:
    await read_body(request, Body)
    service = service_of(request)
    return {
        "modelfile": "",
        "parameters": f"num_ctx {service.engine.context}",
        "template": _TEMPLATE,
        "details": _details(service),
        "model_info": {"general.architecture": "repotune", "repotune.context_length": service.engine.context},
        "capabilities": ["completion", "insert"],
    }


@router.post("/generate")
async def generate(request: Request) -> Response:
    body, service = await read_body(request, _Generate), service_of(request)

    def part(text: str) -> dict[str, Any]:
        return {"model": service.model.name, "created_at": _now(), "response": text, "done": False}

    def last(text: str, completion: Completion) -> dict[str, Any]:
        usage = completion.usage
        reading, writing = int(usage.prompt_seconds * 1e9), int(usage.writing_seconds * 1e9)
        return part(text) | {
            "done": True,
            "done_reason": "length" if completion.reason == "length" else "stop",
            "total_duration": reading + writing,
            "prompt_eval_count": usage.prompt_tokens,
            "prompt_eval_duration": reading,
            "eval_count": usage.written_tokens,
            "eval_duration": writing,
        }

    if not body.prompt and not body.suffix:  # asks only that the model be loaded
        return JSONResponse(part("") | {"done": True, "done_reason": "load"})
    limits = body.options.limits(body.options.num_predict)
    suffix = body.suffix if "suffix" in body.model_fields_set else None  # an empty one is the end of a file
    chats = service.chat_format.style == "template" and service.model.run is None
    if chats and not (body.raw or suffix is not None or take_apart(body.prompt)):
        spec = service.chat([Message("system", body.system), Message("user", body.prompt)], limits)
    else:
        spec = service.complete(body.prompt, suffix, limits)
    if not body.stream:
        return await answer(request, spec, lambda completion: last(completion.text, completion))
    return await stream(
        request,
        spec,
        JSON_LINES,
        lambda text: json.dumps(part(text)) + "\n",
        lambda completion: [json.dumps(last("", completion)) + "\n"],
    )


def _details(service: Service) -> dict[str, Any]:
    precision = service.engine.model.decoder.precision
    return {"format": "safetensors", "family": "repotune", "parameter_size": "", "quantization_level": precision}


def _now() -> str:
    return datetime.now(UTC).isoformat()
