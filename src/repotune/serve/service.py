"""What every protocol asks for, as work for the worker: fill in at a cursor, continue a text, or answer a chat."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from repotune.core.config.settings import GREEDY, Sampling, Settings
from repotune.core.corpus.text import normalize
from repotune.core.engine.completer import MAX_TOKENS, Completion, Options
from repotune.core.engine.conversation import answer_room
from repotune.core.engine.engine import DEFAULT_CONTEXT
from repotune.core.engine.writer import write
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.chat import ChatFormat, Message, text_prompt
from repotune.core.prompt.context.retrieval import snippets_of
from repotune.core.runs.opening import OpenModel, chat_style, open_model
from repotune.errors import ModelError
from repotune.features.edits.changes import EditContext
from repotune.features.edits.zeta import take_apart_edit
from repotune.serve.formatted import Cursor, take_apart
from repotune.serve.watcher import Watcher
from repotune.serve.worker import Work, Worker

_TEXT_TOKENS = 512
_TEXT_TEMPERATURE = 0.8
_NEARLY_GREEDY = 0.1
_FILES_READ, _CHARACTERS_A_FILE = 8, 4000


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


class Service:
    def __init__(self, model: OpenModel, threshold: float | None, queue_size: int) -> None:
        self.model, self.engine = model, model.completer.engine
        self.threshold = model.threshold if threshold is None else threshold
        self.chat_format = ChatFormat(self.engine.tokenizer)
        self.worker = Worker(queue_size)
        self.watcher: Watcher | None = None

    def close(self) -> None:
        self.worker.close()
        if self.watcher:
            self.watcher.stop()

    def fill(self, cursor: Cursor, limits: Limits) -> JobSpec:
        # Editors ask for 0.01 and mean greedy. Taking them at their meaning lets a suggestion be typed through.
        sampling = _sampling(limits, 0.0) if (limits.temperature or 0) >= _NEARLY_GREEDY else GREEDY
        tokens = MAX_TOKENS if limits.max_tokens is None else limits.max_tokens
        options = Options(tokens, "block", self.threshold, sampling, limits.stop)

        def work(cancelled: Callable[[], bool]) -> Iterator[Completion]:
            newest_first = cursor.files[: -_FILES_READ - 1 : -1]
            texts = ((normalize(file.path), normalize(file.text[:_CHARACTERS_A_FILE])) for file in newest_first)
            snippets = [snippet for path, text in texts for snippet in snippets_of(path, text)]
            path, started = self.model.corpus_path(normalize(cursor.path)), time.monotonic()
            for completion in self.model.completer.stream(
                cursor.prefix, cursor.suffix, path, options, snippets, cancelled
            ):
                yield completion
                if completion.text and time.monotonic() - started - completion.usage.prompt_seconds > limits.seconds:
                    return

        return JobSpec(work, cursor)

    def rewrite(self, context: EditContext, reply: Callable[[str], str] = str) -> JobSpec:
        """A client's limits do not apply, since a region that was cut short would delete code."""
        rewriter = self.model.rewriter

        def work(cancelled: Callable[[], bool]) -> Iterator[Completion]:
            completion = rewriter.rewrite(context, self.model.edit_threshold, cancelled)
            yield replace(completion, text=reply(completion.text))

        return JobSpec(work, Cursor(context.text[: context.cursor], context.text[context.cursor :]))

    def _rewrite_if_asked(self, prompt: str) -> JobSpec | None:
        asked = take_apart_edit(prompt)
        return self.rewrite(asked.context, asked.reply) if asked else None

    def complete(self, prompt: str | Sequence[int], suffix: str | None, limits: Limits) -> JobSpec:
        """Rewrite or fill in if the prompt has markers or a suffix. Otherwise continue it."""
        if isinstance(prompt, str):
            if order := self._rewrite_if_asked(prompt):
                return order
            cursor = take_apart(prompt) or (None if suffix is None else Cursor(prompt, suffix))
            if cursor:
                return self.fill(cursor, limits)
            text = normalize(prompt)
            return self._write(lambda room: text_prompt(self.engine.tokenizer, text, room), limits)
        if not all(0 <= token < self.engine.tokenizer.size for token in prompt):
            raise ModelError(f"A token id is out of range. The vocabulary has {self.engine.tokenizer.size} tokens.")
        return self._write(lambda room: Prompt(tuple(prompt[-room:])), limits)

    def chat(self, messages: Sequence[Message], limits: Limits) -> JobSpec:
        if messages and (order := self._rewrite_if_asked(messages[-1].content)):
            return order
        chat = self.chat_format
        clean = [Message(message.role, normalize(message.content)) for message in messages]
        inner = self._write(lambda room: chat.prompt(clean, room), replace(limits, stop=limits.stop + chat.stops)).work
        return JobSpec(lambda cancelled: (replace(reply, text=reply.text.lstrip()) for reply in inner(cancelled)))

    def _write(self, prompt_within: Callable[[int], Prompt], limits: Limits) -> JobSpec:
        tokens = _TEXT_TOKENS if limits.max_tokens is None else limits.max_tokens

        def work(cancelled: Callable[[], bool]) -> Iterator[Completion]:
            prompt = prompt_within(answer_room(self.engine, tokens))
            return write(self.engine, prompt, tokens, _sampling(limits, _TEXT_TEMPERATURE), limits.stop, cancelled)

        return JobSpec(work)


def _sampling(limits: Limits, usual: float) -> Sampling:
    return limits.sampling.model_copy(
        update={"temperature": usual if limits.temperature is None else limits.temperature}
    )


def open_service(name: str, repositories: Sequence[Path], settings: Settings) -> Service:
    # Each thread that computes keeps a team of OpenMP threads, and once those outnumber the cores they sleep at every
    # barrier. So the model is loaded by a thread that then ends, and the worker's team is the only one.
    with ThreadPoolExecutor(1) as loader:
        return loader.submit(_load_service, name, repositories, settings).result()


def _load_service(name: str, repositories: Sequence[Path], settings: Settings) -> Service:
    model = open_model(name, settings, DEFAULT_CONTEXT)
    watcher = None
    if repositories:
        # What a run was told to leave out stays out, whatever else this command's config adds.
        own = model.run.record.settings.corpus if model.run else settings.corpus
        given = {key: getattr(settings.corpus, key) for key in settings.corpus.model_fields_set}
        watcher = Watcher(
            model, repositories, own.model_copy(update=given | {"exclude": own.exclude + settings.corpus.exclude})
        )
        watcher.start()
    model.complete("def main():\n    re", "\n", max_tokens=4)  # so that the first key press finds everything built
    service = Service(model, settings.serve.threshold, settings.serve.queue)
    service.watcher, service.chat_format = (
        watcher,
        ChatFormat(service.engine.tokenizer, chat_style(model.run, settings)),
    )
    return service
