"""The held-out commits, replayed as they were typed: file by file, and each file from top to bottom.

A line has the new text above it and the old text below. The other files are those of the parent commit, but for the
files of its own commit that are done.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from repotune.core.corpus.diffs import applied, line_starts, lines_of
from repotune.core.corpus.document import Corpus, Document, FileChange, Hole, LaterCommit, Split, line_end
from repotune.core.corpus.history import with_sides
from repotune.core.corpus.new_lines import new_starts


@dataclass(frozen=True, eq=False)
class TypedFile:
    """What one commit did to one file."""

    commit: LaterCommit
    change: FileChange
    before: str
    after: Document

    def as_typed(self, hole: Hole) -> Hole:
        """Return a hole of the finished file as it stood when the hole's last line had just been written."""
        end = line_end(hole.text, hole.end) + 1
        last_line = hole.text.count("\n", 0, hole.end)
        *_, (start, hunk) = (pair for pair in new_starts(self.change.hunks) if pair[0] <= last_line)
        num_lines_past_hunk = max(0, last_line + 1 - start - len(hunk.new))
        below = self.before[self._old_line_starts[hunk.end + num_lines_past_hunk] :]
        return replace(hole, text=hole.text[:end] + below, commit=self.commit.name)

    @cached_property
    def _old_line_starts(self) -> list[int]:
        return line_starts(self.before)


class CommitReplay:
    def __init__(self, corpus: Corpus) -> None:
        assert corpus.history is not None
        self.history = corpus.history
        self._corpus = corpus
        self._today = {document.path: document for document in corpus.documents}
        self.files = list(self._typed_files())
        """Each change to a file, in the order of typing."""

    def at_cut_off(self) -> list[Document]:
        """Return the files as they stood. A near-copy is no giveaway then, so none is in a group."""
        return [replace(file, group="") for file in self._corpus.training_files]

    def changed_before(self, commit: str, path: str) -> list[Document]:
        """Return the files that had changed since the cut-off when a commit came to `path`, as they then stood."""
        return list({file.change.path: file.after for file in self.typed_before(commit, path)}.values())

    def typed_before(self, commit: str, path: str) -> list[TypedFile]:
        """Return the changes that had been made since the cut-off when a commit came to `path`."""
        for number, file in enumerate(self.files):
            if (file.commit.name, file.change.path) == (commit, path):
                return self.files[:number]
        raise KeyError(f"no replayed commit {commit} has changed {path}")

    def _typed_files(self) -> Iterator[TypedFile]:
        texts = {file.path: file.text for file in self.history.old_files}
        for commit in self.history.commits:
            for change in commit.changes:
                before = texts[change.path]
                texts[change.path] = "".join(applied(lines_of(before), change.hunks))
                yield TypedFile(commit, change, before, self._version(change.path, texts[change.path]))

    def _version(self, path: str, text: str) -> Document:
        today = self._today[path]
        return Document(path, today.language, text, today.code)


def held_out_files(corpus: Corpus, side: Split) -> list[Document]:
    """Return a side's files. Where commits are held out, those are the files as that side's commits left them."""
    if corpus.history is None or side == "train":
        return corpus.part(side)
    return list(
        {file.after.path: file.after for file in CommitReplay(corpus).files if file.commit.split == side}.values()
    )


def without_lines_of(corpus: Corpus, learned: Collection[Document]) -> Corpus:
    """Return a corpus whose history does not ask for the new lines that a model knows from the `learned` files.

    It knows a line that it has read anywhere, or in the same file behind the same lines. What stood like that at the
    cut-off is no sign that the model has seen what came after.
    """
    replay = CommitReplay(corpus)
    old_files = replay.at_cut_off()
    known_lines = _stripped_lines(learned) - _stripped_lines(old_files)
    changed = {file.after.path for file in replay.files}
    known_places = _places(learned, changed) - _places(old_files, changed)
    changes = {}
    for file in replay.files:
        places = _places_in(file.after)
        numbers = [number for number in file.change.new_lines if places[number] not in known_places]
        unknown = tuple(number for number in numbers if places[number][-1] not in known_lines)
        changes[file.commit.name, file.change.path] = replace(file.change, new_lines=unknown)
    commits = [
        replace(commit, changes=tuple(changes[commit.name, change.path] for change in commit.changes))
        for commit in replay.history.commits
    ]
    return replace(corpus, history=with_sides(replace(replay.history, commits=tuple(commits))))


def _stripped_lines(documents: Collection[Document]) -> set[str]:
    return {line.strip() for document in documents for line in document.text.split("\n")}


def _places(documents: Collection[Document], paths: Collection[str]) -> set[tuple[str, ...]]:
    return {place for document in documents if document.path in paths for place in _places_in(document)}


def _places_in(document: Document) -> list[tuple[str, ...]]:
    """Return for each line the file's path, the two lines above it and the line itself, all stripped."""
    lines = ["", "", *map(str.strip, document.text.split("\n"))]
    return [(document.path, *lines[start : start + 3]) for start in range(len(lines) - 2)]
