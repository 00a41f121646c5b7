"""The hunks between two texts, quickly enough for a request."""

from collections.abc import Iterator, Sequence

from repotune.core.corpus.diffs import Hunk, hunks_between

_MAX_DIFFLIB_LINES = 100


def bounded_hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """Yield the hunks. Where few lines differ, they are those that the model was trained on."""
    return hunks_between(old, new, _MAX_DIFFLIB_LINES)
