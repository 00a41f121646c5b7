"""The words that programs are made of. A password is mostly made of others.

benchmarks/code_words.py writes `code_words.txt` from libraries. The words here are those that libraries seldom use.
"""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from repotune.core.corpus.secrets.names import word_set

_APPLICATION_WORDS = word_set(
    """account accounts amber amount annual article avatar badge balance bank banner basket billing blog booking brand
    btn business campaign cancelled card cart catalog category central checkout city company contact cornflower
    coupon currency customer customers daily dashboard delivery department discount draft dropdown east employee
    fee flex footer gateway goldenrod gross hover indigo inventory invoice invoices justify ledger loan loyalty
    member menu merchant micro midnight modal monthly nav navbar north notification orders overdue paid payment
    payments payout phone pickup postal price pricing product products purchase quantity quarterly receipt
    refund refunded revenue review salary sale sales sans semibold serif shipment shipped shipping shop sidebar
    sku slate south stock street subscription supplier tax teal team tenant ticket tier toast tooltip tracking
    vat vendor violet wallet warehouse weekly west yearly"""
)
_TECHNICAL_WORDS = word_set(
    """aarch aes alpine amd argon arm base bert bfloat bge bigint blake bookworm boto bzip causal chacha claude coder
    codestral conv crc cuda curve debian deepseek distil ecdsa flash float gemini gemma gpt grok haiku hmac html
    http inet instruct int ipv iso java jdk jinja kimi latin llama llava log mat mini mistral mixtral mozilla
    mysql nano nginx node oauth oauthlib openjdk opus pbkdf pcm phi php pkcs poly postgresql psycopg python qwen
    resnet rfc rgb rgba roberta rsa secp sep sha slim smol socks sonnet sqlite ssl starcoder tls turbo ubuntu
    uint urllib utf uuid varchar vec vgg vit whisper win xlm yolo"""
)
"""These words come with numbers, as in `sha256` and `llama3`."""
PASSWORD_WORDS = word_set(
    """admin administrator changeme guest letmein login love master pass passwd password passwort pwd qwerty root
    secret spring star sun super welcome"""
)
"""Programs use these words too, but beside a number or a sign they make a password."""

_MIN_PART_LETTERS = 3
_ENDINGS = ("", "s", "es", "d", "ed", "ing", "er", "ly")
_ABSTRACT_ENDING = re.compile(
    r"(?:[ts]ions?|ity|ities|(?:al|ous|[ae]nt|ive|te)ly|ments?|ness|ive|[ai]ble|(?:ic|ion|i)al|(?:at|iz)(?:ing|e[sd])"
    r"|[ae]nce|istics?|ucture)$"
)


def is_technical(word: str) -> bool:
    return word in _TECHNICAL_WORDS


def is_code_word(word: str) -> bool:
    """Return whether a word in small letters is common in code, is a form of such a word, or is several in one."""
    forms = _code_word_forms()
    if word in forms:
        return True
    ends = [0]
    for end in range(_MIN_PART_LETTERS, len(word) + 1):
        if any(word[start:end] in forms for start in ends):
            ends.append(end)
    return ends[-1] == len(word)


def is_ordinary_word(word: str) -> bool:
    """Return whether a word is one of code, or ends as the abstract words of prose do."""
    return is_code_word(word) or _ABSTRACT_ENDING.search(word) is not None


def unlisted(words: Iterable[str]) -> set[str]:
    """Return the words that are not common in code just as they stand. This is the quick test."""
    return set(words) - _code_word_forms()


def unusual_share(word: str) -> float:
    """Return the share of a word's runs of three letters that no word of code has. It is high for random letters."""
    trigrams = _trigrams_of(word)
    return len(trigrams - _usual_trigrams()) / len(trigrams)


@cache
def _code_words() -> frozenset[str]:
    listed = files("repotune.core.corpus.secrets").joinpath("code_words.txt").read_text(encoding="ascii")
    return word_set(listed) | _APPLICATION_WORDS | _TECHNICAL_WORDS | PASSWORD_WORDS


@cache
def _code_word_forms() -> frozenset[str]:
    return frozenset(word + ending for word in _code_words() for ending in _ENDINGS)


@cache
def _usual_trigrams() -> set[str]:
    return {trigram for word in _code_words() for trigram in _trigrams_of(word)}


def _trigrams_of(word: str) -> set[str]:
    return {word[start : start + 3] for start in range(len(word) - 2)}
