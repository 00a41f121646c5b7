"""Whether a term looks like a credential by its own shape, whatever stands around it.

A term is a run of letters, digits and the signs that join them. It is a credential's if it is random, if it has a
number or a sign that code would not give it, or if it is a phrase of words that are foreign to code.
"""

import re
from collections.abc import Callable

from repotune.core.corpus.secrets.vocabulary import (
    PASSWORD_WORDS,
    is_code_word,
    is_ordinary_word,
    is_technical,
    unlisted,
    unusual_share,
)

# These are lengths in characters.
MIN_TERM_LENGTH = 6
_JUDGED_LENGTH = 128  # a longer term is judged by its start
_MIN_WORD_LENGTH = 3
_MIN_FOREIGN_WORD_LENGTH = 4  # a shorter one is as likely to be an abbreviation
_MIN_RANDOM_LENGTH = 8
_MIN_PHRASE_LENGTH = 10
_MIN_JOINED_PHRASE_LENGTH = 13

_MIN_CLASS_CHANGES = 3
_MIN_UNUSUAL_SHARE = 0.55
_MIN_FOREIGN_WORDS = 2
_MAX_CODE_DIGITS = 4  # as in `E1101`

_WORD = re.compile(r"[A-ZÀ-ÞЀ-Я]?[a-zß-ɏа-џ]+|[A-ZÀ-ÞЀ-Я]+(?![a-zß-ɏа-џ])")
_LONG_WORD = re.compile(r"[A-ZÀ-ÞЀ-Я][a-zß-ɏа-џ]{2,}|[a-zß-ɏа-џ]{3,}|[A-ZÀ-ÞЀ-Я]{3,}(?![a-zß-ɏа-џ])")
_NAME = re.compile(r"[-/*&@$!]*+(?:[A-Z]?[a-z]{3,}+|[A-Z]{3,}+|[._-]|(?<![A-Z])(?:[IT][dos]|O[fnr]|By|At|ID))++[*?]*")
_LEET = re.compile(r"[a-z][013457]([a-z]{2,})")
_RUN = re.compile(r"[A-Za-z0-9]+")
_CLASS_CHANGE = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])|[A-Z]{2}(?=[a-z])")
_HEX_KEY = re.compile(r"[0-9a-fA-F]{12}|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-|^[0-9a-f]{8,}$")
_NUMBER = re.compile(r"([A-Z]?[a-z]+|[A-Z]+|)([0-9]+)")
_FAVOURITE_NUMBER = re.compile(r"(?:19[5-9]|20[0-4])\d|0?123\d*|\d*321|007")
_SIZE_OR_DATE = re.compile(r"16|32|64|128|256|384|512|1024|2048|4096|20[1-4]\d[01]\d[0-3]\d")
_SMALL_COUNTS = frozenset("0123")
_STYLED_START = re.compile(r"[A-Z][a-z]{2}|[0-9]+[A-Za-z]")
_DIGIT = re.compile(r"[0-9]")
_INNER_MARK = re.compile(r"[A-Za-z][0-9._-]*[!@#$]+(?:[\w%^&+~]|(?<!!)$)|[0-9][!@#$]+[A-Za-z]")
_OPERATOR = re.compile(r"[%^&*+?~]")
_CAPITALISED = re.compile(r"[A-Z][a-z]{2}")
_PATTERN = re.compile(r"a-z|A-Z|0-9|://|%[A-Za-z]\W{0,2}%[A-Za-z]|[Hh]:[Mm]|\d:\d\d|^\#\w+$")
_SIGN_NOTATION = re.compile(
    r"""^-[A-Za-z](?=[A-Z][a-z])  # an option with its value attached
    | ^\#[0-9a-fA-F]{3,8}$  # a colour
    | \.(?:md|html)\#[\w-]* | (?<=[a-z])\#[a-z]+(?:-[a-z]+)+$  # an anchor
    | @[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}\.?$  # a domain
    | @(?:v\d|[\^~]?\d+\.\d)[\d.]*$ | @(?:latest|main|master)$  # a release
    | (?<![A-Za-z0-9])%[-+\#]?[0-9.]*[A-Za-z](?![a-z]{2}) | %2[0F] | %3[AD]  # a format, or an escape
    """,
    re.VERBOSE,
)
_NUMBER_NOTATION = re.compile(
    r"""^[hHx]26[45] | (?<=[a-z])_\d$ | (?<![A-Za-z0-9])(?:
        0[xX][0-9a-fA-F_]{1,16}[uUlL]* | 0[bo][0-7_]+ | \d[\d_.]*(?:[eE][-+]?\d\d?|[uif](?:8|16|32|64))  # a number
        | (?:19|20)\d\d(-?)[01]\d\1[0-3]\d(?:T\d*Z?)? | [yY]{2,4}[MmdDHhsST]+  # a date, or a pattern for one
        | [vV]?\d+(?:\.[\dx]+)+(?:[-.]?(?:rc|a|b|alpha|beta|dev|post)\.?\d*)?  # a version
        | [vV]\d+(?:(?:alpha|beta)\d*)?
        | \d{1,4}(?:[a-zBKM]|px|r?em|pt|v[hw]|[mnu]s|[kKMGT]i?[bB]?|[kmg]b|bit|st|nd|rd|th|min|deg|xl)  # a size
        | \d+x\d+[bB]? | [A-Za-z]\d | utf8mb[34] | [a-z]\d\d?[ns] | x86 | x509 | ed25519 | secp\d+[kr]1 | e[45]m[23]\w*
    )(?![A-Za-z0-9])""",
    re.VERBOSE,
)


def words_in(text: str) -> list[str]:
    return " ".join(_LONG_WORD.findall(text)).lower().split()


def is_credential_like(term: str, is_local_word: Callable[[str], bool] = lambda word: False) -> bool:
    """Return whether a term has the shape of a credential. `is_local_word` knows the words of the term's own file."""
    term = term[:_JUDGED_LENGTH]
    if _is_plain_name(term):
        return False
    is_in_path = term.startswith("/")
    term = _SIGN_NOTATION.sub("-", term.removeprefix("/")).strip("-._")
    if len(term) < MIN_TERM_LENGTH:
        return False
    if _INNER_MARK.search(term):
        return True
    if term.endswith("!") and _DIGIT.search(term) and _WORD.search(term):
        return True
    term = _NUMBER_NOTATION.sub("-", term).strip("-._")
    if len(term) < MIN_TERM_LENGTH:
        return False
    if (_HEX_KEY.search(term) and not term.isdigit()) or any(map(_is_random, _RUN.findall(term))):
        return True
    words = words_in(term)
    foreign = [word for word in words if not is_ordinary_word(word) and not is_local_word(word)]
    is_personal = any(len(word) >= _MIN_FOREIGN_WORD_LENGTH for word in foreign)
    is_personal = is_personal or (len(words) == 1 and words[0] in PASSWORD_WORDS)
    return (
        _has_odd_number(term, words, is_personal)
        or _has_odd_sign(term, words, is_personal)
        or (not is_in_path and _is_passphrase(term, words, foreign))
    )


def is_scrambled(value: str) -> bool:
    """Return whether a value mixes both cases with signs of any kind and has hardly a word, as a generated one does."""
    value = value[:_JUDGED_LENGTH]
    if len(value) < _MIN_RANDOM_LENGTH or value.islower() or value.isupper() or _PATTERN.search(value):
        return False
    pieces = _WORD.findall(value)
    letters_in_words = sum(len(word) for word in words_in(value) if is_ordinary_word(word))
    is_choppy = sum(map(len, pieces)) < _MIN_WORD_LENGTH * len(pieces)
    return len(pieces) >= _MIN_CLASS_CHANGES and is_choppy and letters_in_words < len(value) / 3


def _is_plain_name(term: str) -> bool:
    """Return whether a term is only words of code, with at most one short word of another kind among them."""
    if not _NAME.fullmatch(term):
        return False
    words = words_in(term)
    others = unlisted(words)
    if len(words) == 1:
        return not others
    return len(others) < _MIN_FOREIGN_WORDS and all(len(word) < _MIN_RANDOM_LENGTH for word in others)


def _is_random(run: str) -> bool:
    """Return whether a run of letters and digits is no sequence of words. Leetspeak counts as random."""
    if len(run) < MIN_TERM_LENGTH:
        return False
    if len(_CLASS_CHANGE.findall(run)) >= _MIN_CLASS_CHANGES or re.search("[A-Za-z][0-9]+[A-Za-z]", run):
        letters_in_words = sum(len(word) for word in words_in(run) if is_code_word(word))
        is_leet = any(not is_code_word(rest) for rest in _LEET.findall(run))
        return is_leet or letters_in_words < len(run) / 2
    if len(run) < _MIN_RANDOM_LENGTH or not run.isalpha() or len(set(run)) <= _MIN_WORD_LENGTH:
        return False
    return unusual_share(run.lower()) >= _MIN_UNUSUAL_SHARE and not any(map(is_code_word, words_in(run)))


def _has_odd_number(term: str, words: list[str], is_personal: bool) -> bool:
    """Return whether a term has a number that is no size, no part of a technical name and no small count."""
    numbers = _NUMBER.findall(term)
    if not _WORD.search(term):
        return False
    if any(_FAVOURITE_NUMBER.fullmatch(digits) for _, digits in numbers):
        return True
    numbers = [(word, digits) for word, digits in numbers if not is_technical(word.lower())]
    if is_personal:
        return bool(numbers)
    if not words:
        return term.isalnum() and any(len(digits) > _MAX_CODE_DIGITS for _, digits in numbers)
    # A number that stands apart is mostly a count or a size, as in `text-gray-500`.
    all_count = _STYLED_START.match(term) is not None and not any(map(is_technical, words))
    counted = [digits for word, digits in numbers if (word or all_count) and not _SIZE_OR_DATE.fullmatch(digits)]
    return len(counted) > 1 or any(digits not in _SMALL_COUNTS for digits in counted)


def _has_odd_sign(term: str, words: list[str], is_personal: bool) -> bool:
    """Return whether a term has a sign that is no sigil, no operator between names and no end of a sentence."""
    body = term.lstrip("!@#$%^&*+?~")
    has_digit = any(map(str.isdigit, body))
    if not any(map(str.isalpha, body)):
        return False
    is_capitalised = _CAPITALISED.match(body) is not None
    if body.endswith("!"):
        return (is_capitalised and (is_personal or len(words) > 1)) or body[:-1] in PASSWORD_WORDS
    if _OPERATOR.search(body):
        is_between_words = _OPERATOR.search(body.rstrip("*?+.")) is not None
        return (is_personal or is_capitalised) and (has_digit or is_between_words)
    return False


def _is_passphrase(term: str, words: list[str], foreign: list[str]) -> bool:
    if len(term) < _MIN_PHRASE_LENGTH:
        return False
    if any(len(word) >= _MIN_JOINED_PHRASE_LENGTH and not word.endswith(("ing", "ed")) for word in foreign):
        return True
    if len(words) == _MIN_FOREIGN_WORDS and ("_" in term or min(map(len, words)) <= _MIN_FOREIGN_WORD_LENGTH):
        return False
    return len(foreign) >= max(_MIN_FOREIGN_WORDS, len(words) / 3)
