"""One editor's language server, on a connection to its relay."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from pygls.exceptions import JsonRpcException

from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.protocols.lsp_input import MAX_MESSAGE_BYTES


class _BodyWriter:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def write(self, data: bytes) -> None:
        with suppress(OSError):  # the editor has gone, as the next read will show
            self._connection.send_bytes(data)

    def close(self) -> None:
        """The connection is closed by whoever accepted it."""


def converse(server: EditorServer, connection: Connection, idle_seconds: float, heard: Callable[[], None]) -> None:
    """Answer an editor until it goes, or has said nothing for so long. `heard` is called before each message."""

    def next_body() -> bytes | None:
        with suppress(EOFError, OSError):
            if connection.poll(idle_seconds):
                return connection.recv_bytes(MAX_MESSAGE_BYTES)
        return None

    async def answer_all() -> None:
        while (body := await asyncio.to_thread(next_body)) is not None:
            heard()
            try:
                server.protocol.handle_message(json.loads(body, object_hook=server.protocol.structure_message))
            except Exception as error:
                server.report_server_error(error, JsonRpcException)

    server.protocol.set_writer(_BodyWriter(connection), include_headers=False)
    asyncio.run(answer_all())
