"""An edit context as token ids, the same in training and serving.

    [BOS] [START old END new]...  SUF below  PRE above  START lead, region with CURSOR END   lead, rewrite, end token

An earlier edit has the shape of the question, so the model reads the history as worked examples. The lead is the line
above the region. It is given as the start of the answer, which shows a small model where to copy from.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from repotune.core.corpus.document import line_start
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.families import edit_markers
from repotune.core.prompt.window import MAX_CHARACTERS_PER_TOKEN, reach_back
from repotune.errors import ModelError
from repotune.features.edits.changes import Change, EditContext

_MOST_CHANGES = 6
_LONGEST_LEAD = 100  # characters
_SIDE_TOKENS = 72  # of one side of an earlier edit


@dataclass(frozen=True)
class EditPrompt:
    ids: tuple[int, ...]
    lead: str
    unchanged: tuple[int, ...]
    """The answer that would change nothing."""
    given: int
    """How many tokens of any answer are the lead's, short of its line break."""
    answers: tuple[range, ...]
    """Where the earlier edits' new sides lie."""
    code: tuple[range, ...]
    """Where the file's own text lies, before the answer."""


class EditBuilder:
    def __init__(self, builder: PromptBuilder) -> None:
        self.tokenizer, self.layout = builder.tokenizer, builder.layout
        if builder.markers is None or (own := edit_markers(self.tokenizer)) is None:
            raise ModelError("This model has not learned edits. Make one that has with `repotune fit --edits`.")
        self.markers, (self._cursor, self._start, self._end) = builder.markers, own
        self.region_tokens = self.layout.limit // 4
        """The most that a region may have. Its rewrite may have half as many more."""

    def fits(self, context: EditContext) -> bool:
        short = len(context.region) <= self.region_tokens * MAX_CHARACTERS_PER_TOKEN
        return short and len(self.tokenizer.encode(context.region)) <= self.region_tokens

    def prompt(self, context: EditContext, scale: float = 1.0) -> EditPrompt:
        """The context must fit. `scale` shortens the text around the region."""
        tokenizer, layout, text = self.tokenizer, self.layout, context.text
        start = line_start(text, max(0, context.start - 1))
        start = start if context.start - start <= _LONGEST_LEAD else context.start
        lead, region, starts = (
            text[start : context.start],
            tokenizer.encode(text[start : context.end]),
            tokenizer.token_starts(text[start : context.end]),
        )
        # Between two tokens, so that unchanged text is copied token for token.
        cursor = bisect_left(starts, context.cursor - start)
        reach = [
            int(min(tokens, layout.limit // 3) * scale) // 8 for tokens in (layout.prefix_tokens, layout.suffix_tokens)
        ]
        top = reach_back(tokenizer, text, start, reach[0]) if reach[0] else start
        below = tokenizer.encode(text[context.end : context.end + reach[1] * MAX_CHARACTERS_PER_TOKEN])[: reach[1]]
        question = {
            self.markers.suffix: below,
            self.markers.prefix: tokenizer.encode(text[top:start]),
            self._start: region[:cursor],
            self._cursor: region[cursor:],
        }

        room, shown = min(layout.prefix_tokens * 3 // 4, layout.limit // 4), list[tuple[list[int], list[int]]]()
        for change in context.history[: -_MOST_CHANGES - 1 : -1]:
            old, new = self._sides(change, room if not shown else 2 * _SIDE_TOKENS + 2)
            if (room := room - len(old) - len(new) - 2) < 0:
                break
            shown.append((old, new))
        ids, answers = tokenizer.opening(), []
        for old, new in reversed(shown):
            ids += [self._start, *old, self._end, *new]
            answers.append(range(len(ids) - len(new), len(ids)))
        code = []
        for marker, run in question.items():
            ids += [marker, *run]
            code.append(range(len(ids) - len(run), len(ids)))
        given = max(0, bisect_right(starts, len(lead.rstrip())) - 1)
        return EditPrompt((*ids, self._end), lead, (*region, self.markers.end), given, tuple(answers), tuple(code))

    def answer(self, prompt: EditPrompt, region: str) -> list[int]:
        return [*self.tokenizer.encode(prompt.lead + region), self.markers.end]

    def _sides(self, change: Change, room: int) -> list[list[int]]:
        most = max(0, min(_SIDE_TOKENS, room // 2 - 1))
        return [
            self.tokenizer.encode(side[: most * MAX_CHARACTERS_PER_TOKEN])[:most] for side in (change.old, change.new)
        ]
