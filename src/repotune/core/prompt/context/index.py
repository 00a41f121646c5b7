"""A repository's tokens, searchable by n-gram. Counts, similar code and drafts all come from here."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from repotune.core.corpus.document import Document
from repotune.core.corpus.secrets.masking import MASK
from repotune.core.prompt.context.part import Part
from repotune.core.prompt.context.segment import GAP, Segment
from repotune.core.prompt.tokenizer import Tokenizer

_RECENT_TOKENS = 200_000  # once the changed files hold more, they are merged into the main segment
_VIEWS = 16
_BEFORE_A_NAME = " \t\n.,:([{<>=&*!@$"


@dataclass(frozen=True, eq=False)
class RepoIndex:
    """It never changes, so a request under way is not disturbed by an update."""

    main: Part
    recent: Part
    """The files that have changed since `main` was built."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """By path. Files of one group are so alike that one gives the other away."""
    _views: dict[tuple[str, tuple[str, ...]], list[Part]] = field(default_factory=dict, init=False)

    @classmethod
    def over(cls, tokenizer: Tokenizer, segment: Segment, groups: Mapping[str, str] | None = None) -> "RepoIndex":
        return cls(Part(segment), Part(Segment.build(tokenizer, [], [])), groups or {})

    @classmethod
    def of(cls, documents: Sequence[Document], tokenizer: Tokenizer) -> "RepoIndex":
        paths, texts = [document.path for document in documents], [document.text for document in documents]
        groups = {document.path: document.group for document in documents if document.group}
        return cls.over(tokenizer, Segment.of(tokenizer, paths, texts), groups)

    @cached_property
    def paths(self) -> set[str]:
        return {*self.main.paths(), *self.recent.paths()}

    def updated(self, tokenizer: Tokenizer, changed: Mapping[str, np.ndarray | None]) -> "RepoIndex":
        """With these files' new tokens, or without those that have None. The work follows the size of the change."""
        main, files = self.main.hiding(changed), self.recent.hiding(changed).files()
        files |= {path: tokens for path, tokens in changed.items() if tokens is not None}
        if sum(map(len, files.values())) > _RECENT_TOKENS:
            return self._holding(tokenizer, main.files() | files)
        return RepoIndex(main, Part(Segment.build(tokenizer, [*files], [*files.values()])), self.groups)

    def merged(self, tokenizer: Tokenizer) -> "RepoIndex":
        """The same, with all in its main segment."""
        if not self.main.hidden and not len(self.recent.segment.paths):
            return self
        return self._holding(tokenizer, self.main.files() | self.recent.files())

    def documents(self, tokenizer: Tokenizer) -> Iterator[Document]:
        """The files as text again."""
        for path, tokens in (self.main.files() | self.recent.files()).items():
            yield Document(path, "", _as_text(tokens, tokenizer))

    def text_of(self, path: str, tokenizer: Tokenizer) -> str | None:
        for part in (self.recent, self.main):
            if (number := part.segment.numbers.get(path)) is not None and number not in part.hidden:
                return _as_text(part.segment.tokens[part.segment.span(number)], tokenizer)
        return None

    def paths_with(self, name: str, tokenizer: Tokenizer) -> set[str]:
        """The files that may hold this word. Its first token can take in the sign before it."""
        spellings = set()
        for before in _BEFORE_A_NAME:
            tokens = tokenizer.encode(before + name)
            spellings.add(tuple(tokens[1:] if tokenizer.decode(tokens[:1]) == before else tokens))
        paths = set()
        for part in (self.main, self.recent):
            whole = [ranks for tokens in spellings for ranks in part.matches(tokens)[len(tokens) - 1 :]]
            paths |= set(part.segment.paths[part.segment.file_of(part.places(whole))].tolist())
        return paths

    def apart_from(self, own_path: str, replaced: tuple[str, ...] = ()) -> list[Part]:
        """What a cursor in `own_path` may see: not that file, nor one like it, nor the `replaced` ones."""
        if (key := (own_path, replaced)) not in self._views:  # a part works out what it hides when it is first used
            if len(self._views) >= _VIEWS:
                self._views.clear()
            hidden = {own_path, *self._members.get(self.groups.get(own_path, ""), ()), *replaced}
            self._views[key] = [part.hiding(hidden) for part in (self.main, self.recent) if len(part.segment.paths)]
        return self._views[key]

    def _holding(self, tokenizer: Tokenizer, files: Mapping[str, np.ndarray]) -> "RepoIndex":
        return RepoIndex.over(tokenizer, Segment.build(tokenizer, [*files], [*files.values()]), self.groups)

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for path, group in self.groups.items():
            members[group].append(path)
        return dict(members)


def _as_text(tokens: np.ndarray, tokenizer: Tokenizer) -> str:
    pieces = np.split(tokens, np.flatnonzero(tokens == GAP)[1:])
    return MASK.join(tokenizer.decode(piece[1:].tolist()) for piece in pieces)
