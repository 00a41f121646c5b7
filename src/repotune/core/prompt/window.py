"""Where the visible part of a file starts, and where its hole opens.

Both are the line with the smallest hash among those in range. That choice depends on the text alone, and it holds
still while the cursor moves until the line leaves the range or a smaller one enters, so a cached prefix stays of use.
"""

import re
import zlib
from dataclasses import dataclass, field

from repotune.core.corpus.document import line_end, line_start
from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer

MAX_CHARACTERS_PER_TOKEN = 8
"""Text is cut by this estimate before it is tokenized. Limits are then enforced on real counts."""

_MIN_BUDGET_SHARE = 0.4  # away from the top of the file, a window fills at least this share of the prefix budget
_MAX_LEAD_CHARACTERS = 400
_MIN_DISTINCT_CHARACTERS = 4  # blank lines and lone brackets all look the same
_LINE_WITH_TEXT = re.compile(r"^[^\S\n]*+\S", re.MULTILINE)


@dataclass(frozen=True)
class Window:
    start: int
    snippets: tuple[Snippet, ...] = ()
    """The retrieved snippets, the best first."""
    suffix_tokens: int | None = None
    """A limit on the suffix that is lower than the layout's."""
    counter: NgramCounter | None = field(default=None, compare=False)
    """The n-gram counts of the code within reach, for a layout that blends them in."""
    path: str = ""
    """The file that the text was recognised as, for an editor that does not name it."""
    index: RepoIndex | None = field(default=None, compare=False)
    """The snapshot that the snippets and the counts came from. The request's drafts come from it too."""
    search_line: int | None = None
    """The start of the line that the snippets were found for, in a prompt that is read in blocks.

    The text from just above that line to the cursor attends to the whole prompt.
    """


def find_anchor(text: str, cursor: int, lead_lines: int) -> int:
    """Return the start of a lead that has at most `lead_lines` lines with text, and at least a third as many."""
    if lead_lines == 0:
        return cursor
    current = line_start(text, cursor)
    starts = [current]
    above = current
    while len(starts) < lead_lines and above > 0:
        above = line_start(text, above - 1)
        if current - above > _MAX_LEAD_CHARACTERS:
            break
        if above == 0 or text[above : line_end(text, above)].strip():
            starts.append(above)
    candidates = starts[max(1, lead_lines // 3 - 1) :]
    return _line_with_smallest_hash(text, candidates) if candidates else current


def find_window(tokenizer: Tokenizer, text: str, anchor: int, budget: int) -> int:
    """Return the start of a window that has at most `budget` tokens before `anchor`."""
    anchor = line_start(text, anchor)
    offsets = _token_offsets(tokenizer, text, anchor, budget)
    reaches_top = not offsets or offsets[0] == 0
    if reaches_top and len(offsets) <= budget:
        return 0

    offsets = offsets[-budget:]
    min_tokens = max(1, int(budget * _MIN_BUDGET_SHARE))
    latest = offsets[max(0, len(offsets) - min_tokens)]
    candidates = []
    start = _next_line(text, offsets[0])
    while start <= latest:
        candidates.append(start)
        start = line_end(text, start) + 1
    return _line_with_smallest_hash(text, candidates) if candidates else min(start, anchor)


def find_search_line(text: str, start: int, cursor: int, lines_per_search: int) -> int:
    """Return the start of the line whose snippets serve a cursor. Lines are counted from a window's `start`."""
    current = line_start(text, cursor)
    starts = [match.start() for match in _LINE_WITH_TEXT.finditer(text, start, current)]
    num_since_search = len(starts) % lines_per_search
    return starts[-num_since_search] if num_since_search else current


def reach_back(tokenizer: Tokenizer, text: str, anchor: int, tokens: int) -> int:
    """Return the earliest line start that is at most `tokens` before `anchor`."""
    offsets = _token_offsets(tokenizer, text, anchor, tokens)[-tokens:]
    if not offsets:
        return anchor
    return min(_next_line(text, offsets[0]), line_start(text, anchor))


def _token_offsets(tokenizer: Tokenizer, text: str, end: int, num_tokens: int) -> list[int]:
    """Return where the tokens before `end` start, in a stretch that is long enough for `num_tokens` of them."""
    start = max(0, end - num_tokens * MAX_CHARACTERS_PER_TOKEN)
    return [start + offset for offset in tokenizer.token_starts(text[start:end])]


def _next_line(text: str, offset: int) -> int:
    """Return the first line start at or after `offset`."""
    if offset == 0 or text[offset - 1] == "\n":
        return offset
    return line_end(text, offset) + 1


def _line_with_smallest_hash(text: str, starts: list[int]) -> int:
    def rank(start: int) -> tuple[bool, int, int]:
        line = text[start : line_end(text, start)]
        is_indistinct = len(line.strip()) < _MIN_DISTINCT_CHARACTERS
        return is_indistinct, zlib.crc32(line.encode()), start

    return min(starts, key=rank)
