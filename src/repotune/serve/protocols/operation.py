"""These routes tell whoever runs the server what it serves, its metrics, and how its suggestions fare."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import Field

from repotune.core.runs.usage import usage_tables
from repotune.serve.exchange import MAX_BODY_BYTES, Body, opened_services, read_body, service_of
from repotune.serve.fields import Name
from repotune.serve.metrics import MetricTotals

router = APIRouter()


class _UsageEvent(Body):
    id: Name
    characters: Annotated[int, Field(ge=0, le=MAX_BODY_BYTES)] = 0
    """The number of characters that a key has just accepted. With none, the suggestion has only been shown."""
    whole: bool = True
    """True if those characters end the suggestion."""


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
    return usage_tables(service_of(request).usage.read())


@router.post("/usage")
async def report(request: Request) -> dict[str, bool]:
    """Count what became of a suggestion that this client has asked `/infill` for under a `report_id`."""
    body = await read_body(request, _UsageEvent)
    service = service_of(request)
    tally = service.acceptance.reported(service.client, body.id)
    if tally and body.characters:
        tally.accepted(body.characters, body.whole)
    elif tally:
        tally.shown()
    return {"counted": tally is not None}
