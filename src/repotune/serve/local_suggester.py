"""Suggestions from a model in this process, which may still be loading."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress

from repotune.core.engine.completer import Completion
from repotune.errors import RepotuneError
from repotune.serve.formatted import Cursor
from repotune.serve.service import JobSpec, Limits, Service
from repotune.serve.suggester import Suggestion
from repotune.serve.worker import Caller, Job


class LocalSuggester:
    def __init__(self, loading: Future[Service]) -> None:
        self._loading = loading
        self._background: set[Job] = set()

    @property
    def service(self) -> Service | None:
        """None until the model has loaded."""
        return self._loading.result() if self._loading.done() and not self._loading.exception() else None

    async def ready(self) -> str:
        return (await self.loaded()).model.name

    async def suggest(self, cursor: Cursor) -> Suggestion:
        service = await self.loaded()
        completion = await self.run(service.fill(cursor, Limits()))
        return Suggestion(completion.text, service.why_silent(completion))

    async def warm(self, cursor: Cursor) -> None:
        with suppress(RepotuneError):  # `ready` reports a model that did not load
            (await self.loaded()).warm(cursor)

    async def run(self, spec: JobSpec, background: bool = False) -> Completion:
        """A job in the `background` gives way to any other, since a suggestion comes first."""
        worker = (await self.loaded()).worker
        if not background:
            for waiting in self._background:
                worker.cancel(waiting)
        job = worker.submit(spec.work, Caller("background" if background else "editor", named_itself=True))
        if background:
            self._background.add(job)
        try:
            return [completion async for completion, _ in job.updates()][-1]
        finally:
            self._background.discard(job)
            worker.cancel(job)  # the editor may have cancelled the request

    async def loaded(self) -> Service:
        return self.service or await asyncio.shield(asyncio.wrap_future(self._loading))
