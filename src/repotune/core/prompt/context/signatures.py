"""The signatures and members of the names that a file imports and has not yet used.

A definition is found in the suffix array, as its name behind a word such as `def` or `struct`. So it needs no index of
its own, is as current as the files, and works in a language without a grammar.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from repotune.core.prompt.context.part import Part
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer

_FUNCTION_WORDS = ("def", "fn", "fun", "func", "function", "sub", "subroutine")
_TYPE_WORDS = ("class", "enum", "interface", "record", "struct", "trait", "type")
_DEFINES = re.compile(
    rf"[ \t]*(?:[a-z][\w()]* ){{0,3}}(?P<word>{'|'.join(_FUNCTION_WORDS + _TYPE_WORDS)}) (?P<name>\w+)"
)
_IMPORT = re.compile(r"^[ \t]*(?:from \S+ import|import|use) (?:[^\n({]*[({][^)}]*|.*)", re.MULTILINE)
_NAME = re.compile(r"\b[^\W\d]\w{3,}")
_NO_MEMBER = re.compile(r"\s*(?:[#/*@)\]}]|--|$)")

_MOST_NAMES = 24
_COMMONEST = 2000  # uses of a name; the model knows a commoner one from the code around
_MOST_DEFINITIONS = 2  # of one name; with more, there is no telling which is meant
_LINES_READ, _MOST_CHARACTERS = 40, 240  # of one definition


def signatures(tokenizer: Tokenizer, reach: Reach) -> Iterator[Snippet]:
    """The last import first."""
    for name in _unused_imports(reach.text_above, reach.text_below)[: -_MOST_NAMES - 1 : -1]:
        found = [(part.segment, line) for part in reach.others for line in _defining_lines(tokenizer, part, name)]
        if 0 < len(found) <= _MOST_DEFINITIONS:
            segment, line = found[0]
            definition = segment.text_of(tokenizer, line, segment.unbroken_end(line, _LINES_READ))
            if (outline := _outline(definition.splitlines())).strip():
                yield Snippet(segment.path_of(line), outline)


def _unused_imports(above: str, below: str) -> list[str]:
    """Once a name is in use, the model learns more from that use than from its definition."""
    uses = Counter(_NAME.findall(f"{above}\n{below}"))
    return [name for name in _NAME.findall("\n".join(_IMPORT.findall(above))) if uses[name] == 1]


def _defining_lines(tokenizer: Tokenizer, part: Part, name: str) -> list[int]:
    spelled, segment = tokenizer.encode(f" {name}"), part.segment
    found = part.matches(spelled)
    if len(found) < len(spelled) or len(found[-1]) > _COMMONEST:
        return []
    ends = part.places(found[-1:])
    behind_a_word = ends[np.isin(segment.tokens[ends - len(spelled)], _last_tokens_of_words(tokenizer))]
    lines = [line for line in np.unique(segment.line_of(behind_a_word)).tolist() if segment.is_unbroken(line)]
    matches = (_DEFINES.match(segment.text_of(tokenizer, line, line + 1)) for line in lines)
    return [line for line, match in zip(lines, matches, strict=True) if match and match["name"] == name]


@lru_cache(4)
def _last_tokens_of_words(tokenizer: Tokenizer) -> list[int]:
    words = _FUNCTION_WORDS + _TYPE_WORDS
    return [tokenizer.encode(space + word)[-1] for word in words for space in ("", " ")]


def _outline(lines: Sequence[str]) -> str:
    """A function's signature, or a type's first line and its members, as far as they fit."""
    match = _DEFINES.match(lines[0])
    kept = _signature(lines) if match and match["word"] in _FUNCTION_WORDS else [lines[0], *_members(lines)]
    return "".join(f"{line}\n" for line in kept)[:_MOST_CHARACTERS].rpartition("\n")[0] + "\n"


def _signature(lines: Sequence[str]) -> Iterator[str]:
    open_brackets = 0
    for line in lines:
        yield line
        if (open_brackets := open_brackets + line.count("(") - line.count(")")) <= 0:
            return


def _members(lines: Sequence[str]) -> Iterator[str]:
    """The lines one level within the first, less comments and docstrings."""
    outer, inner, in_docstring = _indent(lines[0]), None, False
    for line in filter(str.strip, lines[1:]):
        quotes = line.count('"""')
        if not (in_docstring or quotes or line.strip() == "{"):
            if _indent(line) <= outer:
                return
            inner = inner or _indent(line)
            if _indent(line) == inner and not _NO_MEMBER.match(line):
                yield line
        in_docstring ^= quotes % 2 == 1


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
