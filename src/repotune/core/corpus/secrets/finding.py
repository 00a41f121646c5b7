"""Choosing the readers for a text, and judging what they find."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from repotune.core.corpus.languages import UNLISTED, Languages
from repotune.core.corpus.secrets.binding import Binding, Span, merge_spans
from repotune.core.corpus.secrets.embedded import find_embedded
from repotune.core.corpus.secrets.lexer import find_comments, find_quoted, lex
from repotune.core.corpus.secrets.masking import Finding, mask
from repotune.core.corpus.secrets.mentions import find_mentions, worth_reading
from repotune.core.corpus.secrets.names import Suspicion, suspicion_of
from repotune.core.corpus.secrets.nearby import find_nearby
from repotune.core.corpus.secrets.pairs import find_pairs
from repotune.core.corpus.secrets.repeats import find_repeats
from repotune.core.corpus.secrets.shapes import find_shapes
from repotune.core.corpus.secrets.syntax import READ_FROM_TREES, TreeReader
from repotune.core.corpus.secrets.unquoted import find_unquoted
from repotune.core.corpus.secrets.values import LONGEST_VALUE, is_secret

_SCRIPTS = ("shell", "make", "cmake", "dockerfile", "powershell", UNLISTED)
"""Code in which a value may stand without quotes."""
_DEFAULT = re.compile(r"\$\{[\w.-]{1,80}:[-=]?+([^?+{}][^{}]{0,200})\}")
_QUOTE = re.compile("[\"'`]")
_REACH = 300
_DEEPEST_STRING = 2


def find_secrets(text: str, language: str) -> list[Finding]:
    """The start, end and kind of each secret. They may overlap."""
    # Both keep their offsets: one character stands for one.
    encodable = text if text.isascii() else text.encode(errors="replace").decode()
    lowered = text.encode("ascii", "replace").decode().lower()
    found = list(find_shapes(text))
    for binding in dict.fromkeys([*find_embedded(text, lowered), *_find_named(encodable, lowered, language)]):
        default = _DEFAULT.fullmatch(text, binding.start, binding.end)
        start, end = default.span(1) if default else (binding.start, binding.end)
        if end - start <= LONGEST_VALUE and is_secret(text[start:end], _suspicion(binding, lowered)):
            found.append((start, end, binding.kind))
    if not found:
        return []
    kinds: dict[Span, str] = {}
    for start, end, kind in found + find_repeats(text, found):
        kinds.setdefault((start, end), kind)
    return [(*span, kind) for span, kind in kinds.items()]


def redact(text: str, language: str) -> str:
    return mask(text, find_secrets(text, language))[0]


def _suspicion(binding: Binding, lowered: str) -> Suspicion:
    suspicion = suspicion_of(binding.name)
    if not binding.direct:
        return min(suspicion, Suspicion.LIKELY)
    if binding.name.strip("$\"'").lower() == "pass" and "user" in lowered[max(0, binding.start - 80) : binding.start]:
        return Suspicion.PASSWORD
    return suspicion


def _find_named(text: str, lowered: str, language: str) -> Iterator[Binding]:
    mentions = sorted(find_mentions(text, lowered))
    if not mentions:
        return
    needs_quotes = _languages()[language].code and language not in _SCRIPTS
    yield from find_pairs(text, mentions, needs_quotes)
    yield from find_nearby(text, mentions, needs_quotes)
    if not needs_quotes:
        yield from find_unquoted(text, mentions, (0, len(text)), is_config=True)
    elif not worth_reading(text, mentions):
        return
    tree = _languages().parse(language, text) if language in READ_FROM_TREES else None
    if tree is None or tree.root_node.has_error:
        yield from _read_tokens(text, mentions, (0, len(text)), depth=0)
    if tree is None:
        return
    reader = TreeReader(tree, text, mentions)
    yield from reader.bindings
    for region in merge_spans(reader.macros):
        yield from _read_tokens(text, _within(mentions, region), region, depth=0)
    for region in reader.free_text:
        yield from _read_free_text(text, _within(mentions, region), region, depth=1)


def _read_free_text(text: str, mentions: list[Span], region: Span, depth: int) -> Iterator[Binding]:
    """A string or a comment may hold a connection string, a config or more code."""
    if mentions:
        yield from find_unquoted(text, mentions, region, is_config=False)
        yield from _read_tokens(text, mentions, region, depth)


def _read_tokens(text: str, mentions: list[Span], region: Span, depth: int) -> Iterator[Binding]:
    for lines in merge_spans(_lines_around(text, mention, region) for mention in mentions):
        if depth > 0 and not _QUOTE.search(text, *lines):
            continue
        lexemes = lex(text, lines, unescape=depth > 0)
        yield from find_quoted(lexemes)
        if depth < _DEEPEST_STRING:
            for span in (lexeme.span for lexeme in lexemes if lexeme.is_literal):
                yield from _read_free_text(text, _within(mentions, span), span, depth + 1)
        for comment in find_comments(text, lines) if depth == 0 else ():
            yield from find_unquoted(text, _within(mentions, comment), comment, is_config=False)


def _lines_around(text: str, mention: Span, region: Span) -> Span:
    """Whole lines where they are short, so that the lexer starts outside any string."""
    low, high = max(region[0], mention[0] - _REACH), min(region[1], mention[1] + _REACH)
    if low > region[0]:
        low = max(low, text.find("\n", low, mention[0]) + 1)
    limit = min(region[1], high + LONGEST_VALUE)
    line_end = text.find("\n", high, limit)
    return low, limit if line_end < 0 else line_end


def _within(mentions: list[Span], region: Span) -> list[Span]:
    return mentions[bisect_left(mentions, (region[0], 0)) : bisect_left(mentions, (region[1], 0))]


@cache
def _languages() -> Languages:
    return Languages()
