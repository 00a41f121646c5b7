"""This module sets up the HTTP server: its socket and its routes."""

import errno
import os
import signal
import socket
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from repotune.core.config.sections import ServeSettings
from repotune.core.progress import log
from repotune.errors import ConfigError
from repotune.serve import pages
from repotune.serve.connections import Farewell, GracefulServer, TimedConnection
from repotune.serve.exchange import EXPLAINED_ERRORS, error_response, refusal_for
from repotune.serve.guard import MAX_HEADER_BYTES, guarded, is_loopback
from repotune.serve.keys import AccessKey
from repotune.serve.loading_gate import LoadingGate
from repotune.serve.protocols import llama, ollama, openai, operation, tabby
from repotune.serve.service import Service

PROTOCOLS = (llama.router, openai.router, ollama.router, tabby.router)
"""The HTTP protocols that editors speak. Each is one module in `protocols/`."""

_MAX_CONNECTIONS = 900  # below the usual limit of 1,024 open files


def serve_http(
    service: Future[Service],
    listener: socket.socket,
    settings: ServeSettings,
    keys: Sequence[AccessKey],
    more: Sequence[APIRouter],
) -> None:
    """Answer requests until Ctrl-C or SIGTERM, or until the service fails to load."""
    host, port = listener.getsockname()[:2]
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    server = build_server(service, settings, keys, more)

    def announce(loaded: Future[Service]) -> None:
        if loaded.exception():
            server.should_exit = True
        else:
            name = loaded.result().model.name
            log.info("Serving %s at %s. Open that address for the playground; Ctrl-C stops.", name, address)

    service.add_done_callback(announce)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once its requests have ended
    with suppress(KeyboardInterrupt):
        server.run([listener])


def listen(settings: ServeSettings, keys: Sequence[AccessKey]) -> socket.socket:
    host = settings.host
    port = settings.port
    if not keys and not is_loopback(host):
        raise ConfigError(
            f"Others could reach the model, and the code in it, at {host}. Set --api-key (or REPOTUNE_API_KEY), or "
            "leave --host out."
        )
    address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns Nagle's algorithm off only on sockets that name their protocol. Left on, it adds 40 ms.
    listener = socket.socket(address_family, proto=socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise ConfigError(f"Port {port} is in use. Stop what runs there, or choose another with --port.") from None
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port.") from None
    return listener


def build_server(
    service: Future[Service], settings: ServeSettings, keys: Sequence[AccessKey], more: Sequence[APIRouter] = ()
) -> uvicorn.Server:
    app = FastAPI(openapi_url=None)
    for router in (*PROTOCOLS, operation.router, pages.router, *more):
        app.include_router(router)
    for error_type in (*EXPLAINED_ERRORS, ClientDisconnect):
        app.add_exception_handler(error_type, _explain)
    config = uvicorn.Config(
        guarded(Farewell(LoadingGate(app, service)), settings, keys),
        http=TimedConnection,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        limit_concurrency=_MAX_CONNECTIONS,
        h11_max_incomplete_event_size=2 * MAX_HEADER_BYTES,  # so that the guard can explain a small excess
    )
    return GracefulServer(config)


async def _explain(request: Request, error: Exception) -> Response:
    refusal = refusal_for(error)
    return error_response(request.scope["path"], refusal.status, str(refusal))
