"""A secret that was recognised in one place, standing in another with nothing around it to give it away."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

import numpy as np

from repotune.core.corpus.secrets.masking import Finding
from repotune.core.corpus.secrets.values import is_random, is_random_key, looks_like_password

_SHORTEST = 7
_LONGEST = 128
_UNMISTAKABLE = 12
"""A value of this length counts even inside a longer word."""

_LONG_RUN = re.compile(r"[A-Za-z0-9_+/-]{16,}")
_QUOTED = re.compile(r"""(?=(["'`])([^"'`\n]{4,128})\1)""")
_COMMON = re.compile(r"[a-z_-]*(?:123\d*|\d)|postgres|mysql|admin|root|guest|redis|oracle|rabbitmq")
_WORD_GOES_ON = re.compile(r"(?<=[^\W_])(?<!\\[nrt])(?<!-p)[^\W_]")


def telling_values(text: str, found: list[Finding]) -> dict[str, str]:
    """The found secrets, and parts of them, that no ordinary code would hold by chance, with their kinds."""
    values: dict[str, str] = {}
    for start, end, kind in found:
        secret = text[start:end]
        parts = [run for run in _LONG_RUN.findall(secret) if is_random(run) or is_random_key(run)]
        parts += [spelling for spelling in (secret, unquote(secret)) if _is_telling(spelling)]
        values |= {piece: kind for part in parts for piece in _pieces(part)}
    return values


def find_values(text: str, values: Mapping[str, str]) -> list[Finding]:
    """Where the telling values stand in this text. The time does not depend on how many there are."""
    if not values or len(text) < _SHORTEST:
        return []
    openings, lengths = _index(tuple(values))
    windows = _windows(text)
    nearest = openings[np.searchsorted(openings, windows).clip(max=len(openings) - 1)]
    found = []
    for start in np.flatnonzero(nearest == windows).tolist():
        for length in lengths[int(windows[start])]:
            value = text[start : start + length]
            if value in values and (len(value) >= _UNMISTAKABLE or _stands_alone(text, start, start + len(value))):
                found.append((start, start + len(value), values[value]))
                break
    return found


def find_repeats(text: str, found: list[Finding]) -> list[Finding]:
    """Within its own file, even a password that is a plain word is masked wherever it is a whole literal."""
    kinds = {text[start:end]: kind for start, end, kind in found}
    literals = [
        (*literal.span(2), kinds[literal[2]])
        for literal in _QUOTED.finditer(text)
        if literal[2] in kinds and not (literal[2].isalpha() and _COMMON.fullmatch(literal[2]))
    ]
    return literals + find_values(text, telling_values(text, found))


def _is_telling(value: str) -> bool:
    if len(value) < _SHORTEST or _COMMON.fullmatch(value):
        return False
    has_number = len(value) >= 10 and any(map(str.isdigit, value))
    return looks_like_password(value) or has_number or len(value) >= 16


def _pieces(value: str) -> Iterator[str]:
    """A long value is looked for in overlapping pieces, which `mask` joins again."""
    for start in range(0, len(value) - _LONGEST, _LONGEST - 1):
        yield value[start : start + _LONGEST]
    yield value[-_LONGEST:]


def _stands_alone(text: str, start: int, end: int) -> bool:
    return not _WORD_GOES_ON.match(text, start) and not _WORD_GOES_ON.match(text, end)


@lru_cache(maxsize=1)
def _index(values: tuple[str, ...]) -> tuple[np.ndarray, dict[int, list[int]]]:
    """The values' openings in order, and the lengths of those that share each one, longest first."""
    lengths = defaultdict(set)
    for value in values:
        lengths[int(_windows(value)[0])].add(len(value))
    openings = np.array(sorted(lengths), dtype=np.uint64)
    return openings, {opening: sorted(shared, reverse=True) for opening, shared in lengths.items()}


def _windows(text: str) -> np.ndarray:
    """For each offset, the `_SHORTEST` characters that start there, as one number."""
    data = text.encode("ascii", "replace") + bytes(8)
    overlapping = np.ndarray(len(text), dtype="<u8", buffer=data, strides=(1,))
    return overlapping & np.uint64(256**_SHORTEST - 1)
