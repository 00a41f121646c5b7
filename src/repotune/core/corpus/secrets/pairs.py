"""Tags, and records that give a name and its value in separate fields. They look alike in every language."""

import re
from collections.abc import Iterator

from repotune.core.corpus.secrets.binding import Binding, Span

_CONTENT = r"\s*(?:<!\[CDATA\[([^\n]{1,500}?)\]\]>|([^<\s](?:[^<\n]{0,500}[^<\s])?))\s*</"
_ELEMENT = re.compile(rf"(?: [^<>]{{0,200}})?>{_CONTENT}")
_NAMED_ELEMENT = re.compile(rf"""["'][^<>]{{0,200}}>(?:\s*<value>)?{_CONTENT}""")
_NEXT_ELEMENT = re.compile(
    rf"</[\w-]+>\s*(?:<[\w-]*type>[\w.]*</[\w-]+>\s*)?<(?:[\w-]*value|string)>{_CONTENT}", re.IGNORECASE
)
_OPENS_TAG = re.compile(r"<(?:\w+:)?$")
_NAME_TAG = re.compile(r"<[\w-]*(?:name|key)>$", re.IGNORECASE)
_NAME_FIELD = re.compile(r"""(?:name|key|id)["']?\s{0,9}(?:[:=]|=>)\s{0,9}["']?$|variable "$""", re.IGNORECASE)

_VALUE_FIELD = (
    r"""(?<![\w:.-])(?:parameter|default)?_?(?:value|default|content)["']?[ \t]*(?:=>|[:=])[ \t]*"""
    r"""(?:"([^"\n]{1,500})"|'([^'\n]{1,500})'|([^\s"'{\[&*!|>][^\s]{0,500}?)(?=[ \t]*(?:\n|$| #| ?\})))"""
)
# The record ends at a bracket, a new list item, an empty line or another name.
_SAME_RECORD = r"""(?:(?!\n[ \t]*[-\n]|\b(?:name|key)["']?[ \t]*[:=])[^<>}\])]|=>){0,200}?"""
_VALUE_AFTER = re.compile(_SAME_RECORD + _VALUE_FIELD, re.IGNORECASE)
_VALUE_BEFORE = re.compile(rf"""(?:- |[{{(]\s*["']?|<\w+ ){_VALUE_FIELD},?\s+["']?\w+["']?\s*[:=]\s*["']?$""")
_VALUE_IN_ANNOTATION = re.compile(r"""[dD]efault(?:_?[vV]alue)?(?: ?= ?|\()"([^"\n]+)"[^;\n]*\)\]?\s+(?:\w+ ){0,2}$""")
_VALUE_BELOW = re.compile(
    rf"""["']?:[ ]?\{{?\s+(?:["']?(?:type|description)["']?:[^\n]{{0,200}}\s+){{0,2}}["']?{_VALUE_FIELD}"""
)
_QUOTED_GROUPS = (1, 2)

_LEAD_CHARACTERS = 40
_CHARACTERS_BEFORE = 200
_CHARACTERS_AFTER = 1000


def find_pairs(text: str, mentions: list[Span], needs_quotes: bool) -> Iterator[Binding]:
    for start, end in mentions:
        name = text[start:end]
        lead = text[max(0, start - _LEAD_CHARACTERS) : start]
        low = max(0, start - _CHARACTERS_BEFORE)
        high = end + _CHARACTERS_AFTER
        element = None
        fields = [_VALUE_BELOW.match(text, end, high), _VALUE_IN_ANNOTATION.search(text, low, start)]
        if _OPENS_TAG.search(lead):
            element = _ELEMENT.match(text, end)
        elif _NAME_TAG.search(lead):
            element = _NEXT_ELEMENT.match(text, end)
        elif _NAME_FIELD.search(lead):
            element = _NAMED_ELEMENT.match(text, end)
            fields += [_VALUE_AFTER.match(text, end, high), _VALUE_BEFORE.search(text, low, start)]
        if element:
            yield Binding(name, *_value_span(element), direct="id=" not in lead)
        for field in filter(None, fields):
            if field.lastindex in _QUOTED_GROUPS or not needs_quotes:
                yield Binding(name, *_value_span(field))


def _value_span(match: re.Match[str]) -> Span:
    return match.span(match.lastindex or 0)
