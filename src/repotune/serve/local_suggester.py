"""Suggestions from a model in this process, which may still be loading."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress

from repotune.core.engine.completer import Completion, Publish
from repotune.core.imports.missing import Insertion
from repotune.errors import RepotuneError
from repotune.serve.formatted import Cursor
from repotune.serve.importing import imports_for
from repotune.serve.service import JobSpec, Limits, Service
from repotune.serve.suggester import Condition, ModelChoice, Progress, Suggestion
from repotune.serve.worker import AsyncJob, Caller


class LocalSuggester:
    def __init__(self, loading: Future[Service], editor: str = "editor", choice: ModelChoice | None = None) -> None:
        """Editors that share a worker need names of their own, or one's requests would replace another's."""
        self.choice = choice
        self._loading = loading
        self._editor = editor
        self._background: set[AsyncJob] = set()

    @property
    def service(self) -> Service | None:
        """The service, which is None until the model has loaded."""
        if not self._loading.done() or self._loading.exception():
            return None
        return self._loading.result()

    def condition(self) -> Condition:
        if service := self.service:
            return Condition("indexing" if service.is_indexing else "ready", service.model.name)
        if not self._loading.done():
            return Condition("loading")
        error = self._loading.exception()  # the message of any other error may quote code
        cause = str(error) if isinstance(error, RepotuneError) else f"The model failed with {type(error).__name__}."
        return Condition("failed", failure=cause)

    async def ready(self) -> str:
        return (await self.loaded()).model.name

    async def suggest(self, cursor: Cursor, progress: Progress | None = None) -> Suggestion:
        service = await self.loaded()

        def as_suggestion(completion: Completion) -> Suggestion:
            tally = service.tally_for(cursor, completion) if cursor.is_reported else None
            return Suggestion(completion.text, service.why_silent(completion), completion.alternatives, tally)

        spec = service.for_client(self._editor).fill(cursor, Limits())
        return as_suggestion(await self.run(spec, progress=progress and (lambda done: progress(as_suggestion(done)))))

    async def imports(self, cursor: Cursor, suggestion: str) -> list[Insertion]:
        return await imports_for((await self.loaded()).model, cursor, suggestion)

    async def warm(self, cursor: Cursor) -> None:
        with suppress(RepotuneError):  # `ready` reports a model that did not load
            (await self.loaded()).warm(cursor)

    def opened(self, path: str, text: str) -> None:
        def read(loading: Future[Service]) -> None:
            if service := self.service:
                service.read_file(path, text)

        self._loading.add_done_callback(read)

    async def run(self, spec: JobSpec, background: bool = False, progress: Publish | None = None) -> Completion:
        """Return a job's answer. A job in the `background` is cancelled by any other, as suggestions come first."""
        worker = (await self.loaded()).worker
        if not background:
            for older in self._background:
                worker.scheduler.cancel(older)
        name = f"{self._editor} in the background" if background else self._editor
        job = worker.submit(spec.work, Caller(name, named_itself=True), streaming=progress is not None)
        if background:
            self._background.add(job)
        try:
            async for completion, is_last in job.updates():
                if progress and not is_last:
                    progress(completion)
            return completion
        finally:
            self._background.discard(job)
            worker.scheduler.cancel(job)  # the editor may have cancelled the request

    async def loaded(self) -> Service:
        return self.service or await asyncio.shield(asyncio.wrap_future(self._loading))
