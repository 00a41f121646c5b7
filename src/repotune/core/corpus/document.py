"""The values that the corpus hands on."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from repotune.core.corpus.diffs import Hunk

Split = Literal["train", "validation", "test"]
Span = tuple[int, int]
RecentLine = tuple[int, int]
"""A line's number, from 0, and the number of commits that have been made since it was written."""

UNKNOWN_ENCODING = "unknown encoding"


@dataclass(frozen=True)
class Document:
    """One file's cleaned text: LF line ends, no BOM, secrets masked."""

    path: str
    language: str
    text: str = field(repr=False)
    code: bool = True
    group: str = ""
    """Files so similar that one gives the other away have the same group."""
    split: Split = "train"
    cuts: tuple[int, int] | None = None
    """The offsets at which validation and test start, for a file that is split within itself."""
    start: int = 0
    """Holes open at or after this offset; the text before it is context only."""
    encoding: str = "utf-8"
    """The encoding that the file's bytes were read in."""
    boilerplate: tuple[Span, ...] = ()
    """The stretches that many files share, in order. They get no holes."""
    own_words: tuple[int, ...] = field(default=(), compare=False)
    """The offsets at which the file's author wrote the word that masks are spelled with. Anywhere else it is a mask."""
    recent_lines: tuple[RecentLine, ...] = field(default=(), compare=False, repr=False)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def with_only(self, spans: Sequence[Span]) -> "Document":
        """Return the file with all but these stretches, which must be in order, marked as boilerplate."""
        bounds = [0, *(offset for span in spans for offset in span), len(self.text)]
        others = tuple((low, high) for low, high in zip(bounds[::2], bounds[1::2], strict=True) if low < high)
        return replace(self, boilerplate=others) if others else self

    def part(self, split: Split) -> "Document | None":
        """Return what `split` may see of this file. Text that belongs to a later split is cut off."""
        if self.cuts is None:
            return self if split == self.split else None
        bounds = (0, *self.cuts, len(self.text))
        index = ("train", "validation", "test").index(split)
        return replace(self, text=self.text[: bounds[index + 1]], split=split, cuts=None, start=bounds[index])


@dataclass(frozen=True)
class Hole:
    """A span of a file to be filled in. A cursor in an editor is a hole whose middle is not known yet."""

    text: str = field(repr=False)
    start: int
    end: int
    path: str = ""
    language: str = ""
    kind: str = ""
    commit: str = ""
    """The commit in which a replayed line was typed. The other files then count as they stood at that moment."""

    @classmethod
    def at_cursor(cls, prefix: str, suffix: str, path: str = "") -> "Hole":
        return cls(prefix + suffix, len(prefix), len(prefix), path)

    @property
    def prefix(self) -> str:
        return self.text[: self.start]

    @property
    def middle(self) -> str:
        return self.text[self.start : self.end]

    @property
    def suffix(self) -> str:
        return self.text[self.end :]


@dataclass(frozen=True)
class Skip:
    path: str
    reason: str


@dataclass(frozen=True)
class Redaction:
    path: str
    line: int
    kind: str


@dataclass(frozen=True)
class FileChange:
    path: str
    hunks: tuple[Hunk, ...] = field(repr=False)
    new_lines: tuple[int, ...] = ()
    """The numbers, from 0 and in the changed file, of the lines that were newly written and so may be asked for."""


@dataclass(frozen=True)
class LaterCommit:
    name: str
    split: Split
    changes: tuple[FileChange, ...]

    @property
    def has_new_lines(self) -> bool:
        return any(change.new_lines for change in self.changes)


@dataclass(frozen=True)
class History:
    """The commits after a cut-off, which validate and judge a model that has learned the files as they stood then."""

    cut_off: str
    old_files: tuple[Document, ...]
    """Each file that has changed since the cut-off, as it stood then and under today's path. A newer one is empty."""
    commits: tuple[LaterCommit, ...]
    """The commits in the order in which they were made. Those of validation come first."""
    recent_lines: Mapping[str, tuple[RecentLine, ...]] = field(default_factory=dict, compare=False, repr=False)
    """The lines that were recent at the cut-off, by path."""

    def commits_of(self, split: Split) -> list[LaterCommit]:
        return [commit for commit in self.commits if commit.split == split and commit.has_new_lines]

    def describe(self) -> str:
        return (
            f"learned as of commit {self.cut_off[:8]}; after it, {len(self.commits_of('validation'))} commits with new "
            f"code validate and {len(self.commits_of('test'))} test"
        )


@dataclass(frozen=True)
class Corpus:
    documents: tuple[Document, ...]
    """Today's files."""
    skipped: tuple[Skip, ...] = ()
    redactions: tuple[Redaction, ...] = ()
    digests: Mapping[str, str] | None = field(default=None, compare=False, repr=False)
    """The SHA-256 of the raw bytes of each file that was read, kept or not, by path. None means unknown.

    A digest tells an edited file from one that is only decoded or masked by other rules.
    """
    history: History | None = None
    """The commits that are held out. If there are any, no file is, and a document's own `split` means nothing."""

    @property
    def training_files(self) -> list[Document]:
        """The files that training reads, each of them whole, even if it is split within itself."""
        if self.history is None:
            return [document for document in self.documents if document.split == "train"]
        files = {document.path: document for document in (*self.documents, *self.history.old_files)}
        recent = self.history.recent_lines
        return [
            replace(file, split="train", cuts=None, recent_lines=recent.get(file.path, ()))
            for file in files.values()
            if file.text
        ]

    def part(self, split: Split) -> list[Document]:
        if self.history:
            return self.training_files if split == "train" else []
        parts = (document.part(split) for document in self.documents)
        return [part for part in parts if part is not None]

    @property
    def not_unicode(self) -> list[tuple[str, str]]:
        """The paths of the files that are not Unicode, each with the encoding taken or with `skipped`."""
        read = [(file.path, file.encoding) for file in self.documents if not file.encoding.startswith("utf")]
        skipped = [(skip.path, "skipped") for skip in self.skipped if skip.reason.startswith(UNKNOWN_ENCODING)]
        return read + skipped

    @property
    def split_within_files(self) -> bool:
        return self.history is None and any(document.cuts for document in self.documents)


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end
