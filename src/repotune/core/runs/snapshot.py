"""A corpus as a file, so that a run can retrieve from the code that it learned."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from repotune.core import storage
from repotune.core.corpus.document import Corpus, Document, Redaction, Skip
from repotune.errors import StorageError

_FORMAT = ("repotune-corpus", 1)


def save_corpus(corpus: Corpus, file: Path) -> None:
    storage.write_record(file, *_FORMAT, asdict(corpus))


def load_corpus(file: Path) -> Corpus:
    try:
        return _corpus_of(storage.read_record(file, *_FORMAT))
    except (storage.DamagedFile, KeyError, TypeError) as error:
        raise StorageError(f"{file} is damaged. The `repotune fit` that made the run writes it again.") from error


def _corpus_of(record: dict[str, Any]) -> Corpus:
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
