"""Today's files as the corpus of a run's next generation, and what in them is new."""

from dataclasses import replace
from itertools import accumulate

from repotune.core.corpus.diffs import earlier_paths, hunks_between, lines_of
from repotune.core.corpus.document import Corpus, Document, Span
from repotune.core.corpus.languages import Languages
from repotune.core.runs.learned import without_learned

_LINES_AROUND = 2


def split_as_before(today: Corpus, before: Corpus, languages: Languages) -> Corpus:
    """A file keeps its side, even if moved, unless it has become a copy of a learned one. A new file has today's."""
    by_path = {document.path: document for document in before.documents}
    texts = ({document.path: document.text for document in corpus.documents} for corpus in (before, today))
    old = {path: by_path[earlier] for path, earlier in earlier_paths(*texts).items()}

    def kept(document: Document) -> Document:
        if (earlier := old.get(document.path)) is None:
            return document
        cuts = earlier.cuts and (_moved(earlier.cuts[0], earlier, document), _moved(earlier.cuts[1], earlier, document))
        return replace(document, split=earlier.split, cuts=cuts)

    placed = replace(today, documents=tuple(map(kept, today.documents)))
    checked = without_learned(placed, before, languages).documents
    pairs = zip(placed.documents, checked, strict=True)
    return replace(today, documents=tuple(own if own.cuts and own.path in old else other for own, other in pairs))


def changed_parts(today: Corpus, before: Corpus) -> list[Document]:
    """The training files that have new lines. All their other lines are marked as boilerplate, and so get no holes."""
    learned = {document.path: document.text for document in before.part("train")}
    moved, found = set(learned.values()), []
    for document in today.part("train"):
        if document.text not in moved and (new := _new_spans(learned.get(document.path, ""), document.text)):
            bounds = [0, *(offset for span in new for offset in span), len(document.text)]
            same = [(low, high) for low, high in zip(bounds[::2], bounds[1::2], strict=True) if low < high]
            found.append(replace(document, boilerplate=tuple(same)) if same else document)
    return found


def _new_spans(old: str, new: str) -> list[Span]:
    lines, spans, shift = lines_of(new), [], 0
    starts = [0, *accumulate(map(len, lines))]
    for hunk in hunks_between(lines_of(old), lines):
        first, stop = hunk.start + shift, hunk.start + shift + len(hunk.new)
        shift += len(hunk.new) - (hunk.end - hunk.start)
        if "".join(hunk.new).strip():
            spans.append((starts[max(0, first - _LINES_AROUND)], starts[min(len(lines), stop + _LINES_AROUND)]))
    return spans


def _moved(cut: int, old: Document, new: Document) -> int:
    """Where a line start lies after the edits. Lines that were changed across it stay on its earlier side."""
    line, lines = old.text.count("\n", 0, cut), lines_of(new.text)
    before = [hunk for hunk in hunks_between(lines_of(old.text), lines) if hunk.start < line]
    line = max([line, *(hunk.end for hunk in before)]) + sum(len(hunk.new) - hunk.end + hunk.start for hunk in before)
    return min(len(new.text), sum(map(len, lines[:line])))
