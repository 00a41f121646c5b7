"""Keeping what a run has learned out of the held-out files, which can move as a repository grows."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from repotune.core import storage
from repotune.core.corpus.document import Corpus, Document, Split
from repotune.core.corpus.duplicates import drop_copies
from repotune.core.corpus.history import has_enough_commits
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.replay import without_lines_of
from repotune.core.model.folders import cached_tokenizer
from repotune.core.progress import log
from repotune.core.runs.layouts import LAYOUT_FILE
from repotune.core.runs.learned_marks import LEARNED_FILE, FileMark, LearnedMarks, marks_of, read_marks, text_digest
from repotune.core.runs.naming import maker_of
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import CorpusError, StorageError

_LEARNED_MARK = "\0"  # no file's name can start with it
_HELD_OUT_SIDES: tuple[Split, ...] = ("test", "validation")
_REFILL_SHARE = 1 / 3  # of the unseen training files


def without_learned(corpus: Corpus, learned: Corpus, languages: Languages) -> Corpus:
    """Move to the training side each file that `learned` trained on, even if it has been moved or edited since."""
    by_path = {document.path: document for document in learned.training_files}
    by_digest = {document.sha256: document for document in by_path.values()}
    # A group of copies is named after its first member, so a marked group has a learned file in it.
    marked = [replace(document, path=_LEARNED_MARK + path) for path, document in by_path.items()]
    kept = drop_copies([*marked, *corpus.documents], languages)[0]
    unseen = {document.path for document in kept if not document.group.startswith(_LEARNED_MARK)} - by_path.keys()

    def placed(document: Document) -> Document:
        if same := by_digest.get(document.sha256):
            return replace(document, split="train", cuts=same.cuts)
        if document.path in unseen:
            return document
        return replace(document, split="train", cuts=None)

    return replace(corpus, documents=tuple(map(placed, corpus.documents)))


def without_learned_by(model: str, corpus: Corpus, languages: Languages, needs_test: bool = True) -> Corpus:
    """Do the same for all that a named model has learned. A side that is left empty gets files that it has not seen.

    Held-out commits lose the lines that the model has learned, and if too few are left then, files are held out.
    If no file is left to test on, that is an error where the caller `needs_test`.
    """
    folder = _folder_of(model)
    snapshots = list(_snapshots_behind(folder))
    stored_marks = read_marks(folder)
    if stored_marks is None and not snapshots:
        if (folder / LAYOUT_FILE).exists() and maker_of(folder) is None:
            log.warning("%s does not say which files it learned, so some may be scored. Name its run instead.", model)
        return corpus

    if corpus.history:
        unseen = without_lines_learned_by(model, corpus)
        if unseen.history and has_enough_commits(unseen.history):
            return unseen
        corpus = replace(corpus, history=None)

    unseen = corpus
    for learned in snapshots:
        unseen = without_learned(unseen, learned, languages)
    marks = LearnedMarks(marks_behind(folder))
    known = {document.path for document in corpus.documents if marks.knows(document)}
    known |= {old.path for old, new in zip(corpus.documents, unseen.documents, strict=True) if old != new}
    documents = [
        replace(document, split="train", cuts=marks.cuts_by_text.get(text_digest(document)))
        if document.path in known
        else document
        for document in unseen.documents
    ]
    unseen = replace(corpus, documents=tuple(documents))
    for side in _HELD_OUT_SIDES:
        if corpus.part(side) and not unseen.part(side):
            unseen = _refilled(side, unseen, known)
    if needs_test and corpus.part("test") and not unseen.part("test"):
        raise CorpusError(
            f"{model} has learned all of these files, so none is left to score it on. Name its run, the model that "
            "it was made from, or other code."
        )
    return unseen


def marks_behind(model: Path) -> list[FileMark]:
    """Return the marks of all that a model has learned: its own file's, or else those of the snapshots in its runs."""
    stored = read_marks(model)
    if stored is not None:
        return stored
    return [mark for snapshot in _snapshots_behind(model) for mark in marks_of(snapshot)]


def without_lines_learned_by(model: str, today: Corpus) -> Corpus:
    """Ask no line of the held-out commits that a model has learned. Without its snapshots, all of today's count."""
    folder = _folder_of(model)
    snapshots = list(_snapshots_behind(folder))
    in_snapshots = {mark for snapshot in snapshots for mark in marks_of(snapshot)}
    others = LearnedMarks([mark for mark in read_marks(folder) or [] if mark not in in_snapshots])
    learned = [file for snapshot in snapshots for file in snapshot.part("train")]
    return without_lines_of(today, [*learned, *filter(others.knows, today.documents)])


def _folder_of(model: str) -> Path:
    """A hub model is looked for only among the downloads."""
    if not Path(model).is_dir():
        with suppress(ValueError):  # it is no hub name either
            return cached_tokenizer(model) or Path(model)
    return Path(model)


def _refilled(side: Split, corpus: Corpus, known: set[str]) -> Corpus:
    """Give an empty side some unseen files of training, or for a test those of validation if there are no others."""
    learned_groups = {document.group for document in corpus.documents if document.path in known}
    unseen = [document for document in corpus.documents if document.group not in learned_groups and document.code]
    groups = sorted({document.group for document in unseen if document.split == "train"}, key=storage.fingerprint)
    chosen = set(groups[: math.ceil(len(groups) * _REFILL_SHARE)])
    if not chosen and side == "test":
        chosen = {document.group for document in unseen}
    moved = [replace(own, split=side, cuts=None) if own.group in chosen else own for own in corpus.documents]
    if chosen:
        log.info("The base has learned all of the %s files, so others take their place.", side)
    return replace(corpus, documents=tuple(moved))


def _snapshots_behind(model: Path) -> Iterator[Corpus]:
    """Yield the snapshot of the generation that made this model, of the one that made its base, and so on."""
    visited = set()
    try:
        while generation := maker_of(model):
            if generation.folder in visited:
                return
            visited.add(generation.folder)
            if "corpus" in generation.record.fingerprints:
                yield load_corpus(generation.corpus)
            model = Path(generation.record.base)
    except (StorageError, OSError):
        if not (model / LEARNED_FILE).exists():
            log.warning("%s cannot say which files it learned, so some may be scored as held out.", model.parent)
