"""Where a suggestion should end: at the line or block that fits the cursor, short of repeats and loops.

A line is judged once it is whole, and is never taken back, so that a suggestion can be streamed line by line.
"""

import re
from collections.abc import Sequence
from typing import Literal

from repotune.core.engine.meeting import Surroundings as Surroundings
from repotune.core.engine.meeting import before_later_closer, within_line
from repotune.core.engine.nesting import CLOSER_OF, indent_of, unmatched

Scope = Literal["line", "block", "onward"]
"""A `block` is what a line opens, or the run of lines that it starts.

`onward` also has the siblings of any line, and the brackets that close them. It needs a threshold to end it.
"""

_OPENS_BLOCK = re.compile(r"(?::|\bdo|\bthen|=>|\\)\s*$")
_CLOSES_BLOCK = re.compile(r"(?:[)\]}]|(?:end|fi|done)\b)")
_LOOP = re.compile(r"(?=.{48})(?=.{0,40}?\w)(.{2,40}?)\1{5,}$")  # a text that ends in six or more of the same piece

_LOOP_CHARACTERS = 400  # at a line's end, which are searched for a loop
_MAX_CLOSER_CHARACTERS = 4  # an unfinished line that is no longer may yet turn out to be `done`
_MAX_STOCK_LINE_CHARACTERS = 12  # a line as short as `return None` may well come three times in a block


def postprocess(text: str, around: Surroundings, scope: Scope, finished: bool) -> tuple[str, bool]:
    """Return what to keep of `text`, and whether more text could add nothing to it.

    `finished` says that the model ended the text itself, so that its last line is whole.
    """
    first, *later = text.split("\n")
    if loop := _LOOP.search(first[-_LOOP_CHARACTERS:]):
        before_loop = first[: len(first) - len(loop[0])]
        return (before_loop + loop[1]).rstrip(), True
    if not later and not finished:
        return "", False
    if around.after.strip():
        return within_line(first, around, ends_line=bool(later)), True
    trimmed = before_later_closer(first, around)
    if trimmed != first:
        return trimmed, True
    line = (around.before + first).rstrip()
    starts_line = not around.before.strip()
    if starts_line and line == around.below and not _CLOSES_BLOCK.match(line.lstrip()):
        return "", True
    # A block is written only if it has no body yet, and a run of plain lines only from the start of a line.
    takes_siblings = starts_line or scope == "onward"
    goes_on = indent_of(around.below) <= indent_of(line) if opens_block(line) else takes_siblings
    if scope == "line" or not line or not goes_on:
        return first.rstrip(), True
    return _within_block(first, later, around, scope, finished)


def first_stop(text: str, stops: Sequence[str]) -> int | None:
    """Return the offset of the first stop string in `text`, if there is one."""
    return min((text.index(stop) for stop in stops if stop and stop in text), default=None)


def cut_short(text: str, around: Surroundings, scope: Scope) -> str:
    """Return what to keep of a text that ran out of tokens: its whole lines, or else its start."""
    return postprocess(text, around, scope, finished="\n" not in text)[0]


def _within_block(first: str, later: list[str], around: Surroundings, scope: Scope, finished: bool) -> tuple[str, bool]:
    """Keep the `first` line and the `later` ones that belong with it. Return the same pair as `postprocess`."""
    kept = first.rstrip()
    blank_tail = first[len(kept) :]  # whitespace, which is kept only if another line follows it
    kept_lines = [(around.before + first).rstrip()]
    indent = indent_of(kept_lines[0])
    takes_siblings = scope == "onward" or not around.before.strip()
    is_closed_below = _is_closed_below(indent, around)
    for number, line in enumerate(later, 1):
        stripped = line.strip()
        if not stripped:
            blank_tail += "\n" + line
            continue
        if indent_of(line) < indent:
            if not (scope == "onward" and _closes_what_is_open(line, around)):
                return kept, True
            indent = indent_of(line)
            is_closed_below = False
        is_whole = finished or number < len(later)
        is_sibling = indent_of(line) == indent
        closes = is_sibling and _CLOSES_BLOCK.match(stripped)
        if closes and is_closed_below and all(indent_of(body) > indent for body in kept_lines[1:]):
            return kept, True
        if is_sibling and not closes and (is_whole or len(stripped) > _MAX_CLOSER_CHARACTERS):
            in_docstring = (around.before + kept).count('"""') % 2 == 1
            follows_gap = "\n" in blank_tail and not in_docstring
            if follows_gap or not takes_siblings:
                return kept, True
        if not is_whole:
            return kept, _LOOP.search(line[-_LOOP_CHARACTERS:]) is not None
        line = line.rstrip()
        if _is_third_time(line, kept_lines) or (line == around.below and not closes):
            return kept, True
        kept += f"{blank_tail}\n{line}"
        trimmed = before_later_closer(kept, around)
        if trimmed != kept:
            return trimmed, True
        blank_tail = ""
        kept_lines.append(line)
        if closes and not takes_siblings and not opens_block(line):
            return kept, True
    return kept, finished


def _closes_what_is_open(line: str, around: Surroundings) -> bool:
    """Return whether a line closes a bracket around the cursor, of which the text below has neither body nor end."""
    has_body_below = indent_of(around.below) > indent_of(line)
    has_end_below = _is_closed_below(indent_of(line), around)
    return line.lstrip()[0] in CLOSER_OF.values() and not (has_body_below or has_end_below)


def _is_closed_below(indent: int, around: Surroundings) -> bool:
    return indent_of(around.below) == indent and _CLOSES_BLOCK.match(around.below.lstrip()) is not None


def _is_third_time(line: str, earlier: list[str]) -> bool:
    if earlier[-2:] == [line, line]:
        return True
    return len(line.strip()) > _MAX_STOCK_LINE_CHARACTERS and earlier.count(line) > 1


def opens_block(line: str) -> bool:
    return bool(unmatched(line).openers or _OPENS_BLOCK.search(line))
