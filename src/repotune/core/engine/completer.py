"""Completing code: a cursor goes in, and a suggestion comes out."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from repotune.core.config.sections import GREEDY, Sampling
from repotune.core.corpus.document import Hole, line_start
from repotune.core.corpus.text import normalize
from repotune.core.engine.caches import capacity_for_block
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Generation, Reason, Request, TextGenerator, Usage, never
from repotune.core.engine.jobs import Steps
from repotune.core.engine.line_memory import LineMemory
from repotune.core.engine.offered import Offer
from repotune.core.engine.postprocess import Scope, Surroundings
from repotune.core.engine.scheduler import run_one
from repotune.core.engine.search import LineSearch
from repotune.core.engine.showing import best_part, worthwhile_parts
from repotune.core.engine.trimming import Trimmed, trim
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.ownership import private_cache
from repotune.core.prompt.window import Window

MAX_TOKENS = 128

_MIN_CHANCE_TO_SEARCH = 0.02  # that a branch is right so far
_MIN_CHANCE_TO_SEARCH_AHEAD = 0.1
_REMEMBERED_LINES = 3
_REMEMBERED_SUGGESTIONS = 64
_MIN_CHANCE_TO_READ_AHEAD = 0.2  # that a guess at the rest of a line is right
_CACHE_SHARE_OF_A_FILE = 0.25
_MAX_READ_CHARACTERS = 200_000  # of a file that is opened, which is more than that share holds
_LINES_PER_LOOK = 4
_TELLING_TOKENS = 64
_COMPARED_CHARACTERS = 2000  # on each side, which must be unchanged for a suggestion to be typed through


@dataclass(frozen=True)
class Completion:
    text: str
    confidence: float = 0.0
    """The model's own chance that the first line is right. Under a threshold, it is that of all the text."""
    reason: Reason = "stop"
    typed_through: bool = False
    """True if this is the rest of an earlier suggestion, which took no work."""
    usage: Usage = field(default_factory=Usage)
    alternatives: tuple[str, ...] = ()
    """Other ways to finish the line, the likeliest first. There are none under a threshold."""
    snippets: tuple[Snippet, ...] = field(default=(), repr=False, compare=False)
    """The code from elsewhere that the model was shown, the best first."""


Publish = Callable[[Completion], object]
"""A function that is given an answer as it grows, after each step."""


@dataclass(frozen=True)
class Options:
    max_tokens: int = MAX_TOKENS
    scope: Scope = "block"
    threshold: float = 0.0
    """The least chance of being right that a suggestion must have. With 0, the likeliest answer is given whole."""
    sampling: Sampling = GREEDY
    stop: tuple[str, ...] = ()
    client: str = ""
    """A suggestion may come from its client's unsaved text, so no other client types through it."""
    is_manual: bool = False
    """True if the user has asked for a suggestion, so that even an unlikely one is better than none."""


class BatchCompleter:
    """A completer for holes whose text is all known beforehand, as in scoring."""

    heals = True

    def __init__(self, generator: TextGenerator, builder: PromptBuilder) -> None:
        self.generator = generator
        self.builder = builder

    def complete_holes(self, holes: Sequence[tuple[Hole, Options]]) -> list[Completion]:
        """Complete the holes in batches. Their middles are not read."""
        generations = self.generator.generate_batch([self.request(hole, options) for hole, options in holes])
        answered = zip(generations, holes, strict=True)
        return [self.judge(generation, hole, options) for generation, (hole, options) in answered]

    @property
    def _answer_tokens(self) -> int:
        """The room for the answer is the same for every request, so that it cannot shift a cached prompt."""
        return min(MAX_TOKENS, self.builder.layout.limit // 4)

    def window(self, hole: Hole, editor_files: Sequence[Snippet] = ()) -> Window:
        return self.builder.window(hole, editor_files, self.generator.reading)

    def prompt(self, hole: Hole, window: Window | None = None) -> Prompt:
        return self.builder.prompt(hole, self._answer_tokens, window or self.window(hole), self.heals)

    def is_done(self, generation: Generation, hole: Hole, options: Options) -> bool:
        is_too_doubtful = generation.probability(len(generation.text)) < options.threshold
        return is_too_doubtful or _trim(generation, hole, options).is_done

    def judge(self, generation: Generation, hole: Hole, options: Options) -> Completion:
        """Return the suggestion so far. A later call only adds to it."""
        trimmed = _trim(generation, hole, options)
        text = trimmed.text
        confidence = generation.probability(len((text or generation.text).partition("\n")[0]))
        if options.threshold and (text or generation.reason):
            part = best_part(worthwhile_parts(trimmed.written), options.threshold)
            text = part.text if part else ""
            confidence = part.chance if part else confidence
        snippets = generation.request.prompt.snippets
        return Completion(text, confidence, generation.reason or "stop", usage=generation.usage, snippets=snippets)

    def request(self, hole: Hole, options: Options, window: Window | None = None) -> Request:
        around = Surroundings.of(hole.text, hole.start, hole.end)
        window = window or self.window(hole)
        return Request(
            self.prompt(hole, window),
            options.max_tokens,
            options.sampling,
            is_done=lambda generation: self.is_done(generation, hole, options),
            path=hole.path,
            one_line=options.scope == "line" or bool(around.after.strip()),
            counter=window.counter,
            index=window.index,
        )


@dataclass(frozen=True)
class _Remembered:
    """A recent suggestion, which the typist may be typing through."""

    scene: tuple[str, str, Options]
    """The path, the start of the suffix and the options. None of them changes as someone types."""
    prefix: str
    completion: Completion


class Completer(BatchCompleter):
    """A completer for an editor's cursor, key by key."""

    def __init__(self, engine: Engine, builder: PromptBuilder) -> None:
        super().__init__(engine, builder)
        self.engine = engine
        self._last_asked_path: str | None = None
        self._recent: deque[_Remembered] = deque(maxlen=_REMEMBERED_SUGGESTIONS)
        self._memory_of = _new_memories()

    def complete(self, prefix: str, suffix: str, path: str = "", options: Options | None = None) -> Completion:
        return run_one(self.complete_steps(prefix, suffix, path, options or Options()))

    def complete_steps(
        self,
        prefix: str,
        suffix: str,
        path: str,
        options: Options,
        editor_files: Sequence[Snippet] = (),
        publish: Publish = never,
        max_seconds: float = math.inf,
        names: Sequence[str] = (),
    ) -> Steps[Completion]:
        """Write a suggestion, which grows a line at a time. `editor_files` are context for this request alone.

        After `max_seconds` of writing, the suggestion ends as soon as it has any text. `names` are those that the
        user's language server offers at the cursor.
        """
        started = time.monotonic()
        line_end = "\r\n" if "\r\n" in prefix or "\r\n" in suffix else "\n"
        prefix = _normalize_prefix(prefix)
        suffix = normalize(suffix)
        self._last_asked_path = path
        scene = (path, suffix[:_COMPARED_CHARACTERS], options)
        if rest := self._typed_through(scene, prefix):
            return _with_line_end(rest, line_end)

        hole = Hole.at_cursor(prefix, suffix, path)
        generation = self._open(hole, options, editor_files, names)
        search = None
        if self.engine.can_search and options.sampling == GREEDY and options.max_tokens:
            # What passes a threshold is all but always the greedy answer, so no other branch is then waited for.
            search = self._search(generation, hole, options, math.inf if options.threshold else _MIN_CHANCE_TO_SEARCH)
        num_published_lines = 0

        def after_step(generation: Generation) -> bool:
            nonlocal num_published_lines
            if generation.reason:  # the whole answer is returned at once, so it need not be published
                return True
            is_late = time.monotonic() - started - generation.usage.prompt_seconds > max_seconds
            if not is_late and generation.text.count("\n") == num_published_lines:
                return False
            num_published_lines = generation.text.count("\n")
            so_far = self.judge(generation, hole, options)
            publish(_with_line_end(so_far, line_end))
            return bool(so_far.text) and is_late

        try:
            if search:
                yield from self.engine.search_steps(search, after_step)
            else:
                yield from self.engine.generate_steps(generation, after_step)
        finally:  # the key that cancels a request during its last step can still type through the suggestion
            best, *others = search.result() if search else [generation]
            completion = self.judge(best, hole, options)
            is_settled = best.reason and (search is None or search.ranked)
            if is_settled and completion.text and options.sampling == GREEDY and not options.is_manual:
                self._recent.append(_Remembered(scene, prefix[-_COMPARED_CHARACTERS:], completion))
        alternatives = [self.judge(other, hole, options).text for other in others if not options.threshold]
        return _with_line_end(replace(completion, alternatives=tuple(filter(None, alternatives))), line_end)

    def _open(self, hole: Hole, options: Options, editor_files: Sequence[Snippet], names: Sequence[str]) -> Generation:
        request = self.request(hole, options, self.window(hole, editor_files))
        offer = Offer.at(hole.text[line_start(hole.text, hole.start) : hole.start], names) if names else None
        return self.engine.open(replace(request, offer=offer))

    def _search(self, start: Generation, hole: Hole, options: Options, min_chance: float) -> LineSearch:
        memory = self._memory_of(start.request.counter, start.request.prompt.blocks)

        def suggestion_of(branch: Generation) -> str:
            return _trim(branch, hole, options).text

        return LineSearch(start, memory, suggestion_of, min_chance, needs_text=options.is_manual)

    def read_ahead_steps(
        self, prefix: str, suffix: str, path: str, editor_files: Sequence[Snippet], names: Sequence[str] = ()
    ) -> Steps[None]:
        """Search the likely ways to end the cursor's line, and read the prompt of the line after the likeliest.

        The search is remembered, so a key that leads to any of those ways is answered at once.
        """
        hole = Hole.at_cursor(_normalize_prefix(prefix), normalize(suffix), path)
        options = Options(scope="line", threshold=_MIN_CHANCE_TO_SEARCH_AHEAD)
        search = self._search(self._open(hole, options, editor_files, names), hole, options, options.threshold)
        yield from self.engine.search_steps(search)
        guess = self.judge(search.result()[0], hole, Options(scope="line"))
        if guess.confidence < _MIN_CHANCE_TO_READ_AHEAD:
            return
        rest_of_line, line_break, below = normalize(suffix).partition("\n")
        above = _normalize_prefix(prefix) + guess.text + rest_of_line + "\n"
        hole = Hole.at_cursor(above, line_break + below, path)
        prompt = self.prompt(hole, self.window(hole, editor_files))
        yield from self.engine.read_ahead_steps(prompt.ids, prompt.blocks)

    def read_file_steps(self, text: str, path: str) -> Steps[None]:
        """Read the blocks of the text above a file's lines, from its top and as far as a share of the caches holds."""
        text = _normalize_prefix(text)
        room = self.engine.caches.budget_tokens * _CACHE_SHARE_OF_A_FILE
        capacities: dict[tuple[int, ...], int] = {}  # of each window's cache, by its start
        line_ends = [match.start() for match in re.finditer(r"\n|\Z", text[:_MAX_READ_CHARACTERS])]
        for end in line_ends[_LINES_PER_LOOK::_LINES_PER_LOOK] + line_ends[-1:]:
            if sum(capacities.values()) >= room or not self.engine.reading.in_blocks:
                return
            block = self.builder.prefix_block(Hole(text, end, end, path), self._answer_tokens, self.engine.reading)
            if block and path == self._last_asked_path and self.engine.caches.is_full(capacity_for_block(block)):
                return  # the cursor has been found, so the top of its file is worth less than other files' cursors
            if block:
                capacities[block.ids[:_TELLING_TOKENS]] = capacity_for_block(block)
                yield from self.engine.read_block_steps(block)
            yield None  # a request may be waiting

    def forget(self) -> None:
        self._recent.clear()
        self._memory_of = _new_memories()
        self.engine.caches.clear()

    def _typed_through(self, scene: tuple[str, str, Options], prefix: str) -> Completion | None:
        """Return the rest of a recent suggestion whose start has been typed since."""
        for earlier in reversed(self._recent):
            if earlier.scene != scene:
                continue
            suggested = earlier.completion
            for num_typed in range(1, len(suggested.text)):
                expected = earlier.prefix + suggested.text[:num_typed]
                if prefix[-_COMPARED_CHARACTERS:] == expected[-_COMPARED_CHARACTERS:]:
                    rest = suggested.text[num_typed:]
                    return replace(suggested, text=rest, typed_through=True, usage=Usage())
        return None


def _new_memories() -> Callable[..., LineMemory]:
    """A line is known by its counts and its blocks, which are all that the choices depend on beside the tokens."""
    return private_cache(_REMEMBERED_LINES)(lambda counter, blocks: LineMemory())


def _trim(generation: Generation, hole: Hole, options: Options) -> Trimmed:
    scope = "onward" if options.threshold and options.scope == "block" else options.scope
    return trim(generation, hole, scope, options.stop)


def _normalize_prefix(prefix: str) -> str:
    return normalize(prefix).removeprefix("\ufeff")


def _with_line_end(completion: Completion, line_end: str) -> Completion:
    alternatives = tuple(text.replace("\n", line_end) for text in completion.alternatives)
    return replace(completion, text=completion.text.replace("\n", line_end), alternatives=alternatives)
