"""An edit context as token ids, the same in training and serving.

    [BOS] [START old END new]...  SUF below  PRE above  START lead, region with CURSOR END   lead, rewrite, end token

An earlier edit has the shape of the question, so the model reads the history as worked examples. The lead is the line
above the region. It is given as the start of the answer, which shows a small model where to copy from.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from repotune.core.corpus.document import line_start
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.families import edit_markers
from repotune.core.prompt.window import MAX_CHARACTERS_PER_TOKEN, reach_back
from repotune.errors import ModelError
from repotune.features.edits.changes import Change, EditContext

_MAX_CHANGES = 6
_MAX_LEAD_CHARACTERS = 100
_MAX_SIDE_TOKENS = 72  # of one side of an earlier edit
_MARKERS_PER_CHANGE = 2
_SURROUNDINGS_DIVISOR = 8  # the text around a region is this many times shorter than that around a hole


@dataclass(frozen=True)
class EditPrompt:
    ids: tuple[int, ...]
    lead: str
    unchanged: tuple[int, ...]
    """The answer that would change nothing."""
    given: int
    """The number of tokens at the start of any answer that are the lead's, short of its line break."""
    answers: tuple[range, ...]
    """The positions of the earlier edits' new sides."""
    code: tuple[range, ...]
    """The positions of the file's own text, before the answer."""


class EditBuilder:
    def __init__(self, builder: PromptBuilder) -> None:
        builder = builder.filling()
        self.tokenizer = builder.tokenizer
        self.layout = builder.layout
        edit_ids = edit_markers(self.tokenizer)
        if builder.markers is None or edit_ids is None:
            raise ModelError("This model has not learned edits. Make one that has with `repotune fit --edits`.")
        self.markers = builder.markers
        self._cursor, self._start, self._end = edit_ids
        self.region_tokens = self.layout.limit // 4
        """The most tokens that a region may have. Its rewrite may have half as many more."""

    def fits(self, context: EditContext) -> bool:
        if len(context.region) > self.region_tokens * MAX_CHARACTERS_PER_TOKEN:
            return False
        return len(self.tokenizer.encode(context.region)) <= self.region_tokens

    def prompt(self, context: EditContext, scale: float = 1.0) -> EditPrompt:
        """Return the prompt for a context that `fits`. A `scale` below 1 shortens the text around the region."""
        start = _lead_start(context)
        lead = context.text[start : context.start]
        region = self.tokenizer.encode(lead + context.region)
        token_starts = self.tokenizer.token_starts(lead + context.region)
        # The cursor stands between two tokens, so that unchanged text is copied token for token.
        cursor = bisect_left(token_starts, context.cursor - start)

        ids = self.tokenizer.opening()
        answers = []
        for old, new in self._encode_history(context.history):
            ids += [self._start, *old, self._end, *new]
            answers.append(range(len(ids) - len(new), len(ids)))
        question = [
            (self.markers.suffix, self._encode_below(context.text, context.end, scale)),
            (self.markers.prefix, self._encode_above(context.text, start, scale)),
            (self._start, region[:cursor]),
            (self._cursor, region[cursor:]),
        ]
        code = []
        for marker, run in question:
            ids += [marker, *run]
            code.append(range(len(ids) - len(run), len(ids)))
        return EditPrompt(
            ids=(*ids, self._end),
            lead=lead,
            unchanged=(*region, self.markers.end),
            given=max(0, bisect_right(token_starts, len(lead.rstrip())) - 1),
            answers=tuple(answers),
            code=tuple(code),
        )

    def answer(self, prompt: EditPrompt, region: str) -> list[int]:
        return [*self.tokenizer.encode(prompt.lead + region), self.markers.end]

    def _encode_history(self, history: Sequence[Change]) -> list[tuple[list[int], list[int]]]:
        """Encode both sides of the newest changes that there is room for, and return them with the oldest first."""
        room = min(self.layout.prefix_tokens * 3 // 4, self.layout.limit // 4)
        # The newest change is cut to fit. The others are left out if they do not.
        side_tokens = max(0, min(_MAX_SIDE_TOKENS, (room - _MARKERS_PER_CHANGE) // 2))
        newest_first = []
        for change in reversed(history[-_MAX_CHANGES:]):
            old = self._encode_start(change.old, side_tokens)
            new = self._encode_start(change.new, side_tokens)
            room -= len(old) + len(new) + _MARKERS_PER_CHANGE
            if room < 0:
                break
            newest_first.append((old, new))
            side_tokens = _MAX_SIDE_TOKENS
        return newest_first[::-1]

    def _encode_above(self, text: str, end: int, scale: float) -> list[int]:
        num_tokens = self._surrounding_tokens(self.layout.prefix_tokens, scale)
        start = reach_back(self.tokenizer, text, end, num_tokens) if num_tokens else end
        return self.tokenizer.encode(text[start:end])

    def _encode_below(self, text: str, start: int, scale: float) -> list[int]:
        return self._encode_start(text[start:], self._surrounding_tokens(self.layout.suffix_tokens, scale))

    def _surrounding_tokens(self, hole_tokens: int, scale: float) -> int:
        return int(min(hole_tokens, self.layout.limit // 3) * scale) // _SURROUNDINGS_DIVISOR

    def _encode_start(self, text: str, max_tokens: int) -> list[int]:
        return self.tokenizer.encode(text[: max_tokens * MAX_CHARACTERS_PER_TOKEN])[:max_tokens]


def _lead_start(context: EditContext) -> int:
    """Return the start of the line above the region, or the region's own start if that line is too long."""
    start = line_start(context.text, max(0, context.start - 1))
    return start if context.start - start <= _MAX_LEAD_CHARACTERS else context.start
