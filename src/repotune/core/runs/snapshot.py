"""A corpus as a file, so that a run can retrieve from the code that it learned."""

from dataclasses import asdict
from pathlib import Path

from repotune.core import storage
from repotune.core.corpus.document import Corpus, Document, Redaction, Skip

_FORMAT = ("repotune-corpus", 1)


def save_corpus(corpus: Corpus, file: Path) -> None:
    storage.write_record(file, *_FORMAT, asdict(corpus))


def load_corpus(file: Path) -> Corpus:
    record = storage.read_record(file, *_FORMAT)
    return Corpus(
        tuple(
            Document(**{**stored, "cuts": stored["cuts"] and tuple(stored["cuts"])}) for stored in record["documents"]
        ),
        tuple(Skip(**stored) for stored in record["skipped"]),
        tuple(Redaction(**stored) for stored in record["redactions"]),
    )


def corpus_fingerprint(corpus: Corpus) -> str:
    return storage.fingerprint(
        [(document.path, document.split, document.cuts, document.sha256) for document in corpus.documents]
    )
