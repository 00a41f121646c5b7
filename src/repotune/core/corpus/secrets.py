"""Finding and masking secrets.

detect-secrets is too slow to see every line, so cheap searches over the whole text pick the lines that it reads.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from repotune.core.corpus.document import line_end, line_start

MASK = "REDACTED"

_LONG_RUN = re.compile(r"[A-Za-z0-9_+/-]{16,}")
_HINTS = re.compile(r"key|pass|pwd|secret|token|bearer|basic|://")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----((?:(?!-----)[\s\S]){0,20000})",
)
_KEY_BODY = re.compile(r"(?:(?<=\\n)|(?<![\\A-Za-z0-9+/]))[A-Za-z0-9+/]{4,}={0,2}")
# Issuers that detect-secrets does not know.
_PREFIXED = re.compile(
    r"(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|hf_|github_pat_|AIza|tml-|xai-|gsk_|npm_|dop_v1_|xox[a-z]-)[\w-]{20,}"
)
_NAMED = re.compile(
    r"""(?:key|token|secret|passw(?:or)?d|bearer|credentials?)\w{0,20}["']?\]?(?::\s?\w+)?[ \t]*(?::=|=>|[:= ])"""
    r"""[ \t]*["'`]?([A-Za-z0-9_+/.-]{16,}=*)""",
    re.IGNORECASE,
)
_NAME = r"(?:passw(?:or)?d|(?<![a-z])pass|secret(?:_?key)?|api_?key)"
# Passwords need not look random, so they are known by what stands before them.
_ASSIGNED = re.compile(
    rf"""{_NAME}["']?\]?(?::?[ ]\w+)?[ ]*(?::=|[:=])[ ]*["'`]([^\s"'`]+)["'`]
      | (?:env\w*|get)\(["']\w*{_NAME}["'],[ ]*["']([^\s"']+)["']
      | ;[ ]?(?:password|pwd)=([^\s;"']+)
      | <\w*{_NAME}>([^\s<]+)</
      | ://:([^\s@/]+)@
      | authorization\W+basic[ ]([A-Za-z0-9+/]{{12,}}=*)""",
    re.IGNORECASE | re.VERBOSE,
)
_UNQUOTED = re.compile(rf"""{_NAME}["']?(?:=([^\s"'#]+)|[ \t]*[:=][ \t]*([^\s"'#]+)[ \t]*(?:#|$))""", re.IGNORECASE)
_UNQUOTED_LANGUAGES = {"yaml", "text", "shell", "make"}
_QUOTED = re.compile(r"""["'`]([A-Za-z0-9_+/-]{24,}=*)["'`]""")
_PLACEHOLDER = re.compile(
    r"^\$(?-i:[A-Z_0-9]+|[a-z_]+)$|^[$%]?[<{(]|\{[\w.]*\}|<[\w -]+>|\.\.\.|xxx|\*\*\*|redacted|"
    r"^[a-z_. -]*(?:key|secret|token|pass|pwd|your|example|dummy|fake|test|none|null|true|false)[a-z_. -]*$",
    re.IGNORECASE,
)
_LETTERS_AND_DIGITS_ALTERNATE = re.compile(r"[A-Za-z]\d|\d[A-Za-z]")


def find_secrets(text: str, language: str) -> list[tuple[int, int, str]]:
    """The start, end and kind of each secret."""
    found = []
    if "PRIVATE KEY" in text:
        for block in _PRIVATE_KEY.finditer(text):
            if any(len(run) >= 32 for run in _KEY_BODY.findall(block[1])):
                body = _KEY_BODY.finditer(text, *block.span(1))
                found += [(*run.span(), "Private Key") for run in body if len(run[0]) >= 16 or "=" in run[0]]
    for start in _suspect_lines(text):
        line = text[start : line_end(text, start)]
        found += [(start + low, start + high, kind) for low, high, kind in _in_line(line, language)]
    return found


def telling_values(text: str, found: list[tuple[int, int, str]]) -> dict[str, str]:
    """The parts of found secrets that are random enough to be looked for everywhere else, with their kinds."""
    runs = ((run, kind) for start, end, kind in found for run in _LONG_RUN.findall(text, start, end))
    return {run: kind for run, kind in runs if _random_looking(run)}


def find_values(text: str, values: dict[str, str]) -> list[tuple[int, int, str]]:
    """Where secrets that were found elsewhere stand in this text, with nothing around them to give them away."""
    return [(*run.span(), values[run[0]]) for run in _LONG_RUN.finditer(text) if run[0] in values] if values else []


def mask(text: str, found: list[tuple[int, int, str]]) -> tuple[str, list[tuple[int, str]]]:
    """The text without its secrets, and the line and kind of each. Line numbers stay as they were."""
    pieces, places, done, line = [], [], 0, 1
    for start, end, kind in sorted(found, key=lambda secret: secret[0]):
        if start >= done:
            line += text.count("\n", done, start)
            pieces += [text[done:start], MASK]
            places.append((line, kind))
        done = max(done, end)
    return "".join(pieces) + text[done:], places


def redact(text: str, language: str) -> str:
    return mask(text, find_secrets(text, language))[0]


def _suspect_lines(text: str) -> list[int]:
    lowered = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    hits = [hint.start() for hint in _HINTS.finditer(lowered)]
    hits += [run.start() for run in _LONG_RUN.finditer(text) if _may_be_token(run[0])]
    return sorted({line_start(text, hit) for hit in hits})


def _may_be_token(run: str) -> bool:
    return any(map(str.isdigit, run)) or run.startswith(("AKIA", "ASIA", "gh", "gl", "hf_", "sk", "AIza", "eyJ"))


def _in_line(line: str, language: str) -> Iterator[tuple[int, int, str]]:
    issuers, basic_auth, keyword, entropy = _detectors()
    if any(map(_may_be_token, _LONG_RUN.findall(line))):
        for kind, pattern in issuers:
            for match in pattern.finditer(line):
                if "xxxx" not in match[0].lower():
                    yield *_whole_token(line, match), kind
        for match in _PREFIXED.finditer(line):
            if _random_looking(match[0]) or len(re.findall("[a-z][A-Z]", match[0])) > 3:
                yield *match.span(), "API Token"
        for match in _QUOTED.finditer(line):
            if _random_looking(match[1]) and entropy.calculate_shannon_entropy(match[1]) > entropy.entropy_limit:
                yield *match.span(1), entropy.secret_type
    for match in _NAMED.finditer(line):
        # In code, a bare word after `key =` is a name.
        literal = language in _UNQUOTED_LANGUAGES or any(
            mark in line[: match.start(1)] for mark in ("#", "//", *"\"'`")
        )
        if literal and _random_looking(match[1]) and not line.startswith("(", match.end()):
            yield *match.span(1), keyword.secret_type
    if "@" in line:
        for match in basic_auth.denylist[0].finditer(line):
            if not _PLACEHOLDER.search(match[1]):
                yield *match.span(1), basic_auth.secret_type
    values = list(keyword.analyze_string(line)) if '"' in line or "'" in line or "`" in line else []
    for pattern in (_ASSIGNED, _UNQUOTED) if language in _UNQUOTED_LANGUAGES else (_ASSIGNED,):
        values += ["".join(groups) for groups in pattern.findall(line)]
    for value in values:
        if len(value) >= 6 and value.count(" ") < 2 and not _PLACEHOLDER.search(value):
            yield (start := line.rindex(value)), start + len(value), keyword.secret_type


def _whole_token(line: str, match: re.Match[str]) -> tuple[int, int]:
    """The library's patterns tell that a token is there, but may take in its name or stop short of its end."""
    start, end = match.span()
    if match.lastindex and len(match[match.lastindex]) >= 16:
        start, end = match.span(match.lastindex)
    start += len(line[start:end]) - len(line[start:end].lstrip(' \t=:"'))
    end = start + len(line[start:end].rstrip(' \t"'))
    rest = re.match(r"[\w+/=-]*", line[end:])
    return start, end + (rest.end() if rest else 0)


def _random_looking(value: str) -> bool:
    return len(_LETTERS_AND_DIGITS_ALTERNATE.findall(value)) >= 3 and len(set(value)) >= 8


@cache
def _detectors() -> tuple[list[tuple[str, re.Pattern[str]]], Any, Any, Any]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    plugins: dict[str, Any] = dict(get_mapping_from_secret_type_to_class())
    basic_auth, keyword = plugins.pop("Basic Auth Credentials")(), plugins.pop("Secret Keyword")()
    entropy = plugins.pop("Base64 High Entropy String")()
    for not_a_secret in ("Public IP (ipv4)", "Private Key"):  # the second matches a key's header, not the key
        del plugins[not_a_secret]
    issuers = [
        (kind, pattern) for kind, plugin in sorted(plugins.items()) for pattern in getattr(plugin, "denylist", ())
    ]
    return issuers, basic_auth, keyword, entropy
