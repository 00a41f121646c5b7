"""Where the visible part of a file starts, and where its hole opens.

Both are the line with the smallest hash among those in range. That choice depends on the text alone, and it holds
still while the cursor moves until the line leaves the range or a smaller one enters, so a cached prefix stays of use.
"""

import zlib
from dataclasses import dataclass, field

from repotune.core.corpus.document import line_end, line_start
from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer

MAX_CHARACTERS_PER_TOKEN = 8
"""Text is cut by this estimate before it is tokenized. Limits are then enforced on real counts."""

_LEAST_SHARE = 0.4  # of the prefix budget that a window fills, away from the top of the file
_LEAD_CHARACTERS = 400


@dataclass(frozen=True)
class Window:
    start: int
    snippets: tuple[Snippet, ...] = ()
    """The best first."""
    suffix_tokens: int | None = None
    """Fewer than the layout allows."""
    counter: NgramCounter | None = field(default=None, compare=False)
    """Counts in the code around, for a layout that blends them in."""
    path: str = ""
    """The file that the text was recognised as, for an editor that does not name it."""


def find_anchor(text: str, cursor: int, lead_lines: int) -> int:
    """The start of the lead: at most `lead_lines` lines with text on them, and at least a third as many."""
    if lead_lines == 0:
        return cursor
    starts = [line_start(text, cursor)]
    current, above = starts[0], starts[0]
    while len(starts) < lead_lines and above > 0:
        above = line_start(text, above - 1)
        if current - above > _LEAD_CHARACTERS:
            break
        if above == 0 or text[above : line_end(text, above)].strip():
            starts.append(above)
    candidates = starts[max(1, lead_lines // 3 - 1) :]
    return _smallest(text, candidates) if candidates else current


def find_window(tokenizer: Tokenizer, text: str, anchor: int, budget: int) -> tuple[int, str]:
    """The window's start, and its query: text that precedes every anchor that can share this window."""
    anchor = line_start(text, anchor)
    offsets = _token_offsets(tokenizer, text, anchor, budget)
    least = max(1, int(budget * _LEAST_SHARE))
    if len(offsets) <= budget and (not offsets or offsets[0] == 0):
        # Near the top there is little to ask with, so the query grows in a few jumps.
        size = next((size for size in (least, least // 2, least // 4) if size < len(offsets)), 0)
        return 0, text[: line_start(text, offsets[size])] if size else ""
    offsets = offsets[-budget:]
    start = _next_line(text, offsets[0])
    latest = offsets[max(0, len(offsets) - least)]
    candidates = []
    while start <= latest:
        candidates.append(start)
        start = line_end(text, start) + 1
    start = _smallest(text, candidates) if candidates else min(start, anchor)
    own = tokenizer.token_starts(text[start:anchor])  # counted from the start, so that the anchor has no say
    return start, text[start : line_start(text, start + own[min(least * 9 // 10, len(own) - 1)])] if own else ""


def reach_back(tokenizer: Tokenizer, text: str, anchor: int, tokens: int) -> int:
    """The earliest line start that is at most `tokens` before `anchor`."""
    offsets = _token_offsets(tokenizer, text, anchor, tokens)[-tokens:]
    return min(_next_line(text, offsets[0]), line_start(text, anchor)) if offsets else anchor


def _token_offsets(tokenizer: Tokenizer, text: str, end: int, tokens: int) -> list[int]:
    start = max(0, end - tokens * MAX_CHARACTERS_PER_TOKEN)
    return [start + offset for offset in tokenizer.token_starts(text[start:end])]


def _next_line(text: str, offset: int) -> int:
    return offset if offset == 0 or text[offset - 1] == "\n" else line_end(text, offset) + 1


def _smallest(text: str, starts: list[int]) -> int:
    def rank(start: int) -> tuple[bool, int, int]:
        line = text[start : line_end(text, start)]
        return len(line.strip()) < 4, zlib.crc32(line.encode()), start  # blank lines and lone brackets all look alike

    return min(starts, key=rank)
