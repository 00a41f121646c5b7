"""The lines that the user has written lately. What they name is far likelier to come next than older code."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from repotune.core.corpus.secrets.masking import GAP_MARK

MAX_EDITS = 12
MAX_EDIT_LINES = 200


@dataclass(frozen=True)
class RecentLines:
    """The lines that one spell of work has added to a file, and that still stand there."""

    path: str
    lines: tuple[str, ...]

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)


def lines_not_in(old_lines: Collection[str], lines: Iterable[str]) -> tuple[str, ...]:
    """Return the last of the lines that are new. `old_lines` are stripped, since a new indent makes no line new."""
    # Of an old line with a secret, only the start is known.
    starts = tuple(filter(None, (line.partition(GAP_MARK)[0] for line in old_lines if GAP_MARK in line)))
    stripped = ((line, line.strip()) for line in lines)
    new_lines = [line for line, code in stripped if code and code not in old_lines and not code.startswith(starts)]
    return tuple(new_lines[-MAX_EDIT_LINES:])


def stripped_lines(text: str) -> frozenset[str]:
    return frozenset(map(str.strip, text.split("\n")))


def _still_standing(edits: Iterable[RecentLines], path: str, text: str) -> list[RecentLines]:
    """Return the edits without the lines that a file has lost, so that nothing which is deleted or masked lingers."""
    present = stripped_lines(text)
    kept = []
    for edit in edits:
        lines = tuple(line for line in edit.lines if edit.path != path or line.strip() in present)
        if lines:
            kept.append(RecentLines(edit.path, lines))
    return kept


def with_edit(edits: Iterable[RecentLines], path: str, old_text: str, new_text: str) -> tuple[RecentLines, ...]:
    """Return the edits, the newest last, after a file has changed. Changes to one file in a row are one edit."""
    kept = _still_standing(edits, path, new_text)
    added = lines_not_in(stripped_lines(old_text), new_text.split("\n"))
    if added:
        earlier = kept.pop().lines if kept and kept[-1].path == path else ()
        kept.append(RecentLines(path, (*earlier, *added)[-MAX_EDIT_LINES:]))
    return tuple(kept[-MAX_EDITS:])
