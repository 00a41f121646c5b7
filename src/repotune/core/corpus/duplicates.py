"""Dropping copies, and grouping the files that are similar enough to give each other away."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from rensa import RMinHash, RMinHashLSH

from repotune.core.corpus.boilerplate import mark_boilerplate, without_boilerplate
from repotune.core.corpus.document import Document, Skip
from repotune.core.corpus.languages import Languages

# Similarity is the share of four-word runs that two files have in common, comments and boilerplate aside.
_COPY_SIMILARITY = 0.85
_GROUP_SIMILARITY = 0.5

_PERMUTATIONS = 128
_BANDS = 32
_SHINGLE_WORDS = 4
_MAX_COMPARISONS_PER_FILE = 64  # keeps a folder of thousands of look-alikes linear
_MAX_INDEXED_COPIES_PER_ORIGINAL = 8
_MIN_OWN_WORDS = 8  # in prose; with fewer, what a file shares with other files is the file itself
_HEADER = re.compile(
    r"""(?:\s|\#.*|//.*|<\?(?:php|xml.*))*+
    (?s: /\*.*?\*/ | [ru]?\"\"\".*?\"\"\" | [ru]?'''.*?''' | <!--.*?--> | =begin.*?\n=end | \(\*.*?\*\) | \{-.*?-\}
       | --\[\[.*?\]\] )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Copy:
    path: str
    original: str
    exact: bool

    @property
    def skip(self) -> Skip:
        kind = "duplicate" if self.exact else "near-duplicate"
        return Skip(self.path, f"{kind} of {self.original}")


class _DisjointSets:
    """Sets of the numbers below `size`. The root of a set is its lowest member."""

    def __init__(self, size: int) -> None:
        self._parents = list(range(size))

    def root(self, member: int) -> int:
        while self._parents[member] != member:
            self._parents[member] = self._parents[self._parents[member]]
            member = self._parents[member]
        return member

    def join(self, one: int, other: int) -> None:
        lower, higher = sorted((self.root(one), self.root(other)))
        self._parents[higher] = lower


def drop_copies(documents: list[Document], languages: Languages) -> tuple[list[Document], list[Skip]]:
    kept, copies = find_copies(documents, languages)
    return kept, [copy.skip for copy in copies]


def find_copies(documents: list[Document], languages: Languages) -> tuple[list[Document], list[Copy]]:
    """Return the documents to keep, each with its `group`, and the copies. Of each set of copies, the first stays.

    A dropped copy still ties together the files that are like it, so the groups do not depend on which copy stays.
    """
    index = RMinHashLSH(_GROUP_SIMILARITY, _PERMUTATIONS, _BANDS)
    sketches: dict[int, RMinHash] = {}
    groups = _DisjointSets(len(documents))
    original_of: dict[int, int] = {}
    first_with_text: dict[str, int] = {}
    num_copies: Counter[int] = Counter()
    copies = []
    for number, document in enumerate(mark_boilerplate(documents)):
        first = first_with_text.setdefault(document.text, number)
        if first != number:
            original_of[number] = original_of.get(first, first)
            copies.append(Copy(document.path, documents[original_of[number]].path, exact=True))
            continue

        sketch = _sketch(document, languages)
        original = None
        for other in sorted(index.query(sketch))[-_MAX_COMPARISONS_PER_FILE:]:
            similarity = sketch.jaccard(sketches[other])
            if similarity >= _GROUP_SIMILARITY:
                groups.join(other, number)
            if original is None and similarity >= _COPY_SIMILARITY and other not in original_of:
                original = other

        if original is not None:
            original_of[number] = original
            copies.append(Copy(document.path, documents[original].path, exact=False))
            num_copies[original] += 1
        if original is None or num_copies[original] <= _MAX_INDEXED_COPIES_PER_ORIGINAL:
            index.insert(number, sketch)
            sketches[number] = sketch

    kept = [
        replace(document, group=documents[groups.root(number)].path)
        for number, document in enumerate(documents)
        if number not in original_of
    ]
    return kept, copies


def _sketch(document: Document, languages: Languages) -> RMinHash:
    words = _distinctive_words(document, languages[document.language].comments)
    shifted = [words[offset:] for offset in range(_SHINGLE_WORDS)]
    shingles = list(map(" ".join, zip(*shifted, strict=False)))
    sketch = RMinHash(_PERMUTATIONS, 0)
    sketch.update(shingles or [" ".join(words)])
    return sketch


def _distinctive_words(document: Document, comment_starts: tuple[str, ...]) -> list[str]:
    own_words = without_boilerplate(document).split()
    if not document.code and len(own_words) < _MIN_OWN_WORDS:
        return document.text.split()
    # A comment or docstring at the top is left out even if no other file has it: a copy may have another.
    header = _HEADER.match(document.text) if document.code else None
    header_end = header.end() if header else 0
    below_header = [(max(start, header_end), end) for start, end in document.boilerplate if end > header_end]
    body = without_boilerplate(replace(document, boilerplate=((0, header_end), *below_header)))
    code = " ".join(line for line in body.split("\n") if not line.lstrip().startswith(comment_starts))
    return code.split() or own_words or document.text.split()
