"""An editor of our own, which starts the language server as a plugin would, and asks it at some cursors of a file."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient

from repotune.core.progress import Advance, bar
from repotune.errors import ConfigError
from repotune.serve.plugins.status import LOADING, STATUS, ShownStatus
from repotune.serve.protocols.lsp_positions import LINE_BREAK, num_units

TRIAL_EDITOR = "repotune doctor"

_CURSORS = 12
_ANSWER_SECONDS = 120
_POLL_SECONDS = 0.1


@dataclass
class Visit:
    status: ShownStatus | None = None
    seconds: list[float] = field(default_factory=list)
    """The wait at each cursor."""
    num_answered: int = 0


class _TrialClient(LanguageClient):
    def __init__(self) -> None:
        super().__init__(TRIAL_EDITOR, "1")
        self.visit = Visit()
        self.complaint: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        def note(params: Any) -> None:
            self.visit.status = ShownStatus(params.state, params.text, params.detail)

        self.feature(STATUS)(note)
        self.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: None)  # the status says the same
        self.feature("repotune/names")(lambda params: [])
        self.feature("repotune/definitions")(lambda params: [])

    async def server_exit(self, server: asyncio.subprocess.Process) -> None:
        printed = await server.stderr.read() if server.stderr else b""
        self.complaint.set_result(printed.decode(errors="replace").strip().rpartition("\n")[2])


def visit(command: Sequence[str], root: Path, document: types.TextDocumentItem) -> Visit:
    """Raise a `ConfigError` if the language server does not start, or stops answering."""
    with bar("Trying the language server", _CURSORS) as advance:
        return asyncio.run(_visit(command, root, document, advance))


async def _visit(command: Sequence[str], root: Path, document: types.TextDocumentItem, advance: Advance) -> Visit:
    client = _TrialClient()
    try:
        await client.start_io(*command, cwd=root)
    except OSError as error:
        raise ConfigError(f"{command[0]} cannot be run ({error.strerror}). Install the plugin again.") from None
    talk = asyncio.create_task(_talk(client, root, document, advance))
    endings: list[asyncio.Future[Any]] = [talk, client.complaint]
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    try:
        if talk.done() and not isinstance(talk.exception(), RuntimeError):
            talk.result()
            return client.visit
        raise ConfigError(f"It has ended, saying: {await client.complaint or 'nothing'}")
    except (TimeoutError, JsonRpcException):
        raise ConfigError("It has stopped answering. Run `repotune stop`, and try again.") from None
    finally:
        talk.cancel()
        if not client.complaint.done():
            client.exit(None)
        await client.stop()


async def _talk(client: _TrialClient, root: Path, document: types.TextDocumentItem, advance: Advance) -> None:
    identifier = types.TextDocumentIdentifier(document.uri)
    greeting = types.InitializeParams(
        types.ClientCapabilities(),
        client_info=types.ClientInfo(TRIAL_EDITOR),
        root_uri=root.as_uri(),
        initialization_options={"plugin": True},
    )
    await asyncio.wait_for(client.initialize_async(greeting), _ANSWER_SECONDS)
    client.initialized(types.InitializedParams())
    client.text_document_did_open(types.DidOpenTextDocumentParams(document))
    while client.visit.status is None or client.visit.status.detail == LOADING:
        advance(0, client.visit.status.text if client.visit.status else "")
        await asyncio.sleep(_POLL_SECONDS)

    context = types.InlineCompletionContext(types.InlineCompletionTriggerKind.Automatic)
    for version, (text, position) in enumerate(_half_typed(document.text), 1):
        change = types.TextDocumentContentChangeWholeDocument(text)
        versioned = types.VersionedTextDocumentIdentifier(version=version, uri=document.uri)
        client.text_document_did_change(types.DidChangeTextDocumentParams(versioned, [change]))
        started = time.monotonic()
        asking = client.text_document_inline_completion_async(
            types.InlineCompletionParams(context, identifier, position)
        )
        reply = await asyncio.wait_for(asking, _ANSWER_SECONDS)
        client.visit.seconds.append(time.monotonic() - started)
        client.visit.num_answered += bool(isinstance(reply, types.InlineCompletionList) and reply.items)
        advance(version, "cursors")


def _half_typed(text: str) -> list[tuple[str, types.Position]]:
    """Return the text with one line cut in half, and the cursor there, for some neighbouring lines in its middle."""
    lines = LINE_BREAK.split(text)
    numbers = [number for number, line in enumerate(lines) if line.strip()] or [0]
    first = max(0, len(numbers) - _CURSORS) // 2
    versions = []
    for number in numbers[first : first + _CURSORS]:
        line = lines[number]
        begun = line[: len(line) - len(line.strip()) // 2]
        typed = "\n".join([*lines[:number], begun, *lines[number + 1 :]])
        versions.append((typed, types.Position(number, num_units(begun, "utf-16"))))
    return versions
