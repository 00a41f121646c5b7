"""Completing code: a cursor goes in, and a suggestion comes out."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from repotune.core.config.sections import GREEDY, Sampling
from repotune.core.corpus.conflicts import first_marker
from repotune.core.corpus.document import Hole
from repotune.core.corpus.secrets.masking import MASK
from repotune.core.corpus.text import normalize
from repotune.core.engine.caches import capacity_for_block
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Generation, Reason, Request, TextGenerator, Usage, never
from repotune.core.engine.jobs import Steps
from repotune.core.engine.postprocess import Scope, Surroundings, cut_short, first_stop, postprocess, sure_part
from repotune.core.engine.scheduler import run_one
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.window import Window

MAX_TOKENS = 128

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
    """The model's own chance that the first line is right."""
    reason: Reason = "stop"
    typed_through: bool = False
    """True if this is the rest of an earlier suggestion, which took no work."""
    usage: Usage = field(default_factory=Usage)


Publish = Callable[[Completion], object]
"""A function that is given an answer as it grows, after each step."""


@dataclass(frozen=True)
class Options:
    max_tokens: int = MAX_TOKENS
    scope: Scope = "block"
    threshold: float = 0.0
    """Lines are dropped from where the confidence falls below this. The first line is cut to its sure part."""
    sampling: Sampling = GREEDY
    stop: tuple[str, ...] = ()
    client: str = ""
    """A suggestion may come from its client's unsaved text, so no other client types through it."""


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
        return [self.judge(generation, hole, options)[0] for generation, (hole, options) in answered]

    @property
    def _answer_tokens(self) -> int:
        """The room for the answer is the same for every request, so that it cannot shift a cached prompt."""
        return min(MAX_TOKENS, self.builder.layout.limit // 4)

    def window(self, hole: Hole, editor_files: Sequence[Snippet] = ()) -> Window:
        return self.builder.window(hole, editor_files, self.generator.reading)

    def prompt(self, hole: Hole, window: Window | None = None) -> Prompt:
        return self.builder.prompt(hole, self._answer_tokens, window or self.window(hole), self.heals)

    def judge(self, generation: Generation, hole: Hole, options: Options) -> tuple[Completion, bool]:
        """Return the suggestion so far, and whether it is complete."""
        around = Surroundings.of(hole.text, hole.start, hole.end)
        written = generation.text.replace("\r", "")
        writes_mask = MASK in written and not _user_has_mask_word(generation, hole)
        stop = first_stop(written, (*options.stop, MASK) if writes_mask else options.stop)
        written = written[:stop]
        conflict_marker = first_marker(written, around.before, hole.text)
        if conflict_marker is not None:
            stop = conflict_marker
            written = written[:stop]
        first_line = written.partition("\n")[0]
        text, is_done = postprocess(written, around, options.scope, stop is not None or generation.ended_itself)
        if generation.reason == "length" and not is_done:
            text = cut_short(written, around, options.scope)
        is_complete = is_done or generation.probability(len(written)) < options.threshold
        confidence = generation.probability(len(text.partition("\n")[0] if text else first_line))

        while text and generation.probability(len(text)) < options.threshold:
            text = text.rpartition("\n")[0].rstrip()
        if not text and is_complete and confidence < options.threshold:
            part = sure_part(first_line, around, generation.probability, options.threshold)
            text = postprocess(part, around, "line", finished=True)[0]  # a part too must not repeat what is there
            if text:
                confidence = generation.probability(len(text) - 1)
        return Completion(text, confidence, generation.reason or "stop", usage=generation.usage), is_complete

    def request(self, hole: Hole, options: Options, window: Window | None = None) -> Request:
        around = Surroundings.of(hole.text, hole.start, hole.end)
        window = window or self.window(hole)
        return Request(
            self.prompt(hole, window),
            options.max_tokens,
            options.sampling,
            is_done=lambda generation: self.judge(generation, hole, options)[1],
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
    ) -> Steps[Completion]:
        """Write a suggestion, which grows a line at a time. `editor_files` are context for this request alone.

        After `max_seconds` of writing, the suggestion ends as soon as it has any text.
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
        generation = self.engine.open(self.request(hole, options, self.window(hole, editor_files)))

        def after_step(generation: Generation) -> bool:
            if generation.reason:  # the whole answer is returned at once, so it need not be published
                return True
            so_far = self.judge(generation, hole, options)[0]
            publish(_with_line_end(so_far, line_end))
            return bool(so_far.text) and time.monotonic() - started - generation.usage.prompt_seconds > max_seconds

        try:
            yield from self.engine.generate_steps(generation, after_step)
        finally:  # the key that cancels a request during its last step can still type through the suggestion
            completion = self.judge(generation, hole, options)[0]
            if generation.reason and completion.text and options.sampling == GREEDY:
                self._recent.append(_Remembered(scene, prefix[-_COMPARED_CHARACTERS:], completion))
        return _with_line_end(completion, line_end)

    def read_next_line_steps(self, prefix: str, suffix: str, path: str, editor_files: Sequence[Snippet]) -> Steps[None]:
        """Guess how the cursor's line will end, and read the prompt of the line after it, which has other snippets."""
        options = Options(scope="line", threshold=_MIN_CHANCE_TO_READ_AHEAD)
        guess = yield from self.complete_steps(prefix, suffix, path, options, editor_files)
        if guess.confidence < options.threshold:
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
                    return Completion(rest, suggested.confidence, suggested.reason, typed_through=True)
        return None


def _user_has_mask_word(generation: Generation, hole: Hole) -> bool:
    """Return whether the user's own code has the word that masks are spelled with. An index has gaps for masks."""
    request = generation.request
    if MASK in hole.prefix or MASK in hole.suffix or MASK in generation.tokenizer.decode(request.prompt.ids):
        return True
    return request.index is not None and bool(request.index.paths_with(MASK, generation.tokenizer))


def _normalize_prefix(prefix: str) -> str:
    return normalize(prefix).removeprefix("\ufeff")


def _with_line_end(completion: Completion, line_end: str) -> Completion:
    return replace(completion, text=completion.text.replace("\n", line_end))
