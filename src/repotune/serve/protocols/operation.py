"""These routes tell whoever runs the server what it serves, its metrics, and how its suggestions fare."""

from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from repotune.core.runs.usage import usage_tables
from repotune.serve.exchange import opened_services, service_of
from repotune.serve.metrics import MetricTotals

router = APIRouter()


@router.get("/props")
async def props(request: Request) -> dict[str, Any]:
    service = service_of(request)
    return {
        "model_alias": service.model.name,
        **vars(service.model.provenance),
        "threshold": service.threshold,
        "total_slots": service.engine.batch_size,
        "default_generation_settings": {"n_ctx": service.engine.context},
    }


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    totals = MetricTotals([service.metrics for service in opened_services(request)])
    return Response(generate_latest(totals), media_type=CONTENT_TYPE_LATEST)


@router.get("/usage")
def usage(request: Request) -> dict[str, Any]:
    return usage_tables(service_of(request).acceptance.read())
