"""A corpus as a file, so that a run can resume on the code that it read, and retrieve from it."""

from dataclasses import asdict, replace
from pathlib import Path

from repotune.core import storage
from repotune.core.corpus.diffs import Hunk
from repotune.core.corpus.document import Corpus, Document, FileChange, History, LaterCommit, Redaction, Skip
from repotune.core.migrations import formats
from repotune.errors import StorageError


def save_corpus(corpus: Corpus, file: Path) -> None:
    formats.CORPUS.write(file, asdict(replace(corpus, digests=_harmless_digests(corpus))))


def load_corpus(file: Path) -> Corpus:
    try:
        record = formats.CORPUS.read(file)
        return Corpus(
            documents=tuple(map(_document, record["documents"])),
            skipped=tuple(Skip(**stored) for stored in record["skipped"]),
            redactions=tuple(Redaction(**stored) for stored in record["redactions"]),
            digests=record["digests"],
            history=_history(record["history"]) if record["history"] else None,
        )
    except (storage.DamagedFile, KeyError, TypeError) as error:
        raise StorageError(f"{file} is damaged. The `repotune fit` that made the run writes it again.") from error


def corpus_fingerprint(corpus: Corpus) -> str:
    files = [(document.path, document.split, document.cuts, document.sha256) for document in corpus.documents]
    if corpus.history is None:
        return storage.fingerprint(files)
    return storage.fingerprint([files, corpus.history.cut_off, [commit.name for commit in corpus.history.commits]])


def _harmless_digests(corpus: Corpus) -> dict[str, str] | None:
    """Leave out files with masks. Beside the rest of their text, a digest would let anyone test guesses at a secret."""
    if corpus.digests is None:
        return None
    masked = {redaction.path for redaction in corpus.redactions}
    return {path: digest for path, digest in corpus.digests.items() if path not in masked}


def _document(stored: storage.Json) -> Document:
    """JSON has only lists, and a document must be hashable."""
    cuts = tuple(stored["cuts"]) if stored["cuts"] else None
    boilerplate = tuple(map(tuple, stored["boilerplate"]))
    own_words = tuple(stored.get("own_words", ()))
    return replace(Document(**stored), cuts=cuts, boilerplate=boilerplate, own_words=own_words, recent_lines=())


def _history(stored: storage.Json) -> History:
    commits = [
        LaterCommit(commit["name"], commit["split"], tuple(map(_change, commit["changes"])))
        for commit in stored["commits"]
    ]
    recent_lines = {path: tuple(map(tuple, lines)) for path, lines in stored.get("recent_lines", {}).items()}
    return History(stored["cut_off"], tuple(map(_document, stored["old_files"])), tuple(commits), recent_lines)


def _change(stored: storage.Json) -> FileChange:
    hunks = tuple(Hunk(start, end, tuple(new)) for start, end, new in stored["hunks"])
    return FileChange(stored["path"], hunks, tuple(stored["new_lines"]))
