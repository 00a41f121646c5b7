"""The cheap search for names that may be a credential's. Only the text around them is read closely."""

import re
from collections.abc import Iterator

from repotune.core.corpus.secrets.binding import Span
from repotune.core.corpus.secrets.names import Suspicion, password_index, suspicion_of
from repotune.core.corpus.secrets.values import is_secret

_MAX_PREFIX_CHARACTERS = 80
_MAX_NAME_CHARACTERS = 160
_MIXED_REACH_CHARACTERS = 70
_CHARACTERS_BEFORE = 60
_CHARACTERS_AFTER = 240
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
        before = text[max(0, stem.start() - _MAX_PREFIX_CHARACTERS) : stem.start()]
        prefix = _NAME_BACKWARDS.match(before[::-1])
        prefix_length = prefix.end() if prefix else 0
        start = stem.start() - prefix_length
        end = stem.end()
        if end - start <= _MAX_NAME_CHARACTERS and _is_mention(text[start:end], text, end):
            yield start, end


def worth_reading(text: str, mentions: list[Span]) -> bool:
    """Return whether anything near a mention could be its value. Most code only passes its credentials along."""
    judged_until: dict[Suspicion, int] = {}  # so that mentions close together do not repeat the work
    for start, end in mentions:
        name = text[start:end]
        suspicion = suspicion_of(name)
        if suspicion == Suspicion.PASSWORD or _is_login(name, text, end):
            return True
        if name.lower() == "pass" and text.startswith((":", " =", "=", '"', "'"), end):
            return True
        statement = _STATEMENT.match(text, end, end + _CHARACTERS_AFTER)
        low = max(judged_until.get(suspicion, 0), start - _CHARACTERS_BEFORE)
        high = statement.end() if statement else end
        for candidate in _CANDIDATE.finditer(text, low, high):
            quoted, unquoted = candidate.groups()
            if quoted and is_secret(quoted, suspicion):
                return True
            if unquoted and is_secret(unquoted, min(suspicion, Suspicion.LIKELY)):
                return True
            judged_until[suspicion] = candidate.start()
    return False


def _is_mention(name: str, text: str, end: int) -> bool:
    suspicion = suspicion_of(name)
    if suspicion > Suspicion.POSSIBLE:
        is_python_statement = name == "pass" and text.startswith("\n", end)
        return not is_python_statement
    if suspicion == Suspicion.POSSIBLE and _MIXED.search(text, end, end + _MIXED_REACH_CHARACTERS):
        return True
    return _is_login(name, text, end)


def _is_login(name: str, text: str, end: int) -> bool:
    return bool(_LITERAL_ARGUMENT.match(text, end)) and password_index(name) is not None
