"""Where a suggestion should end: at the line or block that fits the cursor, short of repeats and loops.

A line is judged once it is whole, and is never taken back, so that a suggestion can be streamed line by line.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

Scope = Literal["line", "block"]

_CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
_CLOSERS = tuple(_CLOSER_OF.values())
_BRACKET_OR_STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[()\[\]{}]""")
_OPENS_BLOCK = re.compile(r"(?::|\bdo|\bthen|=>|\\)\s*$")
_GOES_ON = re.compile(r"(?:[)\]}]|(?:end|fi|done)\b)")
_WORD_OR_SIGN, _BRACKET_OR_QUOTE = re.compile(r"\w+|[^\w\s]"), re.compile(r"""[()\[\]{}"'`]""")
_LOOP = re.compile(r"(?=.{48})(?=.{0,40}?\w)(.{2,40}?)\1{5,}$")


@dataclass(frozen=True)
class Surroundings:
    before: str
    """The cursor's line up to the cursor."""
    after: str
    """The rest of that line."""
    below: str
    """The next line that is not blank."""

    @classmethod
    def of(cls, text: str, start: int, end: int) -> "Surroundings":
        after, *later = text[end : end + 4000].split("\n")
        before = text[text.rfind("\n", 0, start) + 1 : start][-4000:]
        return cls(before, after, next((line.rstrip() for line in later if line.strip()), ""))


def postprocess(text: str, around: Surroundings, scope: Scope, finished: bool) -> tuple[str, bool]:
    """What to keep of `text`, and whether more text could add nothing to it.

    `finished` says that the model ended the text itself, so that its last line is whole.
    """
    first, *later = text.split("\n")
    if loop := _LOOP.search(first[-400:]):
        return first[: len(first) - len(loop[0]) + len(loop[1])].rstrip(), True
    if not later and not finished:
        return "", False
    if around.after.strip():
        return _within_line(first, around), True
    kept, line = first.rstrip(), (around.before + first).rstrip()
    fresh = not around.before.strip()
    if fresh and line == around.below and not _GOES_ON.match(line.lstrip()):
        return "", True
    indent = _indent(line)
    depth = len(_unmatched(line)[1])
    below_deeper = _indent(around.below) > indent
    below_closes = _indent(around.below) == indent and _GOES_ON.match(around.below.lstrip())
    opens = depth > 0 or _OPENS_BLOCK.search(line)
    if scope == "line" or not line or (below_deeper if opens else not fresh):
        return kept, True

    pending, seen = first[len(kept) :], [line]
    for number, line in enumerate(later, 1):
        whole, stripped = finished or number < len(later), line.strip()
        if not stripped:
            pending += "\n" + line
            continue
        closes = _indent(line) == indent and _GOES_ON.match(stripped)
        after_gap = "\n" in pending and not (around.before + kept).count('"""') % 2  # a docstring has gaps
        if _indent(line) < indent or (closes and below_closes and len(seen) == _body_length(seen, indent)):
            return kept, True
        if _indent(line) == indent and not closes and (whole or len(stripped) > 4) and (after_gap or not fresh):
            return kept, True
        if not whole:
            return kept, _LOOP.search(line[-400:]) is not None
        line = line.rstrip()
        repeats = seen[-2:] == [line, line] or (len(stripped) > 12 and seen.count(line) > 1)
        if repeats or (line == around.below and not closes):
            return kept, True
        kept, pending = f"{kept}{pending}\n{line}", ""
        seen.append(line)
        if closes and not fresh and not _unmatched(line)[1] and not _OPENS_BLOCK.search(line):
            return kept, True
    return kept, finished


def first_stop(text: str, stops: Sequence[str]) -> int | None:
    return min((place for stop in stops if stop and (place := text.find(stop)) >= 0), default=None)


def cut_short(text: str, around: Surroundings, scope: Scope) -> str:
    """What to keep of a text that ran out of tokens: its whole lines, or else its start."""
    return postprocess(text, around, scope, finished="\n" not in text)[0]


def _body_length(lines: list[str], indent: int) -> int:
    """How many of the lines belong to the block that the first one opens."""
    return next((number for number, line in enumerate(lines) if number and _indent(line) <= indent), len(lines))


def _within_line(text: str, around: Surroundings) -> str:
    """A suggestion that has text after it on its line must neither repeat that text nor unbalance it."""
    before, after = around.before, around.after.rstrip()

    def imbalance(middle: str) -> int:
        closers, openers = _unmatched(before + middle + after)
        return len(closers) + len(openers) + (before + middle + after).count('"') % 2

    if text.startswith(after) and imbalance("") <= imbalance(text):
        return ""
    if text.rstrip().endswith(after) and imbalance(trimmed := text.rstrip()[: -len(after)]) <= imbalance(text):
        return trimmed
    if waiting := _unmatched(before + after, len(before))[0]:
        # The line closes its brackets already, so the suggestion may close only those that are left over.
        spare = max(0, len(_unmatched(before)[1]) - len(waiting))
        closing = _unmatched(before + text, len(before))[0]
        if len(closing) > spare:
            text = text[: closing[spare] - len(before)].removesuffix(after[: waiting[0] - len(before)])
    if after[0] in "\"'`" and _count(after[0], before) % 2 and _count(after[0], text) % 2:
        text = re.split(rf"(?<!\\){after[0]}", text)[0]  # the string's closing quote is there already
    if imbalance(text) > imbalance(""):
        opened = [(before + text)[place] for place in _unmatched(before + text, len(before))[1]]
        closed = text + "".join(_CLOSER_OF[opener] for opener in reversed(opened))
        return closed if imbalance(closed) <= imbalance("") else text
    return text


def _count(quote: str, text: str) -> int:
    return text.count(quote) - text.count("\\" + quote)


def _unmatched(line: str, start: int = 0) -> tuple[list[int], list[int]]:
    """The places of the closers and of the openers that have no partner from `start` on. Strings are passed over."""
    closers: list[int] = []
    openers: list[int] = []
    for match in _BRACKET_OR_STRING.finditer(line):
        if match.start() < start:
            continue
        if match[0] in _CLOSER_OF:
            openers.append(match.start())
        elif match[0] in _CLOSERS and openers:
            openers.pop()
        elif match[0] in _CLOSERS:
            closers.append(match.start())
    return closers, openers


def _indent(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())


def sure_part(line: str, around: Surroundings, probability: Callable[[int], float], threshold: float) -> str:
    """The longest start of a doubtful line that is likely enough, ends with a whole word, and saves typing.

    `probability` gives the chance that the text is right up to and with the character at an offset.
    """
    for word in reversed([*_WORD_OR_SIGN.finditer(line)]):
        part, unfinished = line[: word.end()], word.end() == len(line) and word[0][-1].isalnum()
        unbalances = around.after.strip() and _BRACKET_OR_QUOTE.search(part)  # the rest of the cursor's line
        if len(part) > 1 and not (unfinished or unbalances) and probability(len(part) - 1) >= threshold:
            return part
    return ""
