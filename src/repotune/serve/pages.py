"""The playground and the page of statistics, and the routes by which the playground opens the repository's files."""

import json
from heapq import nsmallest
from importlib.resources import files

from fastapi import APIRouter, Request, Response

from repotune.errors import ConfigError
from repotune.serve.bundled import bundled
from repotune.serve.exchange import Refusal, service_of

router = APIRouter()

_MAX_LISTED_PATHS = 200
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'"
)


@router.get("/")
def playground() -> Response:
    return _asset(_own_file("playground.html"), "text/html")


@router.get("/playground.js")
def playground_script() -> Response:
    try:
        script = bundled("playground.js").read_bytes()
    except ConfigError as error:
        script = f"document.getElementById('status').textContent = {json.dumps(str(error))};".encode()
    return _asset(script, "text/javascript")


@router.get("/stats")
def statistics() -> Response:
    return _asset(_own_file("stats.html"), "text/html")


@router.get("/stats.js")
def statistics_script() -> Response:
    return _asset(_own_file("stats.js"), "text/javascript")


@router.get("/files")
def list_files(request: Request, matching: str = "") -> dict[str, list[str]]:
    index = service_of(request).model.index
    wanted = matching.lower()
    paths = (path for path in (index.paths if index else ()) if wanted in path.lower())
    return {"paths": nsmallest(_MAX_LISTED_PATHS, paths)}


@router.get("/file")
def read_file(request: Request, path: str = "") -> dict[str, str]:
    """The text comes from the index and never from the disk, so it holds nothing that a prompt could not."""
    service = service_of(request)
    index = service.model.index
    text = index.text_of(path, service.engine.tokenizer) if index else None
    if text is None:
        raise Refusal(404, "The index has no such file. /files lists those that it has.")
    return {"text": text}


def _own_file(name: str) -> bytes:
    return files(__package__).joinpath(name).read_bytes()


def _asset(content: bytes, media_type: str) -> Response:
    return Response(content, headers={"Content-Security-Policy": _PAGE_POLICY}, media_type=media_type)
