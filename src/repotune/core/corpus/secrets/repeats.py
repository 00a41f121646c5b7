"""A secret that was recognised in one place, standing in another with nothing around it to give it away."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

import numpy as np

from repotune.core.corpus.secrets.likeness import words_in
from repotune.core.corpus.secrets.masking import Finding
from repotune.core.corpus.secrets.names import suspicion_of
from repotune.core.corpus.secrets.values import is_random, is_random_key, looks_like_password
from repotune.core.corpus.secrets.vocabulary import is_ordinary_word

# These are lengths in characters.
_MIN_VALUE_LENGTH = 7
_TELLING_LENGTH_WITH_DIGIT = 10
_TELLING_LENGTH = 16
_PIECE_LENGTH = 128
_UNMISTAKABLE_LENGTH = 12
"""A value of this length counts even inside a longer word."""

_LONG_RUN = re.compile(r"[A-Za-z0-9_+/-]{16,}")
_QUOTED = re.compile(r"""(?=(["'`])([^"'`\n]{4,128})\1)""")
_WHOLE_STRING = re.compile(r"""(["'`])[^"'`]+\1""")
_COMMON = re.compile(r"[a-z_-]*(?:123\d*|\d)|postgres|mysql|admin|root|guest|redis|oracle|rabbitmq")
_WORD_GOES_ON = re.compile(r"(?<=[^\W_])(?<!\\[nrt])(?<!-p)[^\W_]")


def telling_values(text: str, found: list[Finding]) -> dict[str, str]:
    """Return the found secrets, and parts of them, that no ordinary code would hold by chance, with their kinds."""
    values: dict[str, str] = {}
    for start, end, kind in found:
        secret = text[start:end]
        parts = [run for run in _LONG_RUN.findall(secret) if is_random(run) or is_random_key(run)]
        parts += [spelling for spelling in (secret, unquote(secret)) if _is_telling(spelling)]
        parts += _as_whole_strings(secret)
        values |= {piece: kind for part in parts for piece in _pieces(part)}
    return values


def find_values(text: str, values: Mapping[str, str]) -> list[Finding]:
    """Return where the telling values stand in a text. The time does not depend on how many values there are."""
    if not values or len(text) < _MIN_VALUE_LENGTH:
        return []
    openings, lengths = _index(tuple(values))
    windows = _windows(text)
    nearest = np.searchsorted(openings, windows).clip(max=len(openings) - 1)
    found = []
    for start in np.flatnonzero(openings[nearest] == windows).tolist():
        for length in lengths[int(windows[start])]:
            value = text[start : start + length]
            end = start + len(value)
            if value in values and (len(value) >= _UNMISTAKABLE_LENGTH or _stands_alone(text, start, end)):
                num_quotes = 1 if _WHOLE_STRING.fullmatch(value) else 0
                found.append((start + num_quotes, end - num_quotes, values[value]))
                break
    return found


def find_repeats(text: str, found: list[Finding]) -> list[Finding]:
    """Return the other places of a text's own secrets. Even a plain word counts, wherever it is a whole literal."""
    kinds = {text[start:end]: kind for start, end, kind in found}
    repeats = []
    for literal in _QUOTED.finditer(text):
        value = literal[2]
        if value in kinds and not (value.isalpha() and _COMMON.fullmatch(value)):
            repeats.append((*literal.span(2), kinds[value]))
    return repeats + find_values(text, telling_values(text, found))


def clear_caches() -> None:
    """Drop the pieces of unmasked text that the search for secrets has cached. A long-lived process calls this."""
    _index.cache_clear()
    suspicion_of.cache_clear()


def _is_telling(value: str) -> bool:
    if len(value) < _MIN_VALUE_LENGTH or _COMMON.fullmatch(value):
        return False
    has_digit = any(map(str.isdigit, value))
    telling_length = _TELLING_LENGTH_WITH_DIGIT if has_digit else _TELLING_LENGTH
    return len(value) >= telling_length or looks_like_password(value)


def _as_whole_strings(value: str) -> list[str]:
    """Return a short secret in each kind of quotes. Bare it could be a name, but a whole string is the secret."""
    quoted = [f"{quote}{value}{quote}" for quote in "\"'`"]
    if _is_telling(value) or len(quoted[0]) < _MIN_VALUE_LENGTH or not _WHOLE_STRING.fullmatch(quoted[0]):
        return []
    words = words_in(value)
    is_everyday = all(map(is_ordinary_word, words)) or _COMMON.fullmatch("".join(words))
    return [] if is_everyday else quoted


def _pieces(value: str) -> Iterator[str]:
    """Cut a long value into overlapping pieces to look for, which `mask` joins again."""
    for start in range(0, len(value) - _PIECE_LENGTH, _PIECE_LENGTH - 1):
        yield value[start : start + _PIECE_LENGTH]
    yield value[-_PIECE_LENGTH:]


def _stands_alone(text: str, start: int, end: int) -> bool:
    return not _WORD_GOES_ON.match(text, start) and not _WORD_GOES_ON.match(text, end)


@lru_cache(maxsize=1)
def _index(values: tuple[str, ...]) -> tuple[np.ndarray, dict[int, list[int]]]:
    """Return the values' first windows in order, and the lengths of the values that share each one, longest first."""
    lengths = defaultdict(set)
    for value in values:
        lengths[int(_windows(value)[0])].add(len(value))
    openings = np.array(sorted(lengths), dtype=np.uint64)
    return openings, {opening: sorted(shared, reverse=True) for opening, shared in lengths.items()}


def _windows(text: str) -> np.ndarray:
    """Return, for each offset, the `_MIN_VALUE_LENGTH` characters that start there, as one number."""
    data = text.encode("ascii", "replace") + bytes(8)
    overlapping = np.ndarray(len(text), dtype="<u8", buffer=data, strides=(1,))
    return overlapping & np.uint64(256**_MIN_VALUE_LENGTH - 1)
