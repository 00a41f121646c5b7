"""A real server on a free loopback port, in a thread of this process."""

import logging
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager, suppress

import httpx

from repotune.app.serving.wiring import feature_routers, server_extensions
from repotune.core.config.sections import ServeSettings
from repotune.core.progress import log
from repotune.core.runs.open_model import OpenModel
from repotune.serve.keys import AccessKey
from repotune.serve.local_suggester import LocalSuggester
from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.service import Service
from repotune.serve.web import build_server, listen


@contextmanager
def running(service, api_key=None, loading=None, **options):
    """`api_key` is one key, keys by user, or a list of `AccessKey`. Yield a client, which has the `server`.

    If `loading` is given, the test sets its result to the service.
    """
    settings = ServeSettings(**{"port": 0} | options)
    keys = [AccessKey("", api_key)] if isinstance(api_key, str) else api_key or []
    if isinstance(keys, dict):
        keys = [AccessKey(user, secret) for user, secret in keys.items()]
    with listen(settings, keys) as listener:
        if loading is None:
            loading = Future()
            loading.set_result(service)
        server = build_server(loading, settings, keys, feature_routers())
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                client.server = server
                yield client
        finally:
            server.should_exit = True
            thread.join()
            service.close()


def service_for(completer, queue=16, threshold=0.0):
    model = OpenModel("scripted", completer, threshold)
    handlers = [extension.handle_prompt for extension in server_extensions()]
    return Service(model, ServeSettings(queue=queue, read_ahead=False), None, handlers)


def editor_server(service):
    loading = Future()
    loading.set_result(service)
    return EditorServer(lambda folders: LocalSuggester(loading))


@contextmanager
def listening(server):
    """Yield the port at which a language server, with all its extensions, awaits one editor."""
    for extension in server_extensions():
        extension.extend_lsp(server)
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with listener.accept()[0] as connection, suppress(ConnectionError):
                server.start_io(connection.makefile("rb"), connection.makefile("wb"))
                with suppress(OSError):  # the editor may have gone
                    connection.shutdown(socket.SHUT_RDWR)

        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


@contextmanager
def logged():
    """Yield a list that gains each message of our log and of uvicorn's."""
    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(handler.format(record))
    loggers = (log, logging.getLogger("uvicorn.error"))
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield lines
    finally:
        for logger in loggers:
            logger.removeHandler(handler)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
