"""A suggestion ends where it meets the text that follows the cursor.

A model may write only what is missing, or go on as if nothing followed. So each place where its text runs into the
following text is tried as the end, and the suggestion ends there unless that leaves the line less well nested.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from rapidfuzz.distance import Prefix

from repotune.core.engine.nesting import (
    CLOSER_OF,
    Frame,
    Imbalance,
    imbalance,
    indent_of,
    outer_frame,
    own_frame,
    unmatched,
)

_SURROUNDING_CHARACTERS = 4000
_MAX_MEETINGS = 32  # that are tried in one line
_CLOSING_SIGNS = ")]}\"'`"
_STATEMENT_ENDS = (";", "{", ":")
_WORD_CHARACTER = re.compile(r"\w")
_WITHIN_WORD = re.compile(r"(?<=\w)\w")


@dataclass(frozen=True)
class Surroundings:
    before: str
    """The cursor's line up to the cursor."""
    after: str
    """The rest of that line."""
    below: str
    """The next line that is not blank."""
    earlier: str = ""
    """The lines above the cursor's."""
    later: str = ""
    """The lines below the cursor's."""

    @classmethod
    def of(cls, text: str, start: int, end: int) -> "Surroundings":
        earlier, _, before = text[max(0, start - _SURROUNDING_CHARACTERS) : start].rpartition("\n")
        after, _, later = text[end : end + _SURROUNDING_CHARACTERS].partition("\n")
        below = next((line.rstrip() for line in later.split("\n") if line.strip()), "")
        return cls(before, after, below, earlier, later)

    def frame(self, text: str) -> Frame:
        """Return the brackets of other lines that bear on the cursor's line, once `text` is in it."""
        line = self.before + text + self.after
        closes_after = unmatched(line).closers and not unmatched(self.before).openers
        if closes_after or unmatched(self.before + text).closers:
            return outer_frame(self.earlier, self.later, indent_of(line))
        return own_frame(self.later, indent_of(line))


def within_line(text: str, around: Surroundings, ends_line: bool) -> str:
    """Trim a suggestion that has text after it on its line. `ends_line` says that the model wrote a break after it."""
    after = around.after.rstrip()
    frame = around.frame(text)

    def imbalance_with(middle: str) -> Imbalance:
        return imbalance(f"{frame.openers} {around.before}{middle}{after} {frame.closers}")

    uncut = imbalance_with(text)
    line = text.rstrip()
    if line.endswith(after):
        middle = line.removesuffix(after)
        cut = imbalance_with(middle)
        stands_alone = imbalance(middle).certain == 0 and cut.doubtful <= uncut.doubtful
        is_only_closers = not after.strip(_CLOSING_SIGNS + ">")  # those may be its own, as in `str(x)` before `)`
        if cut <= uncut or (not is_only_closers and (ends_line or stands_alone)):
            return middle

    is_rest_of_line = ends_line or (after.endswith(_STATEMENT_ENDS) and line.endswith(after[-1]))
    ranked = []
    for meeting in islice(_meetings(line, after), _MAX_MEETINGS):
        cut = imbalance_with(line[: meeting.offset])
        if not meeting.shared:
            is_end = cut.certain < uncut.certain
        elif is_rest_of_line or meeting.repeats(after):
            is_end = cut <= uncut
        else:
            is_end = cut < uncut
        if is_end:
            ranked.append((meeting.shared != after, cut, -len(meeting.shared.strip()), meeting.offset))
    if ranked:
        return line[: min(ranked)[-1]]

    closed = line + "".join(CLOSER_OF[line[offset]] for offset in reversed(unmatched(line).openers))
    may_wrap_after = not ends_line and after[0] not in _CLOSING_SIGNS
    if not may_wrap_after and imbalance_with(closed).certain <= imbalance_with("").certain < uncut.certain:
        return closed
    return text


def before_later_closer(text: str, around: Surroundings) -> str:
    """Trim a suggestion at the end of its line, so that it closes no bracket that a later line closes."""
    closers = unmatched(text).closers
    if not closers:
        return text
    frame = around.frame(text)
    for offset in closers[:_MAX_MEETINGS]:
        if not frame.closers.startswith(text[offset]):
            continue
        opened = f"{frame.openers} {around.before}"
        fits_cut = imbalance(f"{opened}{text[:offset]} {frame.closers}").certain == 0
        if fits_cut and unmatched(f"{opened}{text} {frame.closers}").closers:
            return text[:offset].rstrip()
    return text


@dataclass(frozen=True)
class _Meeting:
    offset: int
    shared: str
    """The whole words and signs from there on that the following text starts with. A closer may share none."""

    def repeats(self, after: str) -> bool:
        """Return whether so much is shared that it is no chance: all that follows, but for closers after a word."""
        if _WORD_CHARACTER.search(self.shared):
            return not _WORD_CHARACTER.search(after, len(self.shared))
        return self.shared == after != ","


def _meetings(text: str, after: str) -> Iterator[_Meeting]:
    for offset, character in enumerate(text):
        if character != after[0] and character not in _CLOSING_SIGNS:
            continue
        length = Prefix.similarity(text[offset:], after)
        while length and (_WITHIN_WORD.match(after, length) or _WITHIN_WORD.match(text, offset + length)):
            length -= 1
        if after[:length].strip():
            yield _Meeting(offset, after[:length])
        elif character in _CLOSING_SIGNS:
            yield _Meeting(offset, "")
