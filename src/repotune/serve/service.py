"""What every protocol asks for, as a job: fill in at a cursor, continue a text, or answer a chat."""

import math
import threading
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

from repotune.core.config.sections import GREEDY, ChatStyle, Sampling, ServeSettings
from repotune.core.corpus.text import normalize
from repotune.core.engine.caches import MAX_RUNNING
from repotune.core.engine.completer import MAX_TOKENS, Completion, Options, Publish
from repotune.core.engine.conversation import prompt_room
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Generation, never
from repotune.core.engine.jobs import Steps
from repotune.core.engine.scheduler import Spare
from repotune.core.engine.writer import TextWriter
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.chat import ChatFormat, Message, text_prompt
from repotune.core.runs.open_model import OpenModel
from repotune.errors import ModelError
from repotune.serve.acceptance import AcceptanceCounter
from repotune.serve.counting import Tally, UsageWriter
from repotune.serve.formatted import Cursor, take_apart
from repotune.serve.metrics import Metrics
from repotune.serve.watcher import Watcher
from repotune.serve.worker import Work, Worker

_TEXT_TOKENS = 512
_TEXT_TEMPERATURE = 0.8
_MIN_SAMPLING_TEMPERATURE = 0.1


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

    @classmethod
    def empty_warm_up(cls) -> "JobSpec":
        """Return a warm-up that reads nothing."""

        def work(publish: Publish) -> Steps[Completion]:
            yield from ()
            return Completion("", reason="length")

        return cls(work, is_warm_up=True)

    def mapped(self, change: Callable[[Completion], Completion]) -> "JobSpec":
        """Return the same job with `change` applied to its answer, and to each update on the way."""

        def work(publish: Publish) -> Steps[Completion]:
            answer = yield from self.work(lambda so_far: publish(change(so_far)))
            return change(answer)

        return replace(self, work=work)


PromptHandler = Callable[["Service", str], JobSpec | None]
"""A handler takes over a prompt that is in a format of its own, and returns None for any other."""


@dataclass(frozen=True)
class _ModelInUse:
    """A model with the chat format of its tokenizer. The two are switched as one value, so no request mixes them."""

    model: OpenModel
    chat_format: ChatFormat


class Service:
    def __init__(
        self,
        model: OpenModel,
        settings: ServeSettings,
        chat_style: ChatStyle | None = None,
        prompt_handlers: Sequence[PromptHandler] = (),
        watcher: Watcher | None = None,
        worker: Worker | None = None,
    ) -> None:
        """A service that is given a `worker` shares it with others, and leaves it running when it is closed."""
        self._settings = settings
        self._chat_style = chat_style
        self._prompt_handlers = prompt_handlers
        self.client = ""
        self.watcher = watcher
        self._owns_worker = worker is None
        self.worker = worker or Worker(settings.queue, max(MAX_RUNNING, model.completer.engine.batch_size))
        self.switch_to(model)
        self.metrics = Metrics()
        self.usage = UsageWriter(model.usage, self.metrics)
        self.acceptance = AcceptanceCounter()
        self.projects: dict[str, Service] = {}
        """The services of further repositories, by the name that their routes start with."""
        self.closed = threading.Event()

    @property
    def model(self) -> OpenModel:
        return self._in_use.model

    @property
    def chat_format(self) -> ChatFormat:
        return self._in_use.chat_format

    @property
    def engine(self) -> Engine:
        return self.model.completer.engine

    @property
    def offers_edits(self) -> bool:
        """Next edits come from a prompt handler, and need the logits that an upstream does not give."""
        return bool(self._prompt_handlers) and self.engine.model.decoder.precision != "upstream"

    @property
    def is_indexing(self) -> bool:
        return self.watcher is not None and not self.watcher.ready.is_set()

    @property
    def threshold(self) -> float:
        return self._threshold_of(self.model)

    def for_client(self, client: str) -> "Service":
        """Return a view of this service for one request. It keeps the present model, even if another is switched to."""
        own = copy(self)
        own.client = client
        return own

    def switch_to(self, model: OpenModel) -> None:
        """Answer later requests with `model`. Those that are under way end on the old one."""
        chat_format = ChatFormat(model.completer.engine.tokenizer, self._chat_style or model.chat_style)
        self._in_use = _ModelInUse(model, chat_format)
        if model.trial:
            self.worker.submit_spare(model.trial(), Spare.TRIAL, self)

    def close(self) -> None:
        self.closed.set()
        if self._owns_worker:
            self.worker.close()
        self.usage.write()
        if self.watcher:
            self.watcher.stop()
        for project in self.projects.values():
            project.close()

    def fill(self, cursor: Cursor, limits: Limits) -> JobSpec:
        model = self.model
        completer = model.completer
        # Editors ask for 0.01 and mean greedy. Taking them at their meaning lets a suggestion be typed through.
        is_greedy = (limits.temperature or 0) < _MIN_SAMPLING_TEMPERATURE
        sampling = GREEDY if is_greedy else _sampling(limits, 0.0)
        max_tokens = MAX_TOKENS if limits.max_tokens is None else limits.max_tokens
        threshold = 0.0 if cursor.is_manual else self._threshold_of(model)
        options = Options(max_tokens, "block", threshold, sampling, limits.stop, self.client, cursor.is_manual)
        is_warm_up = max_tokens == 0

        def work(publish: Publish) -> Steps[Completion]:
            path = model.corpus_path(normalize(cursor.path))
            files = model.context_files(cursor.files)
            is_counted = False
            if self._settings.count_usage and not is_warm_up and not cursor.is_reported:
                is_counted = self.acceptance.asked(self.client, cursor)
            completion = yield from completer.complete_steps(
                cursor.prefix, cursor.suffix, path, options, files, publish, limits.seconds, cursor.names
            )
            if is_counted and (tally := self.tally_for(cursor, completion)):
                self.acceptance.answered(self.client, cursor, completion.text, tally)
            if self._settings.read_ahead and completer.engine.can_read_ahead:
                self.worker.submit_spare(
                    completer.read_ahead_steps(cursor.prefix, cursor.suffix, path, files, cursor.names)
                )
            return completion

        return JobSpec(work, cursor, is_warm_up)

    def tally_for(self, cursor: Cursor, completion: Completion) -> Tally | None:
        """Return what counts a suggestion's fate, unless counting is turned off."""
        if not self._settings.count_usage:
            return None
        return self.usage.tally_for(cursor.path, completion.confidence, self.model.provenance.generation or 0)

    def warm(self, cursor: Cursor) -> None:
        """Read a cursor's prompt in spare time, before anything is typed there."""
        if self._settings.read_ahead:
            spec = self.fill(cursor, Limits(max_tokens=0))
            self.worker.submit_spare(spec.work(never))

    def read_file(self, path: str, text: str) -> None:
        """Read a file that has been opened in spare time, since its cursor is not known yet."""
        model = self.model

        def steps() -> Steps[None]:
            yield from model.completer.read_file_steps(text, model.corpus_path(normalize(path)))

        if self._settings.read_ahead and model.completer.engine.can_read_ahead:
            self.worker.submit_spare(steps(), Spare.FILE)

    def complete(self, prompt: str | Sequence[int], suffix: str | None, limits: Limits) -> JobSpec:
        """Fill in if the prompt has markers or a suffix. Otherwise continue it."""
        model = self.model
        tokenizer = model.completer.engine.tokenizer
        if not isinstance(prompt, str):
            if not all(0 <= token < tokenizer.size for token in prompt):
                raise ModelError(f"A token id is out of range. The vocabulary has {tokenizer.size} tokens.")
            return _write(model, lambda room: Prompt(tuple(prompt[-room:])), limits)
        if spec := self._handled_elsewhere(prompt):
            return spec
        if cursor := take_apart(prompt):
            return self.fill(cursor, limits)
        if suffix is not None:
            return self.fill(Cursor(prompt, suffix), limits)
        return _write(model, partial(text_prompt, tokenizer, normalize(prompt)), limits)

    def chat(self, messages: Sequence[Message], limits: Limits) -> JobSpec:
        spec = self._handled_elsewhere(messages[-1].content) if messages else None
        if spec:
            return spec
        in_use = self._in_use
        normalized = [Message(message.role, normalize(message.content)) for message in messages]
        limits = replace(limits, stop=limits.stop + in_use.chat_format.stops)
        spec = _write(in_use.model, partial(in_use.chat_format.prompt, normalized), limits)
        return spec.mapped(lambda reply: replace(reply, text=reply.text.lstrip()))

    def why_silent(self, completion: Completion) -> str:
        if completion.text:
            return ""
        if completion.reason == "cancelled":
            return "A newer request took its place."
        if completion.confidence < self.threshold:
            return (
                f"The model gave its best guess a chance of {completion.confidence:.0%}, and the threshold is "
                f"{self.threshold:.0%}. Ask by hand to see it, or lower --threshold."
            )
        return "The model sees nothing here that is worth a Tab."

    def _threshold_of(self, model: OpenModel) -> float:
        return model.threshold if self._settings.threshold is None else self._settings.threshold

    def _handled_elsewhere(self, prompt: str) -> JobSpec | None:
        for handle in self._prompt_handlers:
            if spec := handle(self, prompt):
                return spec
        return None


def _write(model: OpenModel, prompt_within: Callable[[int], Prompt], limits: Limits) -> JobSpec:
    """Return a job that writes free text. `prompt_within` gives the prompt, cut to a number of tokens."""
    engine = model.completer.engine
    max_tokens = _TEXT_TOKENS if limits.max_tokens is None else limits.max_tokens

    def work(publish: Publish) -> Steps[Completion]:
        room = prompt_room(engine, max_tokens)
        prompt = prompt_within(room)
        was_cut = prompt_within(2 * room) != prompt
        sampling = _sampling(limits, _TEXT_TEMPERATURE)
        writer = TextWriter(prompt, max_tokens, sampling, limits.stop, limits.seconds, was_cut)
        generation = engine.open(replace(writer.request, index=model.index))

        def after_step(generation: Generation) -> None:
            publish(writer.answer(generation))

        yield from engine.generate_steps(generation, after_step)
        return writer.answer(generation)

    return JobSpec(work)


def _sampling(limits: Limits, default_temperature: float) -> Sampling:
    temperature = default_temperature if limits.temperature is None else limits.temperature
    return limits.sampling.model_copy(update={"temperature": temperature})
