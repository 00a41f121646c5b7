"""Which lines of a commit were newly written, and not moved, touched up or made by a tool."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rapidfuzz import fuzz, process

from repotune.core.corpus.diffs import Hunk, hunks_between, lines_of
from repotune.core.corpus.document import FileChange
from repotune.core.corpus.languages import Languages

_WORD = re.compile(r"\w")
_SMALL_EDIT_SIMILARITY = 70  # of 100
_MAX_REMOVED_LINES = 200  # a hunk that replaces more is no typing, and would cost the square of its size to compare


@dataclass(frozen=True)
class Revised:
    """A file's text before and after a commit."""

    path: str
    language: str
    is_code: bool
    before: str = field(repr=False)
    after: str = field(repr=False)


def unseen_lines(revisions: Sequence[Revised], languages: Languages) -> set[str]:
    """Return the lines of code that none of the files had before. This is quick, since it needs no diff."""
    old_lines = {line.strip() for revised in revisions for line in revised.before.split("\n")}
    unseen = set()
    for revised in revisions:
        lines = {line.strip() for line in revised.after.split("\n")} - old_lines if revised.is_code else set()
        unseen |= {line for line in lines if _is_code(line, languages[revised.language].comments)}
    return unseen


def changes_of(revisions: Sequence[Revised], languages: Languages, is_typed: bool) -> tuple[FileChange, ...]:
    """Return what a commit did to each file. Only one that `is_typed` has new lines."""
    old_lines = [lines_of(revised.before) for revised in revisions]
    hunks = [tuple(hunks_between(old, lines_of(own.after))) for own, old in zip(revisions, old_lines, strict=True)]
    removed = set()
    for old, own_hunks in zip(old_lines, hunks, strict=True):
        removed |= {line.strip() for hunk in own_hunks for line in old[hunk.start : hunk.end]}

    changes = []
    for revised, old, own_hunks in zip(revisions, old_lines, hunks, strict=True):
        comments = languages[revised.language].comments
        written = _written_lines(old, own_hunks) if is_typed and revised.is_code else ()
        numbers = tuple(number for number, line in written if line not in removed and _is_code(line, comments))
        if own_hunks:
            changes.append(FileChange(revised.path, own_hunks, numbers))
    return tuple(changes)


def new_starts(hunks: Sequence[Hunk]) -> Iterator[tuple[int, Hunk]]:
    """Yield each hunk with the number that its first line has once it and all hunks above it are applied."""
    shift = 0
    for hunk in hunks:
        yield hunk.start + shift, hunk
        shift += len(hunk.new) - (hunk.end - hunk.start)


def _written_lines(old: Sequence[str], hunks: Sequence[Hunk]) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each added line that is no small edit of one that it replaces."""
    for start, hunk in new_starts(hunks):
        if hunk.end - hunk.start > _MAX_REMOVED_LINES:
            continue
        replaced = [line.strip() for line in old[hunk.start : hunk.end]]
        for number, line in enumerate(map(str.strip, hunk.new), start):
            if not process.extractOne(line, replaced, scorer=fuzz.ratio, score_cutoff=_SMALL_EDIT_SIMILARITY):
                yield number, line


def _is_code(line: str, comment_starts: tuple[str, ...]) -> bool:
    return _WORD.search(line) is not None and not line.startswith(comment_starts)
