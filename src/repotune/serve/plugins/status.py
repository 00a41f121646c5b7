"""What a plugin's status item shows. It is sent as it changes, since a plugin that asked would keep the daemon up."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

from repotune.core.progress import latest_wait
from repotune.core.runs.activity import training_stage
from repotune.errors import RepotuneError

if TYPE_CHECKING:
    from repotune.serve.protocols.lsp import EditorServer

STATUS = "repotune/status"
LOADING = "The model is still loading."

_BUSY_SECONDS = 0.5  # between two looks
_IDLE_SECONDS = 3


@dataclass(frozen=True)
class ShownStatus:
    state: Literal["busy", "ready", "off", "failed"]
    text: str
    """A few words: the model's name, or what is being waited for."""
    detail: str
    """Whole sentences, which say why the document in focus gets no suggestion, if it gets none."""


class StatusItem:
    def __init__(self, server: "EditorServer") -> None:
        self._server = server
        self._uri: str | None = None
        self._training: str | None = None
        self._sent: ShownStatus | None = None
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        if self._task is None:
            self._send(ShownStatus("busy", "Starting", "The model is being chosen."))
            self._task = asyncio.create_task(self._follow())

    def focus(self, uri: str) -> None:
        self._uri = uri
        self.update()

    def update(self) -> None:
        self._send(self.now())

    def now(self) -> ShownStatus:
        server = self._server
        if why := server.why_silent(self._uri) if self._uri else server.why_off(None):
            return ShownStatus("off", "Off", why)
        try:
            condition = server.suggester.condition()
        except RepotuneError as error:
            return ShownStatus("failed", "Failed", str(error))
        if condition.state == "failed":
            return ShownStatus("failed", "Failed", condition.failure)
        if condition.state == "loading":
            return ShownStatus("busy", str(latest_wait() or "Loading"), LOADING)
        detail = f"Ready, with {condition.model}. {server.last_outcome or ''}".strip()
        if condition.state == "indexing":
            detail += " The repository counts once it is indexed."
            return ShownStatus("busy", f"{condition.model} · {latest_wait() or 'Indexing'}", detail)
        if self._training:
            detail += " Suggestions are slower until the training has ended."
            return ShownStatus("busy", f"{condition.model} · {self._training}", detail)
        return ShownStatus("ready", condition.model, detail)

    async def _follow(self) -> None:
        while True:
            was_training = self._training is not None
            self._training = training_stage(self._server.folders)
            if was_training and self._training is None and not self._server.why_off(None):
                with suppress(RepotuneError):  # the earlier model goes on
                    self._server.choose_suggester_again()
            status = self.now()
            self._send(status)
            await asyncio.sleep(_BUSY_SECONDS if status.state == "busy" else _IDLE_SECONDS)

    def _send(self, status: ShownStatus) -> None:
        if status != self._sent:
            self._sent = status
            self._server.protocol.notify(STATUS, asdict(status))
