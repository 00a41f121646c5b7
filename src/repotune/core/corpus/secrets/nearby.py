"""The last resort, for a form that no reader knows: an unmistakable password beside a credential's name."""

import re
from collections.abc import Iterator

from repotune.core.corpus.secrets.binding import Binding, Span, merge_spans
from repotune.core.corpus.secrets.names import Suspicion, suspicion_of

_REACH = 120
_CANDIDATE = re.compile(r"(?<![^\s\"'`=:,>(])(?=[\w.-]{1,30}[!@#$%^&*])[\w!@#$%^&*+?.-]{8,40}+(?![^\s\"'`,;<)])")
_REST_AND_NEXT_LINE = re.compile(r".*\n?.*")
_QUOTES = ('"', "'", "`")


def find_nearby(text: str, mentions: list[Span], needs_quotes: bool) -> Iterator[Binding]:
    likely = (mention for mention in mentions if suspicion_of(text[slice(*mention)]) >= Suspicion.LIKELY)
    for region in merge_spans(_surroundings(text, *mention) for mention in likely):
        for candidate in _CANDIDATE.finditer(text, *region):
            if not needs_quotes or text.endswith(_QUOTES, 0, candidate.start()):
                yield Binding("key", *candidate.span())  # the name that asks the most of a value


def _surroundings(text: str, start: int, end: int) -> Span:
    low = max(0, start - _REACH)
    after = _REST_AND_NEXT_LINE.match(text, end, end + 2 * _REACH)
    return max(low, text.rfind("\n", low, start) + 1), after.end() if after else end
