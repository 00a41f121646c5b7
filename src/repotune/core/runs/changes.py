"""Which files have changed since a generation took its snapshot."""

from collections.abc import Sequence

from repotune.core.corpus.document import Corpus

_MOST_NAMED = 10


def changed_files(snapshot: Corpus, today: Corpus) -> list[str] | None:
    """Return the paths that were edited, added or removed, or None if the snapshot has no digests to tell by.

    A file whose bytes are the same has not changed, even if today's rules decode, mask or skip it differently.
    """
    if snapshot.digests is None or today.digests is None:
        return None
    old_texts = {document.path: document.text for document in snapshot.documents}
    new_texts = {document.path: document.text for document in today.documents}
    changed = []
    for path in sorted(old_texts.keys() | new_texts.keys()):
        same_text = old_texts.get(path) == new_texts.get(path)
        same_bytes = path in snapshot.digests and snapshot.digests[path] == today.digests.get(path)
        if not (same_text or same_bytes):
            changed.append(path)
    return changed


def is_other_code(snapshot: Corpus, today: Corpus) -> bool:
    """Return whether most of the snapshot's files are not among today's."""
    texts = {(document.path, document.text) for document in today.documents}
    kept = sum((document.path, document.text) in texts for document in snapshot.documents)
    return kept < len(snapshot.documents) / 2


def listed(paths: Sequence[str]) -> str:
    named = ", ".join(path if path.isprintable() else repr(path) for path in paths[:_MOST_NAMED])
    if len(paths) > _MOST_NAMED:
        return f"{named} and {len(paths) - _MOST_NAMED} more"
    return named
