"""Secrets that need no name: private keys, issuers' tokens and long random strings."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from repotune.core.corpus.secrets.masking import Finding
from repotune.core.corpus.secrets.values import is_random, is_random_key

# These are lengths in characters.
_WINDOW_LENGTH = 400
"""Some of detect-secrets' patterns take quadratic time, so they are shown no more than this of a run."""
_CONTEXT_LENGTH = 60
_MIN_TOKEN_LENGTH = 16
_MAX_TOKEN_TAIL_LENGTH = 8000
_MIN_UNBROKEN_LENGTH = 12
_MIN_RANDOM_STRING_LENGTH = 24
_FULL_KEY_LINE_LENGTH = 32
_MIN_KEY_LINE_LENGTH = 16
_WORD_LENGTH = 4

_MIN_CASE_CHANGES = 4

_LONG_RUN = re.compile(r"[A-Za-z0-9_+/-]{16,}")
_TOKEN_END = re.compile(r"[\w+/=-]*(?:\.[\w-]{16,})*")
_MAY_BE_TOKEN = re.compile(r"\d[A-Za-z]+\d|\d{6}|^(?:A[KSI]|gh|gl|hf_|[sr]k[_-]|eyJ|xox|npm_|gsk_|xai-|tml-)")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:(?!-----)[\s\S]){0,20000})")
_KEY_BODY = re.compile(r"(?:(?<=\\n)|(?<![\\A-Za-z0-9+/]))[A-Za-z0-9+/]{4,}={0,2}")
# Issuers that detect-secrets does not know.
_PREFIXED = re.compile(
    r"(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|hf_|github_pat_|AIza|tml-|xai-|gsk_|npm_|dop_v1_|xox[a-z]-|whsec_|shpat_)"
    r"([\w-]{20,})"
)
_CLOSING_QUOTE = re.compile(r"""(=*)["'`]""")
# An alphabet, a digest, or an identifier with a word in it.
_NOT_A_KEY = re.compile(r"abcdefgh|ABCDEFGH|01234567|^sha\d+-|[/_-][a-z]{6,}[/_-]")


def find_shapes(text: str) -> Iterator[Finding]:
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    for run in _LONG_RUN.finditer(text):
        if _MAY_BE_TOKEN.search(run[0]):
            yield from _issued(text, run)
            yield from _prefixed(text, run)
            yield from _random_string(text, run)


def _private_keys(text: str) -> Iterator[Finding]:
    for block in _PRIVATE_KEY.finditer(text):
        if not any(len(line) >= _FULL_KEY_LINE_LENGTH for line in _KEY_BODY.findall(block[1])):
            continue
        for line in _KEY_BODY.finditer(text, *block.span(1)):
            if len(line[0]) >= _MIN_KEY_LINE_LENGTH or "=" in line[0]:
                yield line.start(), line.end(), "Private Key"


def _issued(text: str, run: re.Match[str]) -> Iterator[Finding]:
    """Yield the tokens around a run that detect-secrets knows the issuer of."""
    earliest = max(0, run.start() - _CONTEXT_LENGTH)
    low = max(earliest, text.rfind("\n", earliest, run.start()) + 1)
    high = min(run.end() + _CONTEXT_LENGTH, run.start() + _WINDOW_LENGTH)
    window = text[low:high].partition("\n")[0]
    for kind, pattern in _issuers():
        for match in pattern.finditer(window):
            start_in_window, end_in_window = _token_span(match)
            start = low + start_in_window
            end = low + end_in_window
            if "xxxx" in match[0].lower() or _starts_inside_word(text, start):
                continue
            if tail := _TOKEN_END.match(text, end, end + _MAX_TOKEN_TAIL_LENGTH):
                end = tail.end()
            yield start, end, kind


def _prefixed(text: str, run: re.Match[str]) -> Iterator[Finding]:
    for match in _PREFIXED.finditer(text, *run.span()):
        body = match[1]
        is_mixed = is_random(body) or len(re.findall("[a-z][A-Z]", body)) >= _MIN_CASE_CHANGES
        longest_part = max(re.split("[_-]", body), key=len)
        if is_mixed and len(longest_part) >= _MIN_UNBROKEN_LENGTH:
            yield match.start(), match.end(), "API Token"


def _token_span(match: re.Match[str]) -> tuple[int, int]:
    """Return the token alone. The library's patterns tell that one is there, but may take in its name and quotes."""
    start, end = match.span()
    if match.lastindex and len(match[match.lastindex]) >= _MIN_TOKEN_LENGTH:
        start, end = match.span(match.lastindex)
    token = match.string[start:end]
    return end - len(token.lstrip(' \t=:"')), start + len(token.rstrip(' \t"'))


def _starts_inside_word(text: str, start: int) -> bool:
    """Return whether a word runs into `start`. Any long stretch of base64 holds some issuer's prefix by chance."""
    return start >= _WORD_LENGTH and text[start - _WORD_LENGTH : start].isalnum()


def _random_string(text: str, run: re.Match[str]) -> Iterator[Finding]:
    closing = _CLOSING_QUOTE.match(text, run.end())
    has_opening_quote = text.endswith(('"', "'", "`"), 0, run.start())
    if not closing or not has_opening_quote or len(run[0]) < _MIN_RANDOM_STRING_LENGTH:
        return
    padding = closing[1]
    value = run[0] + padding
    if _NOT_A_KEY.search(value) or not is_random_key(value):
        return
    detector = _entropy_detector()
    if detector.calculate_shannon_entropy(value) > detector.entropy_limit:
        yield run.start(), closing.end(1), detector.secret_type


@cache
def _plugins() -> dict[str, Any]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    return dict(get_mapping_from_secret_type_to_class())


@cache
def _entropy_detector() -> Any:
    return _plugins()["Base64 High Entropy String"]()


@cache
def _issuers() -> list[tuple[str, re.Pattern[str]]]:
    not_issuers = ("Public IP (ipv4)", "Private Key", "Basic Auth Credentials", "Secret Keyword")
    plugins = [(kind, plugin) for kind, plugin in sorted(_plugins().items()) if kind not in not_issuers]
    return [(kind, pattern) for kind, plugin in plugins for pattern in getattr(plugin, "denylist", ())]
