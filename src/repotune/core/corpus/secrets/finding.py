"""Choosing the readers for a text, and judging what they find."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from repotune.core.corpus.languages import UNLISTED, Languages
from repotune.core.corpus.secrets.binding import Binding, Span, merge_spans
from repotune.core.corpus.secrets.embedded import find_embedded
from repotune.core.corpus.secrets.lexer import find_comments, find_quoted, lex
from repotune.core.corpus.secrets.masking import MASK, Finding, mask
from repotune.core.corpus.secrets.mentions import find_mentions, worth_reading
from repotune.core.corpus.secrets.names import Suspicion, suspicion_of
from repotune.core.corpus.secrets.nearby import find_nearby, find_unmistakable
from repotune.core.corpus.secrets.pairs import find_pairs
from repotune.core.corpus.secrets.repeats import find_repeats
from repotune.core.corpus.secrets.shapes import find_shapes
from repotune.core.corpus.secrets.syntax import READ_FROM_TREES, TreeReader
from repotune.core.corpus.secrets.unquoted import find_unquoted
from repotune.core.corpus.secrets.values import LONGEST_VALUE, is_secret

_SCRIPTS = ("shell", "make", "cmake", "dockerfile", "powershell", UNLISTED)
"""The languages of code in which a value may stand without quotes."""
_VARIABLE_WITH_DEFAULT = re.compile(r"\$\{[\w.-]{1,80}:[-=]?+([^?+{}][^{}]{0,200})\}")
_QUOTE = re.compile("[\"'`]")
_REACH_CHARACTERS = 300
_USER_REACH_CHARACTERS = 80
_MAX_STRING_DEPTH = 2


def find_secrets(text: str, language: str) -> list[Finding]:
    """Return the start, end and kind of each secret. They may overlap."""
    found = [*find_shapes(text), *_find_bound(text, language)]
    if not found:
        return []
    kinds: dict[Span, str] = {}
    for start, end, kind in found + find_repeats(text, found):
        kinds.setdefault((start, end), kind)
    return [(start, end, kind) for (start, end), kind in kinds.items()]


def redact(text: str, language: str, spelling: str = MASK) -> str:
    masked, _ = mask(text, find_secrets(text, language), spelling)
    return masked


def _find_bound(text: str, language: str) -> Iterator[Finding]:
    """Yield the secrets that their name or their place gives away."""
    # Both copies keep the offsets of the text: one character stands for one.
    encodable = text if text.isascii() else text.encode(errors="replace").decode()
    lowered = text.encode("ascii", "replace").decode().lower()
    bindings = [*find_embedded(text, lowered), *_find_named(encodable, lowered, language), *find_unmistakable(text)]
    for binding in dict.fromkeys(bindings):
        default = _VARIABLE_WITH_DEFAULT.fullmatch(text, binding.start, binding.end)
        start, end = default.span(1) if default else (binding.start, binding.end)
        if end - start <= LONGEST_VALUE and is_secret(text[start:end], _suspicion(binding, lowered)):
            yield start, end, binding.kind


def _suspicion(binding: Binding, lowered: str) -> Suspicion:
    suspicion = suspicion_of(binding.name)
    if not binding.direct:
        return min(suspicion, Suspicion.LIKELY)
    if binding.name.strip("$\"'").lower() == "pass":
        before = lowered[max(0, binding.start - _USER_REACH_CHARACTERS) : binding.start]
        if "user" in before:
            return Suspicion.PASSWORD
    return suspicion


def _find_named(text: str, lowered: str, language: str) -> Iterator[Binding]:
    mentions = sorted(find_mentions(text, lowered))
    if not mentions:
        return
    whole_text = (0, len(text))
    needs_quotes = _languages()[language].code and language not in _SCRIPTS
    yield from find_pairs(text, mentions, needs_quotes)
    yield from find_nearby(text, mentions, needs_quotes)
    if not needs_quotes:
        yield from find_unquoted(text, mentions, whole_text, is_config=True)
    elif not worth_reading(text, mentions):
        return

    tree = _languages().parse(language, text) if language in READ_FROM_TREES else None
    if tree is None or tree.root_node.has_error:
        yield from _read_tokens(text, mentions, whole_text, depth=0)
    if tree is None:
        return
    reader = TreeReader(tree, text, mentions)
    yield from reader.bindings
    for region in merge_spans(reader.macros):
        yield from _read_tokens(text, _within(mentions, region), region, depth=0)
    for region in reader.free_text:
        yield from _read_free_text(text, _within(mentions, region), region, depth=1)


def _read_free_text(text: str, mentions: list[Span], region: Span, depth: int) -> Iterator[Binding]:
    """Read a string or a comment, which may hold a connection string, a config or more code."""
    if mentions:
        yield from find_unquoted(text, mentions, region, is_config=False)
        yield from _read_tokens(text, mentions, region, depth)


def _read_tokens(text: str, mentions: list[Span], region: Span, depth: int) -> Iterator[Binding]:
    """Read the lines around the mentions with the lexer. `depth` counts the strings that `region` lies inside."""
    for lines in merge_spans(_lines_around(text, mention, region) for mention in mentions):
        if depth > 0 and not _QUOTE.search(text, *lines):
            continue
        lexemes = lex(text, lines, unescape=depth > 0)
        yield from find_quoted(lexemes)
        if depth < _MAX_STRING_DEPTH:
            for lexeme in lexemes:
                if lexeme.is_literal:
                    yield from _read_free_text(text, _within(mentions, lexeme.span), lexeme.span, depth + 1)
        if depth == 0:
            for comment in find_comments(text, lines):
                yield from find_unquoted(text, _within(mentions, comment), comment, is_config=False)


def _lines_around(text: str, mention: Span, region: Span) -> Span:
    """Return the text around a mention, in whole lines if they are short, so that lexing starts outside any string."""
    mention_start, mention_end = mention
    region_start, region_end = region
    start = max(region_start, mention_start - _REACH_CHARACTERS)
    if start > region_start:
        start = max(start, text.find("\n", start, mention_start) + 1)
    min_end = min(region_end, mention_end + _REACH_CHARACTERS)
    max_end = min(region_end, min_end + LONGEST_VALUE)
    line_end = text.find("\n", min_end, max_end)
    end = max_end if line_end < 0 else line_end
    return start, end


def _within(mentions: list[Span], region: Span) -> list[Span]:
    start, end = region
    return mentions[bisect_left(mentions, (start, 0)) : bisect_left(mentions, (end, 0))]


@cache
def _languages() -> Languages:
    return Languages()
