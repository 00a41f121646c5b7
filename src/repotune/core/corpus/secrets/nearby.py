"""The last resort, for a form that no reader knows: a password that is unmistakable, alone or beside a name."""

import re
from collections.abc import Iterator

from repotune.core.corpus.secrets.binding import Binding, Span, merge_spans
from repotune.core.corpus.secrets.likeness import is_credential_like
from repotune.core.corpus.secrets.names import Suspicion, suspicion_of

_CHARACTERS_BEFORE = 120
_CHARACTERS_AFTER = 240
_CANDIDATE = re.compile(r"(?<![^\s\"'`=:,>(])(?=[\w.-]{1,30}[!@#$%^&*])[\w!@#$%^&*+?.-]{8,40}+(?![^\s\"'`,;<)])")
_WORDS_AND_NUMBERS = re.compile(r"(?<![^\s\"'`=:,>(])(?:[A-Z][a-z]{2,12}+\d{1,4}+){2,4}+(?![^\s\"'`,;<)])")
_WORD_WITH_SIGN = re.compile(
    r"[A-Z](?<![^\s\"'`=:,>(].)[a-z]{2,12}+(?=[A-Za-z0-9]{0,20}+[!@#$])[A-Za-z0-9!@#$%^&*]{4,30}+(?![^\s\"'`,;<)])"
)
_REFERENCE = re.compile(r"[A-Za-z]+[#$@]\d{1,3}|\w+[#$@][a-z]\w+|\w+\$\w+")  # `Issue#12`, `Task@2`, `Map#get2`, `A$B1`
_REST_AND_NEXT_LINE = re.compile(r".*\n?.*")
_QUOTES = ('"', "'", "`")


def find_unmistakable(text: str) -> Iterator[Binding]:
    """Yield the words with digits and signs that a password policy asks for, wherever they stand."""
    for candidate in _WORD_WITH_SIGN.finditer(text):
        if not _REFERENCE.fullmatch(candidate[0]):
            yield Binding("key", *candidate.span())


def find_nearby(text: str, mentions: list[Span], needs_quotes: bool) -> Iterator[Binding]:
    likely = [(start, end) for start, end in mentions if suspicion_of(text[start:end]) >= Suspicion.LIKELY]
    for region in merge_spans(_surroundings(text, start, end) for start, end in likely):
        for candidate in _CANDIDATE.finditer(text, *region):
            if not needs_quotes or text.endswith(_QUOTES, 0, candidate.start()):
                yield Binding("key", *candidate.span())  # the name that asks the most of a value
        for candidate in _WORDS_AND_NUMBERS.finditer(text, *region):
            is_literal = not needs_quotes or text.endswith(_QUOTES, 0, candidate.start())
            if is_literal and is_credential_like(candidate[0]):
                yield Binding("password", *candidate.span(), direct=False)


def _surroundings(text: str, start: int, end: int) -> Span:
    """Return the span of a mention's line and the next, as far as they are within reach."""
    earliest = max(0, start - _CHARACTERS_BEFORE)
    low = max(earliest, text.rfind("\n", earliest, start) + 1)
    rest = _REST_AND_NEXT_LINE.match(text, end, end + _CHARACTERS_AFTER)
    high = rest.end() if rest else end
    return low, high
