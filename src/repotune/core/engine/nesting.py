"""Which brackets, quotes and tags of some code have no partner. No grammar is needed, since the code is half typed."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from repotune.core.prompt.ownership import private_cache

CLOSER_OF = {"(": ")", "[": "]", "{": "}"}

_REMEMBERED_FRAMES = 16  # they are asked for at every token, of each request that runs
# A single quote opens nothing within a word (`don't`, but `rb'...'`), or in a lifetime (`&'a`).
_SINGLE_QUOTE = r"(?:(?<!\w)|(?<=\b[bfruBFRULN])|(?<=\b[bfr]{2}))(?!(?<=[&<])'\w+[\s,>])'"
_STRING = rf""""(?:\\.|[^"\\\n])*+"|`(?:\\.|[^`\\\n])*+`|{_SINGLE_QUOTE}(?:\\.|[^'\\\n])*+'"""
_SIGN = re.compile(rf"""(?P<string>{_STRING})|(?P<quote>["`]|{_SINGLE_QUOTE})|[()\[\]{{}}]|\\.""")
_BRACKET = re.compile(r"[()\[\]{}]")
_STRING_OR_COMMENT = re.compile(
    rf'''"""(?s:.*?)(?:"""|\Z)|{_STRING}|(?<!\S)/\*(?s:.*?)(?:\*/|\Z)|(?<!\S)(?://|#+\s|--\s).*'''
)
_ANGLE_OR_OPERATOR = re.compile(r"\s[<>]+=?\s|[-=]>|<[-=<]|[<>]")
_CLOSING_TAG = re.compile(r"</([\w.:-]+)>")
_STARTS_WITH_CLOSER = re.compile(r"\s*(?:[)\]}]|end\b)")


class Unmatched(NamedTuple):
    """The offsets of the signs that have no partner. Brackets within a whole string are not among them."""

    closers: list[int]
    openers: list[int]
    quotes: list[int]
    strings: list[str]
    """The whole strings that were passed over."""


class Imbalance(NamedTuple):
    """The number of signs without a partner. The fewer the better, and the first kind weighs most."""

    certain: int
    """Of brackets and quotes."""
    doubtful: int
    """Of tags, of angle brackets, which may be operators, and of brackets within strings, which may be prose."""


def unmatched(code: str) -> Unmatched:
    found = Unmatched([], [], [], [])
    for match in _SIGN.finditer(code):
        if match["string"]:
            found.strings.append(match[0])
        elif match["quote"]:
            found.quotes.append(match.start())
        else:
            _pair_bracket(code, match.start(), found)
    return found


def imbalance(code: str) -> Imbalance:
    outside = unmatched(code)
    doubtful = _num_unmatched_angles(code) + _num_unmatched_tags(code)
    for string in outside.strings:
        within = Unmatched([], [], [], [])
        for bracket in _BRACKET.finditer(string):
            _pair_bracket(string, bracket.start(), within)
        doubtful += len(within.closers) + len(within.openers)
    return Imbalance(len(outside.closers) + len(outside.openers) + len(outside.quotes), doubtful)


def indent_of(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())


@dataclass(frozen=True)
class Frame:
    """The brackets that earlier lines open around a line, and those that later lines close."""

    openers: str = ""
    closers: str = ""


@private_cache(_REMEMBERED_FRAMES)
def own_frame(later: str, indent: int) -> Frame:
    """Return the frame of the statement that starts on a line with this indent."""
    return Frame("", _closers_below(later, indent))


@private_cache(_REMEMBERED_FRAMES)
def outer_frame(earlier: str, later: str, indent: int) -> Frame:
    """Return the frame of the statement or block that holds a line with this indent."""
    lines = earlier.split("\n")
    for number in reversed(range(len(lines))):
        if lines[number].strip() and indent_of(lines[number]) < indent:
            return Frame(_openers_in(lines[number:]), _closers_below(later, indent_of(lines[number])))
    return Frame(_openers_in(lines), _closers_below(later, 0))


def _openers_in(lines: list[str]) -> str:
    code = _STRING_OR_COMMENT.sub("", "\n".join(lines))
    return "".join(code[offset] for offset in unmatched(code).openers)


def _closers_below(later: str, indent: int) -> str:
    """Return the closers that are left over in the lines which go on with a statement of this indent."""
    lines = []
    for line in later.split("\n"):
        closes_statement = indent_of(line) == indent and _STARTS_WITH_CLOSER.match(line)
        if line.strip() and indent_of(line) <= indent and not closes_statement:
            break
        lines.append(line)
    code = _STRING_OR_COMMENT.sub("", "\n".join(lines))
    return "".join(code[offset] for offset in unmatched(code).closers)


def _pair_bracket(code: str, offset: int, found: Unmatched) -> None:
    sign = code[offset]
    if sign in CLOSER_OF:
        found.openers.append(offset)
    elif found.openers and CLOSER_OF[code[found.openers[-1]]] == sign:
        found.openers.pop()
    elif sign in CLOSER_OF.values():
        found.closers.append(offset)


def _num_unmatched_angles(code: str) -> int:
    signs = _ANGLE_OR_OPERATOR.findall(code)
    return abs(signs.count("<") - signs.count(">"))


def _num_unmatched_tags(code: str) -> int:
    """Count only the tags that are closed somewhere, since `<br>` and `Vec<T>` need no partner."""
    total = 0
    for name in set(_CLOSING_TAG.findall(code)):
        num_opened = code.count(f"<{name}>") + code.count(f"<{name} ")
        total += abs(num_opened - code.count(f"</{name}>"))
    return total
