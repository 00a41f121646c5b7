"""Dropping copies, and grouping the files that are alike enough to give each other away."""

from dataclasses import replace

from rensa import RMinHash, RMinHashLSH

from repotune.core.corpus.document import Document, Skip
from repotune.core.corpus.languages import Languages

COPY = 0.85
ALIKE = 0.5
"""Shares of four-word runs that two files have in common, comments aside."""

_PERMUTATIONS, _BANDS = 128, 32
_SHINGLE_WORDS = 4
_MAX_COMPARISONS = 64  # a file; keeps a folder of thousands of look-alikes linear


def drop_copies(documents: list[Document], languages: Languages) -> tuple[list[Document], list[Skip]]:
    """Of each set of copies, the first in `documents` stays. Every kept document gets its `group`."""
    index = RMinHashLSH(ALIKE, _PERMUTATIONS, _BANDS)
    kept: list[Document] = []
    sketches: list[RMinHash] = []
    parents: list[int] = []
    by_digest: dict[str, str] = {}
    skipped = []

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for document in documents:
        if (original := by_digest.setdefault(document.sha256, document.path)) != document.path:
            skipped.append(Skip(document.path, f"duplicate of {original}"))
            continue
        sketch = _sketch(document, languages[document.language].comments)
        candidates = sorted(index.query(sketch))[-_MAX_COMPARISONS:]
        likeness = {other: sketch.jaccard(sketches[other]) for other in candidates}
        if copies := [other for other in candidates if likeness[other] >= COPY]:
            by_digest[document.sha256] = kept[copies[0]].path
            skipped.append(Skip(document.path, f"near-duplicate of {kept[copies[0]].path}"))
            continue
        number = len(kept)
        index.insert(number, sketch)
        kept.append(document)
        sketches.append(sketch)
        parents.append(number)
        for other in candidates:
            if likeness[other] >= ALIKE:
                first, second = sorted((root(other), root(number)))
                parents[second] = first
    return [replace(document, group=kept[root(number)].path) for number, document in enumerate(kept)], skipped


def _sketch(document: Document, comments: tuple[str, ...]) -> RMinHash:
    code = " ".join(line for line in document.text.split("\n") if not line.lstrip().startswith(comments))
    words = code.split() or document.text.split()
    shingles = list(map(" ".join, zip(*(words[skip:] for skip in range(_SHINGLE_WORDS)), strict=False)))
    sketch = RMinHash(_PERMUTATIONS, 0)
    sketch.update(shingles or [" ".join(words)])
    return sketch
