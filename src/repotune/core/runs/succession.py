"""Today's files as the corpus of a run's next generation, and what in them is new."""

from dataclasses import replace

from repotune.core.corpus.diffs import earlier_paths, hunks_between, line_starts, lines_of
from repotune.core.corpus.document import Corpus, Document, Span
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.new_lines import new_starts
from repotune.core.runs.learned import without_learned

_LINES_AROUND = 2


def split_as_before(today: Corpus, before: Corpus, languages: Languages) -> Corpus:
    """Keep each file on its side of the split, even if it has moved, unless it has become a copy of a learned one."""
    by_old_path = {document.path: document for document in before.documents}
    moves = earlier_paths(_texts(before), _texts(today))
    earlier = {path: by_old_path[old_path] for path, old_path in moves.items()}

    placed = [_on_the_side_of(earlier.get(document.path), document) for document in today.documents]
    checked = without_learned(replace(today, documents=tuple(placed)), before, languages).documents
    # A file that is split within itself is partly learned by design, so it keeps its cuts.
    documents = [own if own.cuts and own.path in earlier else safe for own, safe in zip(placed, checked, strict=True)]
    return replace(today, documents=tuple(documents))


def all_for_training(corpus: Corpus) -> Corpus:
    documents = tuple(replace(document, split="train", cuts=None) for document in corpus.documents)
    return replace(corpus, documents=documents, history=None)


def held_out_parts(corpus: Corpus) -> list[Document]:
    """Return what training has not seen of today's files."""
    if corpus.history:
        return changed_parts(all_for_training(corpus), corpus)
    return [*corpus.part("validation"), *corpus.part("test")]


def changed_parts(today: Corpus, before: Corpus) -> list[Document]:
    """Return the training files that have new lines. Their other lines are marked as boilerplate, and get no holes."""
    learned = {document.path: document.text for document in before.part("train")}
    learned_texts = set(learned.values())
    changed = []
    for document in today.part("train"):
        if document.text in learned_texts:
            continue
        new_spans = _new_spans(learned.get(document.path, ""), document.text)
        if new_spans:
            changed.append(document.with_only(new_spans))
    return changed


def _texts(corpus: Corpus) -> dict[str, str]:
    return {document.path: document.text for document in corpus.documents}


def _on_the_side_of(earlier: Document | None, document: Document) -> Document:
    if earlier is None:
        return document
    cuts = None
    if earlier.cuts:
        validation_start, test_start = earlier.cuts
        cuts = (_moved(validation_start, earlier, document), _moved(test_start, earlier, document))
    return replace(document, split=earlier.split, cuts=cuts)


def _new_spans(old: str, new: str) -> list[Span]:
    lines = lines_of(new)
    starts = line_starts(new)
    spans = []
    for first, hunk in new_starts(list(hunks_between(lines_of(old), lines))):
        stop = first + len(hunk.new)
        if "".join(hunk.new).strip():
            spans.append((starts[max(0, first - _LINES_AROUND)], starts[min(len(lines), stop + _LINES_AROUND)]))
    return spans


def _moved(cut: int, old: Document, new: Document) -> int:
    """Return where a line start lies after the edits. Lines that were changed across it stay on its earlier side."""
    old_line = old.text.count("\n", 0, cut)
    lines = lines_of(new.text)
    hunks_above = [hunk for hunk in hunks_between(lines_of(old.text), lines) if hunk.start < old_line]
    added_lines = sum(len(hunk.new) - (hunk.end - hunk.start) for hunk in hunks_above)
    line = max([old_line, *(hunk.end for hunk in hunks_above)]) + added_lines
    return min(len(new.text), sum(map(len, lines[:line])))
