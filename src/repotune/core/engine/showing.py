"""How much of an answer an editor is shown: the part that saves most keys, after the cost of reading a wrong one.

The chances are the blend's, whose network is trained to give true ones.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from repotune.core.engine.meeting import Surroundings
from repotune.core.engine.nesting import unmatched
from repotune.core.engine.postprocess import opens_block, postprocess

_KEYS_TO_ACCEPT = 2  # a glance and a Tab
_KEYS_TO_DISMISS = 3  # the reading of a wrong suggestion
# A doubtful end that is left out can be suggested next. A wrong one loses the sure start too, so doubt weighs more.
_DOUBT_EXPONENT = 3
_MIN_CHANCE_OF_UNKNOWN_NAME = 0.9
_WORD_OR_SIGNS = re.compile(r"\w+|[)\]}\"'`]|[^\w\s()\[\]{}\"'`]+")
_WORD = re.compile(r"\w")
_NAME = re.compile(r"\b[^\W\d]\w{2,}")


@dataclass(frozen=True)
class WrittenText:
    """What the model has written at a cursor."""

    around: Surroundings
    lines: str
    """The whole lines that belong there, which are none if the first is unfinished."""
    first_line: str
    """The first line, as far as it has been written."""
    probability: Callable[[int], float]
    """This gives the chance that the text is right up to and with the character at an offset."""
    has_name: Callable[[str], bool] | None = None
    """This says whether a name stands anywhere within reach, if that can be known."""


@dataclass(frozen=True)
class ShownPart:
    """A start of an answer that can stand by itself."""

    text: str
    chance: float


def net_keys(accepted_characters: float, num_right: float, num_wrong: float) -> float:
    """Return the keys that suggestions save, less what they cost."""
    return accepted_characters - _KEYS_TO_ACCEPT * num_right - _KEYS_TO_DISMISS * num_wrong


def worthwhile_parts(answer: WrittenText) -> list[ShownPart]:
    """Return the parts that are expected to save more keys than they cost, which one of two letters never is."""
    texts = dict.fromkeys([*_parts_of_line(answer), *_whole_lines(answer)])
    known_length = _length_before_unknown_name(answer)
    parts = []
    for text in texts:
        signs = unmatched(text)
        needs_line_end = signs.openers or signs.quotes  # or else it would stop in mid-line with those open
        chance = answer.probability(len(text) if needs_line_end else len(text) - 1)
        is_made_up = len(text) > known_length and chance < _MIN_CHANCE_OF_UNKNOWN_NAME
        if text and not is_made_up and net_keys(chance * len(text.strip()), chance, 1 - chance) > 0:
            parts.append(ShownPart(text, chance))
    return parts


def best_part(parts: list[ShownPart], threshold: float) -> ShownPart | None:
    likely = [part for part in parts if part.chance >= threshold]
    return max(likely, key=lambda part: num_keys(part.text) * part.chance**_DOUBT_EXPONENT, default=None)


def num_keys(text: str) -> int:
    """Return the keys that a text takes to type, in an editor that indents each new line."""
    first, *later = text.split("\n")
    return len(first) + sum(1 + len(line.lstrip()) for line in later)


def _parts_of_line(answer: WrittenText) -> Iterator[str]:
    """A part of a line ends with a whole word or sign, and leaves no bracket or string of its own open."""
    around = answer.around
    line = answer.lines.partition("\n")[0] or answer.first_line
    for word in _WORD_OR_SIGNS.finditer(line):
        part = line[: word.end()]
        if part == line and (answer.lines or _WORD.match(part[-1])):  # the line is whole, or its last word may not be
            continue
        signs = unmatched(around.before + part)
        leaves_open = any(offset >= len(around.before) for offset in (*signs.openers, *signs.quotes))
        own = unmatched(part)
        may_double_what_follows = around.after.strip() and (own.closers or own.quotes)
        if not (leaves_open or may_double_what_follows):
            yield postprocess(part, around, "line", finished=True)[0]  # a part too must not repeat what is there


def _whole_lines(answer: WrittenText) -> Iterator[str]:
    """Several lines end with a whole statement or element, and not with the head of one."""
    text, *later = answer.lines.split("\n")
    yield text
    for line in later:
        text += "\n" + line
        is_in_docstring = (answer.around.before + text).count('"""') % 2 == 1
        if line.strip() and not (opens_block(line) or is_in_docstring or unmatched(line).quotes):
            yield text.rstrip()


def _length_before_unknown_name(answer: WrittenText) -> int:
    """Return how much can be shown before it writes the last letter of a name that stands nowhere."""
    before = answer.around.before
    text = answer.lines or answer.first_line
    for name in _NAME.finditer(before + text):
        if answer.has_name and name.end() > len(before) and not answer.has_name(name[0]):
            return name.end() - len(before) - 1
    return len(text)
