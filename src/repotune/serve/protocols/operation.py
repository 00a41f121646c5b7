"""Routes for whoever runs the server: what it serves, its metrics, and how its suggestions fare."""

from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from repotune.core.runs.usage import usage_tables
from repotune.serve.exchange import service_of

router = APIRouter()


@router.get("/props")
async def props(request: Request) -> dict[str, Any]:
    service = service_of(request)
    sizes = {"total_slots": service.engine.batch_size, "default_generation_settings": {"n_ctx": service.engine.context}}
    return {"model_alias": service.model.name, **service.model.origin, "threshold": service.threshold, **sizes}


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    return Response(generate_latest(service_of(request).metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/usage")
def usage(request: Request) -> dict[str, Any]:
    return usage_tables(service_of(request).acceptance.read())
