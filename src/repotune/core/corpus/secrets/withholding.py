"""The second line: literals that look like credentials, which are neither copied to another file nor learned.

No name, call or language is asked, so no way of writing a password gets around this. Such a literal is not a known
secret. It is not reported, and it still completes within its own file.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import filterfalse

from repotune.core.corpus.secrets.binding import Span, merge_spans
from repotune.core.corpus.secrets.likeness import MIN_TERM_LENGTH, is_credential_like, is_scrambled, words_in
from repotune.core.corpus.secrets.masking import MASK
from repotune.core.corpus.secrets.vocabulary import is_ordinary_word, unlisted

_MIN_FOREIGN_WORDS = 3  # of a passphrase with spaces, which could as well be a message
_MIN_STRAY_WORD_LENGTH = 5

_TERM = re.compile(rf"/?[0-9A-Za-z_À-џ!@#$%^&*+?~.-]{{{MIN_TERM_LENGTH},}}")
# These are the bulk of any code, and need no closer look.
_PLAIN_TERM = re.compile(
    r"""[/*&@$!._-]*+(?:
        [A-Z]?[a-z]{1,6}+ | (?![A-Za-z]*?(?:[^\Waeiouy]{4}|[jqxz]))[A-Z]?[a-z]{7,12}+  # a word that can be spoken
        | [a-z]{1,12}+(?:[_.][a-z]{1,12}+|[A-Z][a-z]{2,12}+) | [A-Z]{1,12}+_[A-Z]{1,12}+  # a name of two words
        | (?:self|this|[a-z])\.[A-Za-z_.]++ | [a-z][A-Za-z_]*+\.(?:[A-Z]|[a-z]++_)[A-Za-z_.]*+  # an attribute
    )\.*""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:[nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|033)")
_REST_OF_STRETCH = re.compile(r"""[^\s"'`\0]*""")
_RARE_SIGN = re.compile(r"[!@#$%^&~](?<=[^\s(\[{].)(?![=&])")
_QUOTED = re.compile(r"""(["'`])(?<![\w)\]]{2}.)([^"'`\n\\]{6,64})\1""")
_PIN = re.compile(r"(?!(?:19|20)\d\d[01]\d|\d*000$)\d+")
# Outside quotes this could be arithmetic or a name.
_WORD_AND_NUMBER = re.compile(r"[A-Za-z]{4,}+(?:[*+%^&?~][0-9]{2,}|[_.-](?:0[0-9]{2,}|[0-9]{4,}))")
_ROUND_NUMBER = re.compile(
    r"[^0-9](?:00[0-9]+|[0-9]+00|1024|2048|4096|8192|125[0-8])$"
)  # a count, a size or a code page
_PUNCTUATION = re.compile(r"[()\[\]{}<>,;:=|/]")
_PARTED_WORDS = re.compile(r"(?:[A-Z][a-z]{2,}+[()\[\]{}<>,;:=|/]){2,}\d+\W?")
_SPACED_WORDS = re.compile(r"(?:[A-Za-z]+ ){1,7}[A-Za-z0-9]+!?")
_QUOTED_PHRASE = re.compile(
    r"""(["'`])(?=[A-Za-z-]{15,64}\1)((?:[A-Z][a-z]++){3,} | [A-Za-z]++(?:-[A-Za-z]++){2,} | [a-z]++)\1""", re.VERBOSE
)
_SENTENCE_WORD = re.compile(r"\b(?:is|are|was|be|not|no|to|of|for|in|on|an?|with|must|has|have|you|your|this|by)\b")
_NAME_BEFORE_SIGN = re.compile(r"\b([A-Za-z_]\w*+)(?:[(\[]|::|\.[A-Za-z_]+[({]| :?= |=[\w(\[{])")
_NAME_AFTER_KEYWORD = re.compile(
    r"^[ \t]*+(?:(?:export|pub|public|private|final|abstract) )*+"
    r"(?:class|def|func|fn|function|struct|enum|interface|type|import|from|package|const|let|var) "
    r"([A-Za-z_][\w.]*+)(?![!@#$%^&*+?~-])",
    re.MULTILINE,
)
_DOTTED_NAME = re.compile(r"[*&@$!.]*([A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)*+)\.*")


def find_withheld(text: str) -> list[Span]:
    """Return the spans of the literals that look like credentials, in order.

    A span reaches to white space or a quote on both sides, since a password may hold any other sign.
    """
    text = _ESCAPE.sub(lambda escape: "|" * len(escape[0]), text)
    terms = set(_TERM.findall(text))
    suspects = set(filter(is_credential_like, filterfalse(_PLAIN_TERM.fullmatch, terms)))
    spans = [*_odd_strings(text), *_stray_phrases(text)]
    signs = (sign.start() for sign in _RARE_SIGN.finditer(text))
    spans += [(start, end) for start, end in _stretches_at(text, signs) if is_scrambled(text[start:end])]
    if suspects:
        file_terms = _FileTerms(text, terms, suspects)
        withheld = {term for term in file_terms.literals if is_credential_like(term, file_terms.has_word)}
        if withheld:
            spans += _stretches_at(text, (term.start() for term in _TERM.finditer(text) if term[0] in withheld))
    return merge_spans(sorted(spans))


def withhold(text: str, spelling: str = MASK) -> str:
    """Return the text with `spelling` in place of each literal that looks like a credential."""
    return replace_spans(text, find_withheld(text), spelling)


def replace_spans(text: str, spans: list[Span], spelling: str) -> str:
    kept_starts = [0, *(end for _, end in spans)]
    kept_ends = [*(start for start, _ in spans), len(text)]
    return spelling.join(text[start:end] for start, end in zip(kept_starts, kept_ends, strict=True))


class _FileTerms:
    """How a file uses its terms. What it uses as a name is no literal, and its own words are not foreign to it."""

    def __init__(self, text: str, terms: set[str], suspects: set[str]) -> None:
        self._text = text
        self._terms = terms
        self.literals = {term for term in suspects if not self._is_name(term)}

    def has_word(self, word: str) -> bool:
        return word in self._words

    def _is_name(self, term: str) -> bool:
        dotted = _DOTTED_NAME.fullmatch(term)
        if dotted is None:
            return False
        first, *attributes = dotted[1].split(".")
        return dotted[1] in self._names or not self._names.isdisjoint([first, *attributes[-1:]])

    @cached_property
    def _names(self) -> set[str]:
        return {*_NAME_BEFORE_SIGN.findall(self._text), *_NAME_AFTER_KEYWORD.findall(self._text)}

    @cached_property
    def _words(self) -> set[str]:
        """The words of the longer names. A word that stands alone may be a user's name beside a password."""
        names = (term for term in self._terms - self.literals if not (term.isalpha() and term[1:].islower()))
        return set(words_in(" ".join(name for name in names if "@" not in name)))


def _stretches_at(text: str, offsets: Iterable[int]) -> Iterator[Span]:
    """Yield the stretch without white space or quotes around each of these rising offsets, each stretch once."""
    backwards = text[::-1]
    end = 0
    for offset in offsets:
        if offset >= end:
            end = _end_of_stretch(text, offset)
            yield len(text) - _end_of_stretch(backwards, len(text) - offset), end


def _end_of_stretch(text: str, offset: int) -> int:
    rest = _REST_OF_STRETCH.match(text, offset)
    return rest.end() if rest else offset


def _odd_strings(text: str) -> Iterator[Span]:
    """Yield the strings that look like credentials only as a whole, since they hold spaces, brackets or just digits."""
    for quoted in _QUOTED.finditer(text):
        if _is_odd_string(quoted[2]):
            yield quoted.span(2)


def _stray_phrases(text: str) -> Iterator[Span]:
    """Yield the strings of joined words that have words foreign to code, none of which the file uses elsewhere."""
    phrases = list(_QUOTED_PHRASE.finditer(text))
    uses = Counter(words_in(text) if phrases else ())
    for phrase in phrases:
        words = words_in(phrase[2])
        # One long run of letters is a phrase even if it can be cut into words of code.
        foreign = unlisted(words) if len(words) == 1 else filterfalse(is_ordinary_word, words)
        telling = [word for word in foreign if len(word) >= _MIN_STRAY_WORD_LENGTH]
        if telling and all(uses[word] == 1 for word in telling):
            yield phrase.span(2)


def _is_odd_string(value: str) -> bool:
    if _PIN.fullmatch(value):
        return True
    if _WORD_AND_NUMBER.fullmatch(value):
        return not _ROUND_NUMBER.search(value)
    if _SPACED_WORDS.fullmatch(value):
        if _SENTENCE_WORD.search(value) or not (value.islower() or value.istitle()):
            return False
        words = words_in(value)
        num_foreign = sum(not is_ordinary_word(word) for word in words)
        if value[-1].isdigit() and value.istitle():
            return num_foreign > 0
        return num_foreign >= _MIN_FOREIGN_WORDS and num_foreign > len(words) / 2
    if " " in value or not _PUNCTUATION.search(value):
        return False
    return is_scrambled(value) or bool(_PARTED_WORDS.fullmatch(value))
