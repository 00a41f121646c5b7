"""Secrets that need no name: private keys, issuers' tokens and long random strings."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from repotune.core.corpus.secrets.masking import Finding
from repotune.core.corpus.secrets.values import is_random, is_random_key

_WINDOW = 400
"""Some of detect-secrets' patterns take quadratic time, so they are shown no more than this of a run."""
_CONTEXT = 60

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
            yield from _random_string(text, run)


def _private_keys(text: str) -> Iterator[Finding]:
    for block in _PRIVATE_KEY.finditer(text):
        if any(len(run) >= 32 for run in _KEY_BODY.findall(block[1])):
            for run in _KEY_BODY.finditer(text, *block.span(1)):
                if len(run[0]) >= 16 or "=" in run[0]:
                    yield *run.span(), "Private Key"


def _issued(text: str, run: re.Match[str]) -> Iterator[Finding]:
    low = max(0, run.start() - _CONTEXT)
    low = max(low, text.rfind("\n", low, run.start()) + 1)
    window = text[low : min(run.end() + _CONTEXT, run.start() + _WINDOW)].partition("\n")[0]
    for kind, pattern in _issuers():
        for match in pattern.finditer(window):
            start, end = _token_span(match)
            if "xxxx" not in match[0].lower() and not _starts_inside_word(text, low + start):
                rest = _TOKEN_END.match(text, low + end, low + end + 20 * _WINDOW)
                yield low + start, rest.end() if rest else low + end, kind
    for match in _PREFIXED.finditer(text, *run.span()):
        is_mixed = is_random(match[1]) or len(re.findall("[a-z][A-Z]", match[1])) > 3
        if is_mixed and max(map(len, re.split("[_-]", match[1]))) >= 12:
            yield *match.span(), "API Token"


def _token_span(match: re.Match[str]) -> tuple[int, int]:
    """The library's patterns tell that a token is there, but may take in its name and quotes."""
    start, end = match.span()
    if match.lastindex and len(match[match.lastindex]) >= 16:
        start, end = match.span(match.lastindex)
    token = match.string[start:end]
    return end - len(token.lstrip(' \t=:"')), start + len(token.rstrip(' \t"'))


def _starts_inside_word(text: str, start: int) -> bool:
    """Any long stretch of base64 holds some issuer's prefix by chance."""
    before = text[max(0, start - 4) : start]
    return len(before) == 4 and before.isalnum()


def _random_string(text: str, run: re.Match[str]) -> Iterator[Finding]:
    closing = _CLOSING_QUOTE.match(text, run.end())
    if not closing or len(run[0]) < 24 or not text.endswith(('"', "'", "`"), 0, run.start()):
        return
    value, detector = run[0] + closing[1], _entropy_detector()
    if _NOT_A_KEY.search(value) or not is_random_key(value):
        return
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
