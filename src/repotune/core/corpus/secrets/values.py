"""Whether a literal could be a secret, or is a placeholder, a path, a rule or a label."""

import re

from repotune.core.corpus.secrets.masking import MASK
from repotune.core.corpus.secrets.names import Suspicion, word_set, words_of

LONGEST_VALUE = 4096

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
    """The less a name promises, the more the value must look like a secret."""
    if not suspicion or not 4 <= len(value) <= LONGEST_VALUE or "\n" in value or _is_something_else(value):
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
        return len(value) >= 6 and any(map(str.isalnum, value))
    if suspicion == Suspicion.LIKELY:
        return looks_like_password(value)
    has_every_class = all(re.search(characters, value) for characters in ("[a-z]", "[A-Z]", r"\d", _SYMBOL))
    return has_every_class and len(value) >= 8 and looks_like_password(value)


def looks_like_password(value: str) -> bool:
    """Letters mixed with digits or symbols, as no word or name has them."""
    if len(value) < 7 or " " in value or not any(map(str.isalpha, value)):
        return False
    if _NAME.fullmatch(value.strip("-_")) or (_CODE.search(value) and not is_random(value)):
        return is_random_key(value)
    if _SYMBOL.search(value.strip("*?!=@#~$")):
        return bool(re.search(r"[A-Z\d]", value))
    if _CREDENTIAL_WORD.search(value):  # `password2` is a form's field
        return bool(re.search(r"\d\d\W?$", value))
    return bool(re.search(r"\d\d|[A-Z].*\d\W?$|\d[!?*#]$|^[A-Z][a-z]{2,}\d[a-z]{3}", value)) or is_random(value)


def is_random(value: str) -> bool:
    return len(_ALTERNATION.findall(value)) >= 3 and len(set(value)) >= 8


def is_random_key(value: str) -> bool:
    """Long, and not made of words as `Qwen2ForCausalLM_v2_fp16` is."""
    if not _KEY.fullmatch(value) or len(set(value)) < 8:
        return False
    pieces = _PIECE.findall(value)
    letters_in_words = sum(len(piece) for piece in pieces if _is_word(piece))
    is_unbroken = value.isalnum() and len(_ALTERNATION.findall(value)) >= max(4, len(value) / 8)
    if letters_in_words > 0.5 * sum(map(len, pieces)) and not is_unbroken:
        return False
    longest = max(re.split(r"[_./:-]", value), key=len)
    changes = len(_ALTERNATION.findall(value)) >= 3 or len(_CASE_CHANGE.findall(value)) >= max(4, len(value) / 6)
    return changes and len(longest) >= 10


def _is_word(piece: str) -> bool:
    vowels = len(re.findall("[aeiouy]", piece.lower()))
    return len(piece) >= 4 and vowels >= len(piece) / 5 and not re.fullmatch("[a-f]+|[A-F]+", piece)


def _is_something_else(value: str) -> bool:
    if len(set(value)) <= 2 or _ELIDED.search(value) or value != value.strip():
        return True
    # A long random key holds `%s` or `$abc` now and then, and one in base64 may start with a slash.
    fixed = _TEMPLATE.sub("", value)
    if fixed != value:
        return len(fixed) < 16 or " " in fixed or not is_random(fixed)
    if _OTHER_DATA.search(value):
        is_base64 = _BASE64.fullmatch(value) and _CASE_CHANGE.search(value)
        return not (is_base64 and (is_random(value) or is_random_key(value)))
    return bool(_VARIABLE.fullmatch(value)) and not is_random(value)


def _is_passphrase(value: str, suspicion: Suspicion) -> bool:
    """Words alone are a secret only under a name that leaves no doubt."""
    words = words_of(value)
    if suspicion < Suspicion.SECRET or not value.isascii():
        return False
    ordinary = [word for word in words if word in _ORDINARY]
    if suspicion == Suspicion.PASSWORD and " " not in value:  # `MyDogRex`, `open-the-gate`
        ordinary = ordinary if 2 * len(ordinary) >= len(words) else list(_PLACEHOLDERS.intersection(words) - {"my"})
    if ordinary or _RUN_TOGETHER.search(value.lower()):
        return False
    if _CREDENTIAL_WORD.search(value) and not _BOAST.search(value):
        return False
    if re.search(r"[:,()]|\.$|^[A-Z].* |^(?:on|handle|get|set)[A-Z]", value):  # a label, or a handler
        return False
    if suspicion == Suspicion.PASSWORD:
        return len(value) >= 5
    is_label = value.isalpha() and value.istitle()
    return not is_label and len(value) >= (8 if value.isalpha() else 12)


def _is_phrase(value: str, suspicion: Suspicion) -> bool:
    """A sentence or a made-up name that has a number in it: `At least 8 characters`, `test-token-1`."""
    words = re.split(r"[\W_]+", value.lower())
    if " " in value:
        is_ordinary = not _ORDINARY.isdisjoint(words) or bool(_CREDENTIAL_WORD.search(value))
        return is_ordinary or not value.isascii() or bool(re.search(r"[=(\[{<|;]|^\d+\S* [a-z]", value))
    if not _NAME.fullmatch(value):
        return bool(
            re.fullmatch(r"(?i:(?:new|old|my|your|test)?(?:password|token|secret|key)\d)|\W*[^\W\d]+[:：*？]", value)
        )
    if suspicion == Suspicion.PASSWORD:
        return not _PLACEHOLDERS.isdisjoint(words) or bool(re.search(r"password\d$", value))
    return not _ORDINARY.isdisjoint(words) or bool(_CREDENTIAL_WORD.search(value))
