"""Whether a literal could be a secret, or is a placeholder, a path, a rule or a label."""

import re

from repotune.core.corpus.secrets.masking import MASK
from repotune.core.corpus.secrets.names import Suspicion, word_set, words_of

# These are lengths in characters.
LONGEST_VALUE = 4096
_MIN_VALUE_LENGTH = 4
_MIN_SECRET_LENGTH = 6
_MIN_PASSWORD_LENGTH = 7
_MIN_STRONG_PASSWORD_LENGTH = 8
_MIN_PASSWORD_WORD_LENGTH = 5
_MIN_SECRET_WORD_LENGTH = 8
_MIN_SECRET_PHRASE_LENGTH = 12
_MIN_LENGTH_BESIDE_TEMPLATE = 16
_MIN_KEY_PART_LENGTH = 10
_MIN_WORD_LENGTH = 4

# An alternation is a digit beside a letter. A case change is a capital after a small letter.
_MIN_ALTERNATIONS = 3
_MIN_DENSE_CHANGES = 4
_CHARACTERS_PER_ALTERNATION = 8
_CHARACTERS_PER_CASE_CHANGE = 6
_CHARACTERS_PER_VOWEL = 5
_MIN_DISTINCT_CHARACTERS = 3
_MIN_DISTINCT_RANDOM_CHARACTERS = 8

_ALTERNATION = re.compile(r"[A-Za-z]\d|\d[A-Za-z]")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_KEY = re.compile(r"[\w+/.:~-]{16,}=*", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]+=*")
_SYMBOL = re.compile(r"[!@#$%^&*?+~]")
_CODE = re.compile(r"[(\[{<\\|]|^[a-z_.-]+=[^=]")
_TEMPLATE = re.compile(
    r"""[$\#%]\{[^{}]*\}? | \{\{[^{}]*(?:\}\})? | \{[\w.\[\]()'"!:]*\} | [$\\]\([\w ./"$-]*\)? | <[\w /.-]+> | <[%?].*
    | %\(\w+\)s | %[A-Z_]+% | (?<![A-Za-z0-9])%[sdvqr]\b
    | (?<![A-Za-z0-9$])\$(?:[A-Z_]{2}[A-Z_0-9]*|[a-z_][A-Za-z_]*)\b
    | ^\$\d$ | ^@+[\w.]+@+$ | ^__\w+__$ | ^\[[A-Za-z _]+\]$""",
    re.VERBOSE,
)
_OTHER_DATA = re.compile(
    r"""^(?:~|\.{1,2})?/[\w.@:{}*-]*(?:/[\w.@:{}*-]*)*(?:\?.*)?$ | ^[A-Za-z]:\\  # a path
    | ^[a-z_.-]+(?:/[a-z0-9_.-]+)+$  # a relative one
    | ^[a-z_]+=[a-z_]+$  # an option
    | ^[a-z][a-z0-9+.:-]*:// | ^(?:arn|urn|vault|env|file|classpath|secret|ssm|op): | ^ENC[(\[]  # a reference
    | ^[\w./-]+\.(?:json|ya?ml|toml|txt|pem|key|crt|env|ini|cfg|conf|xml|html?|php|jsx?|tsx?|py|go|rs|md|png|svg
        |com|org|net|io|local|internal)$
    | ^[\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}$  # an address
    | ^[a-z_]+(?::[\w,.]+)?(?:[|,][a-z_]+(?:[:=][\w.]+(?:,\d+)*+)?)++$ | ^(?:min|max|same|size):\w+$  # validation rules
    | ^\^.*\$$ | \(\?[:=!<iP] | \[\^?(?:a-z|A-Z|0-9) | \[\^\\ | \\[dwsS][+*{] | \.[*+]\)  # a regular expression
    | ^[\#.][a-z_-]+$ | ^[a-z]*\[[a-z-]+= | ^--?[a-z][a-z-]*=?$ | ^:[a-z_]+$ | ^@[a-z]+/  # a selector or a flag
    | ^[\^~<>=v]*\d+(?:\.[\dx]+)+(?:-[\w.]+)?$ | ^\d{4}-\d\d-\d\d | ^\d+(?:px|em|ms|[smhd])$ | ^\#[0-9a-fA-F]{6}$
    | ^0x[0-9a-fA-F]{1,8}[uUlL]*$  # a constant
    | ^(?i:(?:hmac-?|pbkdf2withhmac)?(?:sha|md|aes|rsa|hs|rs|es|ed|utf|iso|base|oauth
        |pbkdf|argon|pkcs|ipv|tlsv?|x|u?int|float|bytes|n?varchar|char|string|latin|cp)
        [-_(]?\d{1,5}(?:[-_/)][\w/-]*|[a-z]{0,3}))$  # an algorithm or a type
    """,
    re.VERBOSE,
)
_ELIDED = re.compile(rf"\.\.\.|…|\*\*\*|•|(?i:xxxx|\bxxx\b|{MASK})")
_WORDS = re.compile(r"(?:[^\W\d]|[ .,:'’()/-])+[!?]?")
_NAME = re.compile(r"[a-z0-9]+(?:[_.:/ -]+[a-z0-9]+)+|[A-Z0-9]+(?:[_-]+[A-Z0-9]+)+")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*_[A-Z]+\d?|[a-z_]+(?:\.[A-Za-z_]+)+|[a-z_]+\d*(?:\.[a-z_]+)+")
_CREDENTIAL_WORD = re.compile(r"passw|passphrase|secret|token|api.?key|credential", re.IGNORECASE)
_BOAST = re.compile(r"(?:super|top|very)[-_]?secret|^[a-z]+!$", re.IGNORECASE)
_RUN_TOGETHER = re.compile(r"change.?(?:me|it|this)|example|dummy|placeholder|^your|^(?:my|test)(?:pass|pw|key)")
_PASSWORD_PATTERN = re.compile(r"\d\d|[A-Z].*\d\W?$|\d[!?*#]$|^[A-Z][a-z]{2,}\d[a-z]{3}")
_LABEL_OR_HANDLER = re.compile(r"[:,()]|\.$|^[A-Z].* |^(?:on|handle|get|set)[A-Z]")
_CODE_OR_QUANTITY = re.compile(r"[=(\[{<|;]|^\d+\S* [a-z]")
_FIELD_OR_PROMPT = re.compile(r"(?i:(?:new|old|my|your|test)?(?:password|token|secret|key)\d)|\W*[^\W\d]+[:：*？]")
_PLACEHOLDERS = word_set(
    "your my example sample test testing fake dummy mock stub invalid wrong here insert replace placeholder todo some"
)
_ORDINARY = _PLACEHOLDERS | word_set(
    """key keys pass pwd pw auth user username login name email value field input text hidden string str bytes int
    integer number bool boolean object any char varchar none null nil undefined true false yes no on off not empty unset
    default required optional nullable sometimes confirmed enabled disabled unused needed unknown auto always never
    ignore ignored include omit same origin basic bearer plain prompt ask bcrypt scrypt hashed masked filtered encrypted
    foo bar baz foobar abc bad new old current other weak strong short long error failed ok lock write read inherit
    minlength maxlength mismatch confirm authorization
    the a an is are be to of for or must should if with this that you enter please
    contrasena clave senha kennwort wachtwoord passe parola salasana heslo sandi"""
)


def is_secret(value: str, suspicion: Suspicion) -> bool:
    """Return whether a value is a secret. The less its name promises, the more the value must look like one."""
    if suspicion == Suspicion.NONE or not _MIN_VALUE_LENGTH <= len(value) <= LONGEST_VALUE:
        return False
    if "\n" in value or _is_something_else(value):
        return False
    if is_random_key(value):
        return True
    if _WORDS.fullmatch(value):
        return _is_passphrase(value, suspicion)
    if _is_phrase(value, suspicion):
        return False
    if suspicion == Suspicion.PASSWORD:
        return any(map(str.isalnum, value))
    if suspicion == Suspicion.SECRET:
        return len(value) >= _MIN_SECRET_LENGTH and any(map(str.isalnum, value))
    if suspicion == Suspicion.LIKELY:
        return looks_like_password(value)
    has_every_class = all(re.search(characters, value) for characters in ("[a-z]", "[A-Z]", r"\d", _SYMBOL))
    return has_every_class and len(value) >= _MIN_STRONG_PASSWORD_LENGTH and looks_like_password(value)


def looks_like_password(value: str) -> bool:
    """Return whether a value mixes letters with digits or symbols, as no word or name does."""
    if len(value) < _MIN_PASSWORD_LENGTH or " " in value or not any(map(str.isalpha, value)):
        return False
    if _NAME.fullmatch(value.strip("-_")) or (_CODE.search(value) and not is_random(value)):
        return is_random_key(value)
    if _SYMBOL.search(value.strip("*?!=@#~$")):
        return bool(re.search(r"[A-Z\d]", value))
    if _CREDENTIAL_WORD.search(value):  # `password2` is a form's field
        return bool(re.search(r"\d\d\W?$", value))
    return bool(_PASSWORD_PATTERN.search(value)) or is_random(value)


def is_random(value: str) -> bool:
    num_alternations = len(_ALTERNATION.findall(value))
    return num_alternations >= _MIN_ALTERNATIONS and len(set(value)) >= _MIN_DISTINCT_RANDOM_CHARACTERS


def is_random_key(value: str) -> bool:
    """Return whether a value is long and random, and not made of words as `Qwen2ForCausalLM_v2_fp16` is."""
    if not _KEY.fullmatch(value) or len(set(value)) < _MIN_DISTINCT_RANDOM_CHARACTERS:
        return False
    longest_part = max(re.split(r"[_./:-]", value), key=len)
    if len(longest_part) < _MIN_KEY_PART_LENGTH:
        return False
    num_alternations = len(_ALTERNATION.findall(value))
    if value.isalnum() and num_alternations >= max(_MIN_DENSE_CHANGES, len(value) / _CHARACTERS_PER_ALTERNATION):
        return True
    if _is_mostly_words(value):
        return False
    if num_alternations >= _MIN_ALTERNATIONS:
        return True
    num_case_changes = len(_CASE_CHANGE.findall(value))
    return num_case_changes >= max(_MIN_DENSE_CHANGES, len(value) / _CHARACTERS_PER_CASE_CHANGE)


def _is_mostly_words(value: str) -> bool:
    pieces = _PIECE.findall(value)
    characters_in_words = sum(len(piece) for piece in pieces if _is_word(piece))
    return characters_in_words > sum(map(len, pieces)) / 2


def _is_word(piece: str) -> bool:
    if len(piece) < _MIN_WORD_LENGTH or re.fullmatch("[a-f]+|[A-F]+", piece):
        return False
    num_vowels = len(re.findall("[aeiouy]", piece.lower()))
    return num_vowels >= len(piece) / _CHARACTERS_PER_VOWEL


def _is_something_else(value: str) -> bool:
    if len(set(value)) < _MIN_DISTINCT_CHARACTERS or _ELIDED.search(value) or value != value.strip():
        return True
    # A long random key holds `%s` or `$abc` now and then, and one in base64 may start with a slash.
    fixed = _TEMPLATE.sub("", value)
    if fixed != value:
        return len(fixed) < _MIN_LENGTH_BESIDE_TEMPLATE or " " in fixed or not is_random(fixed)
    if _OTHER_DATA.search(value):
        is_base64 = _BASE64.fullmatch(value) and _CASE_CHANGE.search(value)
        if not is_base64:
            return True
        return not is_random(value) and not is_random_key(value)
    return bool(_VARIABLE.fullmatch(value)) and not is_random(value)


def _is_passphrase(value: str, suspicion: Suspicion) -> bool:
    """Return whether a value of only words is a secret, which takes a name that leaves no doubt."""
    if suspicion < Suspicion.SECRET or not value.isascii():
        return False
    if _has_ordinary_words(value, suspicion) or _RUN_TOGETHER.search(value.lower()):
        return False
    if _CREDENTIAL_WORD.search(value) and not _BOAST.search(value):
        return False
    if _LABEL_OR_HANDLER.search(value):
        return False
    if suspicion == Suspicion.PASSWORD:
        return len(value) >= _MIN_PASSWORD_WORD_LENGTH
    if not value.isalpha():
        return len(value) >= _MIN_SECRET_PHRASE_LENGTH
    is_label = value.istitle()
    return not is_label and len(value) >= _MIN_SECRET_WORD_LENGTH


def _has_ordinary_words(value: str, suspicion: Suspicion) -> bool:
    words = words_of(value)
    ordinary = [word for word in words if word in _ORDINARY]
    is_joined_password = suspicion == Suspicion.PASSWORD and " " not in value
    if is_joined_password and len(ordinary) < len(words) / 2:  # `MyDogRex`, `open-the-gate`
        return any(word in _PLACEHOLDERS and word != "my" for word in words)
    return bool(ordinary)


def _is_phrase(value: str, suspicion: Suspicion) -> bool:
    """Return whether a value is a sentence or a made-up name with a number: `At least 8 letters`, `test-token-1`."""
    words = re.split(r"[\W_]+", value.lower())
    is_ordinary = not _ORDINARY.isdisjoint(words) or bool(_CREDENTIAL_WORD.search(value))
    if " " in value:
        return is_ordinary or not value.isascii() or bool(_CODE_OR_QUANTITY.search(value))
    if not _NAME.fullmatch(value):
        return bool(_FIELD_OR_PROMPT.fullmatch(value))
    if suspicion == Suspicion.PASSWORD:
        return not _PLACEHOLDERS.isdisjoint(words) or bool(re.search(r"password\d$", value))
    return is_ordinary
