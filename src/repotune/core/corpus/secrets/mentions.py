"""The cheap search for names that may be a credential's. Only the text around them is read closely."""

import re
from collections.abc import Iterator

from repotune.core.corpus.secrets.binding import Span
from repotune.core.corpus.secrets.names import Suspicion, password_place, suspicion_of
from repotune.core.corpus.secrets.values import is_secret

_LONGEST_NAME = 80
_NEAR = 240
# Grouped by first letter, which makes the search quicker.
_STEM = re.compile(
    r"(?:p(?:ass|w|s[wk]|do)|s(?:ecret|ign_?in|equelize)|c(?:red|onnect|reate_?(?:super)?user)|b(?:earer|ind|crypt\.?)"
    r"|key(?:store\.)?|token|auth|login|mysqli|jwt\.|wifi\.|x509|transport\.)[a-z0-9_-]*"
)
_NAME_BACKWARDS = re.compile(r"[\w.-]*")
_MIXED = re.compile(r"\d[A-Za-z]+\d|[a-z][A-Z]+[a-z]{1,2}[A-Z]+[a-z]{1,2}[A-Z]|\w[!@#$%^&*]\w*\d|\d[!@#$%^&*]")
_CANDIDATE = re.compile(r"""["'`](?=([^"'`\\\n]{4,}))|[=: ](?=([^\s"'`;&]*\d[^\s"'`;&]*))""")
_STATEMENT = re.compile(r"(?:[^\n]|(?<=[=(\[{:|?\\])\n|\n(?=\s*[.|?]))*")
_LITERAL_ARGUMENT = re.compile(r"""(?:(?: ?= ?|::new|\.new)?\((?:[^{}]{1,200}?,)?\s*\w?| )["'`]""")


def find_mentions(text: str, lowered: str) -> Iterator[Span]:
    for stem in _STEM.finditer(lowered):
        before = text[max(0, stem.start() - _LONGEST_NAME) : stem.start()]
        head = _NAME_BACKWARDS.match(before[::-1])
        start, end = stem.start() - (head.end() if head else 0), stem.end()
        if end - start > 2 * _LONGEST_NAME:
            continue
        name = text[start:end]
        suspicion = suspicion_of(name)
        if suspicion > Suspicion.POSSIBLE:
            if name != "pass" or not text.startswith("\n", end):  # Python's statement
                yield start, end
        elif (suspicion and _MIXED.search(text, end, end + 70)) or _is_login(name, text, end):
            yield start, end


def worth_reading(text: str, mentions: list[Span]) -> bool:
    """Whether anything near a mention could be its value. Most code only passes its credentials along."""
    judged: dict[Suspicion, int] = {}  # how far, so that mentions close together do not repeat the work
    for start, end in mentions:
        name = text[start:end]
        suspicion = suspicion_of(name)
        if suspicion == Suspicion.PASSWORD or _is_login(name, text, end):
            return True
        if name.lower() == "pass" and text.startswith((":", " =", "=", '"', "'"), end):
            return True
        statement = _STATEMENT.match(text, end, end + _NEAR)
        low, high = max(judged.get(suspicion, 0), start - _NEAR // 4), statement.end() if statement else end
        for candidate in _CANDIDATE.finditer(text, low, high):
            needed = suspicion if candidate[1] else min(suspicion, Suspicion.LIKELY)
            if is_secret(candidate[1] or candidate[2], needed):
                return True
            judged[suspicion] = candidate.start()
    return False


def _is_login(name: str, text: str, end: int) -> bool:
    return bool(_LITERAL_ARGUMENT.match(text, end)) and password_place(name) is not None
