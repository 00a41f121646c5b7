"""A corpus as a file, so that a run can retrieve from the code that it learned."""

from dataclasses import asdict
from pathlib import Path

from repotune import storage
from repotune.corpus.document import Corpus, Document, Redaction, Skip

_FORMAT = ("repotune-corpus", 1)


def save_corpus(corpus: Corpus, file: Path) -> None:
    storage.write_record(file, *_FORMAT, asdict(corpus))


def load_corpus(file: Path) -> Corpus:
    record = storage.read_record(file, *_FORMAT)
    return Corpus(
        tuple(Document(**{**each, "cuts": each["cuts"] and tuple(each["cuts"])}) for each in record["documents"]),
        tuple(Skip(**each) for each in record["skipped"]),
        tuple(Redaction(**each) for each in record["redactions"]),
    )


def corpus_fingerprint(corpus: Corpus) -> str:
    return storage.fingerprint([(each.path, each.split, each.cuts, each.sha256) for each in corpus.documents])
