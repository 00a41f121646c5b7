"""Keeping what a run has learned out of the held-out files, which can move as a repository grows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from repotune.core.corpus.document import Corpus, Document
from repotune.core.corpus.duplicates import drop_copies
from repotune.core.corpus.languages import Languages
from repotune.core.progress import log
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import StorageError


def without_learned(corpus: Corpus, learned: Corpus, languages: Languages) -> Corpus:
    """Text that the run trained on must not be scored, even if its file has been moved or edited since."""
    seen = {document.path: document for document in learned.documents if document.split == "train"}
    digests = {document.sha256: document for document in seen.values()}
    # A name that no file can have keeps the two sets apart. A group is named after its first member.
    marked = [replace(document, path="\0" + path) for path, document in seen.items()]
    kept = drop_copies([*marked, *corpus.documents], languages)[0]
    unseen = {document.path for document in kept if not document.group.startswith("\0")} - seen.keys()

    def placed(document: Document) -> Document:
        if (same := digests.get(document.sha256)) is not None:
            return replace(document, split="train", cuts=same.cuts)
        return document if document.path in unseen else replace(document, split="train", cuts=None)

    return replace(corpus, documents=tuple(map(placed, corpus.documents)))


def without_learned_by(model: str, corpus: Corpus, languages: Languages) -> Corpus:
    """The same for any model's name. A side that would be left empty keeps its files, with a warning."""
    unseen = corpus
    for learned in _snapshots_behind(Path(model)):
        unseen = without_learned(unseen, learned, languages)
    for side in ("validation", "test"):
        if corpus.part(side) and not unseen.part(side):
            log.warning("%s has learned all of the %s files, so its scores on them are too high.", model, side)
            pairs = zip(corpus.documents, unseen.documents, strict=True)
            unseen = replace(unseen, documents=tuple(old if old.part(side) else new for old, new in pairs))
    return unseen


def _snapshots_behind(model: Path) -> Iterator[Corpus]:
    """Of the run that made this model, of the run that made its base, and so on."""
    visited = set()
    while (model := model.resolve()).name == "model" and Run.is_ours(model.parent) and model not in visited:
        visited.add(model)
        try:
            run = Run.open(model.parent)
            yield load_corpus(run.corpus) if "corpus" in run.record.fingerprints else Corpus(())
        except (StorageError, OSError):
            log.warning("%s cannot say which files it learned, so some may be scored as held out.", model.parent)
            return
        model = Path(run.record.base)
