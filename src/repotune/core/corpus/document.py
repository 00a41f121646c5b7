"""The values that the corpus hands on."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Literal

Split = Literal["train", "validation", "test"]
Span = tuple[int, int]

UNKNOWN_ENCODING = "unknown encoding"


@dataclass(frozen=True)
class Document:
    """One file's cleaned text: LF line ends, no BOM, secrets masked."""

    path: str
    language: str
    text: str = field(repr=False)
    code: bool = True
    group: str = ""
    """Shared by files so alike that one gives the other away."""
    split: Split = "train"
    cuts: tuple[int, int] | None = None
    """Where validation and test start, for a file that is split within itself."""
    start: int = 0
    """Holes open at or after this offset; the text before it is context only."""
    encoding: str = "utf-8"
    """What its bytes were read as."""
    boilerplate: tuple[Span, ...] = ()
    """Stretches that many files share, in order. They get no holes."""

    def __post_init__(self) -> None:
        if not isinstance(self.boilerplate, tuple):  # JSON has only lists, and a document must be hashable
            object.__setattr__(self, "boilerplate", tuple(map(tuple, self.boilerplate)))

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def part(self, split: Split) -> "Document | None":
        """What `split` may see of this file. Text that belongs to a later split is cut off."""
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
class Corpus:
    documents: tuple[Document, ...]
    skipped: tuple[Skip, ...] = ()
    redactions: tuple[Redaction, ...] = ()

    def part(self, split: Split) -> list[Document]:
        return [part for document in self.documents if (part := document.part(split))]

    @property
    def not_unicode(self) -> list[tuple[str, str]]:
        """Paths, each with the encoding taken or with `skipped`."""
        read = [(file.path, file.encoding) for file in self.documents if not file.encoding.startswith("utf")]
        return read + [(skip.path, "skipped") for skip in self.skipped if skip.reason.startswith(UNKNOWN_ENCODING)]

    @property
    def split_within_files(self) -> bool:
        return any(document.cuts for document in self.documents)


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end
