"""Dropping copies, and grouping the files that are alike enough to give each other away."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from rensa import RMinHash, RMinHashLSH

from repotune.core.corpus.boilerplate import mark_boilerplate, without_boilerplate
from repotune.core.corpus.document import Document, Skip
from repotune.core.corpus.languages import Languages

COPY = 0.85
ALIKE = 0.5
"""Shares of four-word runs that two files have in common, comments and boilerplate aside."""

_PERMUTATIONS, _BANDS = 128, 32
_SHINGLE_WORDS = 4
_MAX_COMPARISONS = 64  # a file; keeps a folder of thousands of look-alikes linear
_COPIES_COMPARED = 8  # of one original
_FEWEST_OWN_WORDS = 8  # in prose; with fewer, what it shares with other files is the file itself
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
        return Skip(self.path, f"{'duplicate' if self.exact else 'near-duplicate'} of {self.original}")


def drop_copies(documents: list[Document], languages: Languages) -> tuple[list[Document], list[Skip]]:
    kept, copies = find_copies(documents, languages)
    return kept, [copy.skip for copy in copies]


def find_copies(documents: list[Document], languages: Languages) -> tuple[list[Document], list[Copy]]:
    """Of each set of copies, the first in `documents` stays. Every kept document gets its `group`.

    A dropped copy still ties together the files that are like it, so the groups do not depend on which copy stays.
    """
    index = RMinHashLSH(ALIKE, _PERMUTATIONS, _BANDS)
    sketches: dict[int, RMinHash] = {}
    parents = list(range(len(documents)))
    originals: dict[int, int] = {}
    first_with: dict[str, int] = {}
    copies_of = Counter[int]()
    copies = []

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for number, document in enumerate(mark_boilerplate(documents)):
        if (same := first_with.setdefault(document.text, number)) != number:
            originals[number] = originals.get(same, same)
            copies.append(Copy(document.path, documents[originals[number]].path, exact=True))
            continue
        sketch = _sketch(document, languages)
        candidates = sorted(index.query(sketch))[-_MAX_COMPARISONS:]
        likeness = {other: sketch.jaccard(sketches[other]) for other in candidates}
        for other in candidates:
            if likeness[other] >= ALIKE:
                first, second = sorted((root(other), root(number)))
                parents[second] = first
        original = next((other for other in candidates if likeness[other] >= COPY and other not in originals), None)
        if original is not None:
            originals[number] = original
            copies.append(Copy(document.path, documents[original].path, exact=False))
            copies_of[original] += 1
        if original is None or copies_of[original] <= _COPIES_COMPARED:
            index.insert(number, sketch)
            sketches[number] = sketch
    kept = (number for number in range(len(documents)) if number not in originals)
    return [replace(documents[number], group=documents[root(number)].path) for number in kept], copies


def _sketch(document: Document, languages: Languages) -> RMinHash:
    words = _telling_words(document, languages[document.language].comments)
    shingles = list(map(" ".join, zip(*(words[skip:] for skip in range(_SHINGLE_WORDS)), strict=False)))
    sketch = RMinHash(_PERMUTATIONS, 0)
    sketch.update(shingles or [" ".join(words)])
    return sketch


def _telling_words(document: Document, comments: tuple[str, ...]) -> list[str]:
    own = without_boilerplate(document).split()
    if not document.code and len(own) < _FEWEST_OWN_WORDS:
        return document.text.split()
    # A comment or docstring at the top is left out even if no other file has it: a copy may have another.
    header = _HEADER.match(document.text) if document.code else None
    start = header.end() if header else 0
    spans = ((0, start), *((max(low, start), high) for low, high in document.boilerplate if high > start))
    lines = without_boilerplate(replace(document, boilerplate=spans)).split("\n")
    code = " ".join(line for line in lines if not line.lstrip().startswith(comments))
    return code.split() or own or document.text.split()
