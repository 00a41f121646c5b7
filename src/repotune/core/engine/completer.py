"""A cursor in, a suggestion out."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from repotune.core.config.sections import GREEDY, Sampling
from repotune.core.corpus.document import Hole
from repotune.core.corpus.secrets.masking import MASK
from repotune.core.corpus.text import normalize
from repotune.core.engine.drafting import Drafter
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Generation, Reason, Request, TextGenerator, Usage, never
from repotune.core.engine.postprocess import Scope, Surroundings, cut_short, first_stop, postprocess, sure_part
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.window import Window

MAX_TOKENS = 128

_REMEMBERED = 64
_WORTH_READING_AHEAD = 0.2  # the chance that a guess at the rest of a line is right
_COMPARED = 2000  # characters on each side that must be unchanged for a suggestion to be typed through


@dataclass(frozen=True)
class Completion:
    text: str
    confidence: float = 0.0
    """The model's own chance that the first line is right."""
    reason: Reason = "stop"
    typed_through: bool = False
    """Whether this is the rest of an earlier suggestion, which took no work."""
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Options:
    max_tokens: int = MAX_TOKENS
    scope: Scope = "block"
    threshold: float = 0.0
    """Lines are dropped from the point where the confidence falls below this."""
    sampling: Sampling = GREEDY
    stop: tuple[str, ...] = ()
    part_of_line: bool = False
    """Whether a first line that falls below the threshold is cut to its sure part, and not dropped."""
    client: str = ""
    """A suggestion may come from its client's unsaved text, so no other client types through it."""


class BatchCompleter:
    """Completes holes whose text is all known beforehand, as scoring does."""

    heals = True

    def __init__(self, generator: TextGenerator, builder: PromptBuilder) -> None:
        self.generator, self.builder = generator, builder

    def complete_holes(self, holes: Sequence[tuple[Hole, Options]]) -> list[Completion]:
        """In batches. The holes' middles are not read."""
        generations = self.generator.generate_batch([self.request(hole, options) for hole, options in holes])
        return [self.judge(generation, *asked)[0] for generation, asked in zip(generations, holes, strict=True)]

    def prompt(self, hole: Hole, window: Window | None = None) -> Prompt:
        # The room for the answer is the same for every request, so that it cannot shift a cached prompt.
        return self.builder.prompt(hole, min(MAX_TOKENS, self.builder.layout.limit // 4), window, self.heals)

    def judge(self, generation: Generation, hole: Hole, options: Options) -> tuple[Completion, bool]:
        """The suggestion so far, and whether it is complete."""
        return _trimmed(generation, hole, options)

    def request(self, hole: Hole, options: Options, window: Window | None = None) -> Request:
        around, window = Surroundings.of(hole.text, hole.start, hole.end), window or self.builder.window(hole)
        return Request(
            self.prompt(hole, window),
            options.max_tokens,
            options.sampling,
            is_done=lambda generation: self.judge(generation, hole, options)[1],
            path=hole.path,
            one_line=options.scope == "line" or bool(around.after.strip()),
            counter=window.counter,
        )


class Completer(BatchCompleter):
    """Completes at an editor's cursor, key by key."""

    def __init__(self, engine: Engine, builder: PromptBuilder, drafter: Drafter | None = None) -> None:
        """`drafter` takes the place of the engine's own, where several repositories share an engine."""
        super().__init__(engine, builder)
        self.engine, self._drafter = engine, drafter
        self._recent: deque[tuple[tuple[object, ...], str, Completion]] = deque(maxlen=_REMEMBERED)

    def complete(self, prefix: str, suffix: str, path: str = "", options: Options | None = None) -> Completion:
        return deque(self.stream(prefix, suffix, path, options or Options()), maxlen=1)[0]

    def stream(
        self,
        prefix: str,
        suffix: str,
        path: str,
        options: Options,
        editor_files: Sequence[Snippet] = (),
        cancelled: Callable[[], bool] = never,
        every_step: bool = False,
    ) -> Iterator[Completion]:
        """The suggestion as it grows, a line at a time. `editor_files` are context for this request alone.

        With `every_step` it is also given while it stays the same, so that the caller can attend to other requests.
        """
        line_end = "\r\n" if "\r\n" in prefix or "\r\n" in suffix else "\n"
        prefix, suffix = normalize(prefix).removeprefix("\ufeff"), normalize(suffix)
        place = (path, suffix[:_COMPARED], options)
        if completion := self._typed_through(place, prefix):
            yield replace(completion, text=completion.text.replace("\n", line_end))
            return
        hole = Hole.at_cursor(prefix, suffix, path)
        request = self.request(hole, options, self.builder.window(hole, editor_files))
        shown = ""
        for generation in self.engine.stream(replace(request, cancelled=cancelled, drafter=self._drafter)):
            completion = self.judge(generation, hole, options)[0]
            if generation.reason in ("stop", "length") and completion.text and options.sampling == GREEDY:
                self._recent.append((place, prefix[-_COMPARED:], completion))
            if every_step or generation.reason or completion.text != shown:
                shown = completion.text
                yield replace(completion, text=shown.replace("\n", line_end))

    def read_next_line(
        self, prefix: str, suffix: str, path: str, editor_files: Sequence[Snippet], cancelled: Callable[[], bool]
    ) -> None:
        """Guess how the cursor's line will end, and read the prompt of the line after it, which has other snippets."""
        asked = Options(scope="line", threshold=_WORTH_READING_AHEAD)
        [*_, guess] = self.stream(prefix, suffix, path, asked, editor_files, cancelled)
        if guess.confidence >= asked.threshold and not cancelled():
            rest_of_line, line_break, below = normalize(suffix).partition("\n")
            above = normalize(prefix).removeprefix("\ufeff") + guess.text + rest_of_line + "\n"
            hole = Hole.at_cursor(above, line_break + below, path)
            self.engine.read_ahead(self.prompt(hole, self.builder.window(hole, editor_files)).ids, cancelled)

    def forget(self) -> None:
        self._recent.clear()
        self.engine.caches.clear()

    def _typed_through(self, place: tuple[object, ...], prefix: str) -> Completion | None:
        for earlier_place, earlier, completion in reversed(self._recent):
            if earlier_place != place:
                continue
            for typed in range(1, len(completion.text)):
                if prefix[-_COMPARED:] == (earlier + completion.text[:typed])[-_COMPARED:]:
                    return Completion(completion.text[typed:], completion.confidence, completion.reason, True)
        return None


def _trimmed(generation: Generation, hole: Hole, options: Options) -> tuple[Completion, bool]:
    around = Surroundings.of(hole.text, hole.start, hole.end)
    written = generation.text.replace("\r", "")
    written = written[: (stop := first_stop(written, (*options.stop, MASK)))]
    text, done = postprocess(written, around, options.scope, finished=stop is not None or generation.ended_itself)
    doubtful = generation.probability(len(written)) < options.threshold
    if generation.reason == "length" and not done:
        text = cut_short(written, around, options.scope)
    confidence = generation.probability(len(text.partition("\n")[0]) if text else len(written.partition("\n")[0]))
    while text and generation.probability(len(text)) < options.threshold:
        text = text.rpartition("\n")[0].rstrip()
    first_line = written.partition("\n")[0]
    if options.part_of_line and not text and (done or doubtful) and confidence < options.threshold:
        text = _sure_part(first_line, around, generation, options.threshold)
        confidence = generation.probability(len(text) - 1) if text else confidence
    if generation.reason == "cancelled":
        text = ""
    return Completion(text, confidence, generation.reason or "stop", usage=generation.usage), done or doubtful


def _sure_part(line: str, around: Surroundings, generation: Generation, threshold: float) -> str:
    part = sure_part(line, around, generation.probability, threshold)
    return postprocess(part, around, "line", finished=True)[0]  # it too must not repeat what is there
