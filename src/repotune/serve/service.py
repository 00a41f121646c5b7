"""What every protocol asks for, as work for the worker: fill in at a cursor, continue a text, or answer a chat."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

from repotune.core.config.sections import GREEDY, PromptFormat, Sampling, ServeSettings
from repotune.core.corpus.text import normalize
from repotune.core.engine.caches import MOST_RUNNING
from repotune.core.engine.completer import MAX_TOKENS, Completion, Options
from repotune.core.engine.conversation import answer_room
from repotune.core.engine.engine import Engine
from repotune.core.engine.writer import write
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.chat import ChatFormat, Message, text_prompt
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.runs.opening import OpenModel
from repotune.core.runs.usage import UsageLog
from repotune.errors import ModelError
from repotune.serve.acceptance import AcceptanceCounter
from repotune.serve.formatted import Cursor, take_apart
from repotune.serve.metrics import Metrics
from repotune.serve.watcher import Watcher
from repotune.serve.worker import Work, Worker

_TEXT_TOKENS = 512
_TEXT_TEMPERATURE = 0.8
_NEARLY_GREEDY = 0.1


@dataclass(frozen=True)
class Limits:
    """A request's wishes about its answer. None leaves the choice to the kind of request."""

    max_tokens: int | None = None
    temperature: float | None = None
    sampling: Sampling = GREEDY
    stop: tuple[str, ...] = ()
    seconds: float = math.inf


@dataclass(frozen=True)
class JobSpec:
    work: Work
    cursor: Cursor | None = None
    is_warm_up: bool = False


PromptHandler = Callable[["Service", str], JobSpec | None]
"""Takes over a prompt that is in a format of its own, and gives None for any other."""


class Service:
    def __init__(
        self,
        model: OpenModel,
        settings: ServeSettings,
        chat_style: PromptFormat | None = None,
        prompt_handlers: Sequence[PromptHandler] = (),
        watcher: Watcher | None = None,
        beside: "Service | None" = None,
    ) -> None:
        """A service `beside` another, for a second repository, shares its worker and its metrics."""
        self.model, self._settings, self.client = model, settings, ""
        self.chat_format = ChatFormat(self.engine.tokenizer, chat_style)
        self.worker: Worker = (
            beside.worker if beside else Worker(settings.queue, max(MOST_RUNNING, self.engine.batch_size))
        )
        self.metrics: Metrics = beside.metrics if beside else Metrics(lambda: self.worker.jobs)
        self.acceptance = AcceptanceCounter(UsageLog.of(model.run), self.metrics)
        self._prompt_handlers, self.watcher = prompt_handlers, watcher
        self.projects: dict[str, Service] = {}
        """By the name that their routes start with."""
        self.closed = threading.Event()

    @property
    def engine(self) -> Engine:
        return self.model.completer.engine

    @property
    def threshold(self) -> float:
        return self.model.threshold if self._settings.threshold is None else self._settings.threshold

    def for_client(self, client: str) -> "Service":
        """For one request. It keeps the present model, even if another is switched to."""
        own = copy(self)
        own.client = client
        return own

    def switch_to(self, model: OpenModel) -> None:
        """Requests that are under way end on the old one."""
        if self.watcher:
            self.watcher.switch_to(model)
        self.model = model

    def close(self) -> None:
        self.closed.set()
        self.worker.close()
        for service in (self, *self.projects.values()):
            service.acceptance.write()
            if service.watcher:
                service.watcher.stop()

    def fill(self, cursor: Cursor, limits: Limits) -> JobSpec:
        # Editors ask for 0.01 and mean greedy. Taking them at their meaning lets a suggestion be typed through.
        sampling = _sampling(limits, 0.0) if (limits.temperature or 0) >= _NEARLY_GREEDY else GREEDY
        tokens = MAX_TOKENS if limits.max_tokens is None else limits.max_tokens
        options = Options(tokens, "block", self.threshold, sampling, limits.stop, self.model.cuts_lines, self.client)

        def work(cancelled: Callable[[], bool]) -> Iterator[Completion]:
            model, started = self.model, time.monotonic()
            place = (cursor.prefix, cursor.suffix, model.corpus_path(normalize(cursor.path)))
            files = [self._as_indexed(file) for file in cursor.files]
            counts = bool(tokens and self._settings.count_usage) and self.acceptance.asked(self.client, cursor)
            for completion in model.completer.stream(*place, options, files, cancelled, every_step=True):
                yield completion
                if completion.text and time.monotonic() - started - completion.usage.prompt_seconds > limits.seconds:
                    break
            if counts and not cancelled():
                self.acceptance.answered(
                    self.client, cursor, completion, model.run.record.generation if model.run else 0
                )
            if self._settings.read_ahead and self.engine.can_read_ahead and not cancelled():
                self.worker.in_spare_time(partial(model.completer.read_next_line, *place, files))

        return JobSpec(work, cursor, is_warm_up=not tokens)

    def warm(self, cursor: Cursor) -> None:
        """Read a cursor's prompt in spare time, before anything is typed there."""
        if self._settings.read_ahead:
            work = self.fill(cursor, Limits(max_tokens=0)).work
            self.worker.in_spare_time(lambda cancelled: list(work(cancelled)))

    def complete(self, prompt: str | Sequence[int], suffix: str | None, limits: Limits) -> JobSpec:
        """Fill in if the prompt has markers or a suffix. Otherwise continue it."""
        if isinstance(prompt, str):
            if spec := self._handled_elsewhere(prompt):
                return spec
            cursor = take_apart(prompt) or (None if suffix is None else Cursor(prompt, suffix))
            if cursor:
                return self.fill(cursor, limits)
            text = normalize(prompt)
            return self._write(lambda room: text_prompt(self.engine.tokenizer, text, room), limits)
        if not all(0 <= token < self.engine.tokenizer.size for token in prompt):
            raise ModelError(f"A token id is out of range. The vocabulary has {self.engine.tokenizer.size} tokens.")
        return self._write(lambda room: Prompt(tuple(prompt[-room:])), limits)

    def chat(self, messages: Sequence[Message], limits: Limits) -> JobSpec:
        if messages and (spec := self._handled_elsewhere(messages[-1].content)):
            return spec
        chat = self.chat_format
        clean = [Message(message.role, normalize(message.content)) for message in messages]
        inner = self._write(lambda room: chat.prompt(clean, room), replace(limits, stop=limits.stop + chat.stops)).work
        return JobSpec(lambda cancelled: (replace(reply, text=reply.text.lstrip()) for reply in inner(cancelled)))

    def why_silent(self, completion: Completion) -> str:
        if completion.text:
            return ""
        if completion.reason == "cancelled":
            return "A newer request took its place."
        if completion.confidence < self.threshold:
            return (
                f"The model gave its best guess a chance of {completion.confidence:.0%}, and the threshold is "
                f"{self.threshold:.0%}. A lower --threshold shows more."
            )
        return "The model sees nothing to add here."

    def _as_indexed(self, file: Snippet) -> Snippet:
        """A buffer takes the place of its saved file, so it needs the name that the index has for that."""
        return replace(file, path=self.model.corpus_path(normalize(file.path))) if file.whole else file

    def _handled_elsewhere(self, prompt: str) -> JobSpec | None:
        return next(filter(None, (handle(self, prompt) for handle in self._prompt_handlers)), None)

    def _write(self, prompt_within: Callable[[int], Prompt], limits: Limits) -> JobSpec:
        tokens = _TEXT_TOKENS if limits.max_tokens is None else limits.max_tokens

        def work(cancelled: Callable[[], bool]) -> Iterator[Completion]:
            room, sampling = answer_room(self.engine, tokens), _sampling(limits, _TEXT_TEMPERATURE)
            prompt = prompt_within(room)
            was_cut = prompt_within(2 * room) != prompt
            return write(self.engine, prompt, tokens, sampling, limits.stop, cancelled, limits.seconds, was_cut)

        return JobSpec(work)


def _sampling(limits: Limits, usual: float) -> Sampling:
    return limits.sampling.model_copy(
        update={"temperature": usual if limits.temperature is None else limits.temperature}
    )
