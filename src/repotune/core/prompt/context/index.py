"""A repository's tokens, searchable by n-gram. Counts, similar code and drafts all come from here."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from repotune.core.corpus.document import Document
from repotune.core.corpus.secrets.documents import with_gap_marks
from repotune.core.corpus.secrets.masking import GAP_MARK, MASK
from repotune.core.corpus.secrets.withholding import find_withheld
from repotune.core.prompt.context.names import NAME
from repotune.core.prompt.context.part import Part, thinned
from repotune.core.prompt.context.recent import MAX_EDITS, RecentLines, with_edit
from repotune.core.prompt.context.segment import GAP, Segment, encode_files
from repotune.core.prompt.ownership import private_cache
from repotune.core.prompt.tokenizer import Tokenizer

_MAX_RECENT_TOKENS = 200_000  # once the changed files hold more, they are merged into the main segment
_CACHED_VIEWS = 16
_MAX_LOOKED_AT_PLACES = 256
_BEFORE_A_NAME = " \t\n.,:([{<>=&*!@$"


@dataclass(frozen=True, eq=False)
class RepoIndex:
    """An index never changes, so a request under way is not disturbed by an update."""

    main: Part
    recent: Part
    """The files that have changed since `main` was built."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """The group of each path that has one. The files of a group are so similar that one gives the other away."""
    edits: tuple[RecentLines, ...] = ()
    """What the latest updates have added to files, the newest last."""

    @classmethod
    def over(cls, tokenizer: Tokenizer, segment: Segment, groups: Mapping[str, str] | None = None) -> "RepoIndex":
        return cls(Part(segment), Part(Segment.build(tokenizer, [], [])), groups or {})

    @classmethod
    def of(cls, documents: Sequence[Document], tokenizer: Tokenizer) -> "RepoIndex":
        paths = [document.path for document in documents]
        texts = [with_gap_marks(document) for document in documents]
        groups = {document.path: document.group for document in documents if document.group}
        return cls.over(tokenizer, Segment.of(tokenizer, paths, texts), groups)

    @cached_property
    def paths(self) -> set[str]:
        return {*self.main.paths(), *self.recent.paths()}

    def updated(
        self, tokenizer: Tokenizer, changed: Mapping[str, np.ndarray | None], lasts: bool = True
    ) -> "RepoIndex":
        """Return an index with these files' new tokens, and without the files that have None.

        The work follows the size of the change. Only an index that `lasts` keeps the change as an edit, and is ever
        merged, to keep later updates small.
        """
        main = self.main.hiding(changed)
        recent_files = self.recent.hiding(changed).files()
        recent_files |= {path: tokens for path, tokens in changed.items() if tokens is not None}
        edits = self._edits_after(tokenizer, changed) if lasts else ()
        if lasts and sum(map(len, recent_files.values())) > _MAX_RECENT_TOKENS:
            merged = RepoIndex.over(tokenizer, _segment_of(tokenizer, main.files() | recent_files), self.groups)
            return replace(merged, edits=edits)
        return RepoIndex(main, Part(_segment_of(tokenizer, recent_files)), self.groups, edits)

    def _edits_after(self, tokenizer: Tokenizer, changed: Mapping[str, np.ndarray | None]) -> tuple[RecentLines, ...]:
        """A first reading is nobody's edit, and nor is a change of many files at once, such as a new branch."""
        edits = self.edits
        is_by_hand = len(changed) <= MAX_EDITS and bool(self.paths)
        edited_paths = {edit.path for edit in edits}
        for path, tokens in changed.items():
            if is_by_hand or path in edited_paths:
                text = "" if tokens is None else as_text(tokens, tokenizer, GAP_MARK)
                old_text = self.text_of(path, tokenizer, GAP_MARK) if is_by_hand else text
                edits = with_edit(edits, path, old_text or "", text)
        return edits

    def merged(self, tokenizer: Tokenizer) -> "RepoIndex":
        """Return an index of the same files, with all of them in its main segment."""
        if not self.main.hidden and len(self.recent.segment.paths) == 0:
            return self
        segment = _segment_of(tokenizer, self.main.files() | self.recent.files())
        return replace(RepoIndex.over(tokenizer, segment, self.groups), edits=self.edits)

    def by_todays_rules(self, tokenizer: Tokenizer) -> "RepoIndex":
        """Return an index that other rules have built, without what today's withhold, and with a gap for each mask."""
        files = self.main.files() | self.recent.files()
        outdated = {}
        for path, tokens in files.items():
            text = as_text(tokens, tokenizer, GAP_MARK)
            if MASK in text or find_withheld(text):
                outdated[path] = text.replace(MASK, GAP_MARK)
        if not outdated:
            return self
        files |= zip(outdated, encode_files(tokenizer, list(outdated.values())), strict=True)
        return RepoIndex.over(tokenizer, _segment_of(tokenizer, files), self.groups)

    def text_of(self, path: str, tokenizer: Tokenizer, gap: str = MASK) -> str | None:
        """Return a file's text, with `gap` in place of each secret and withheld literal."""
        for part in (self.recent, self.main):
            number = part.segment.numbers.get(path)
            if number is not None and number not in part.hidden:
                return as_text(part.segment.tokens[part.segment.span(number)], tokenizer, gap)
        return None

    def paths_with(self, name: str, tokenizer: Tokenizer) -> set[str]:
        """Return the paths of the files that may hold the word `name`."""
        spellings = _spellings_of(name, tokenizer)
        paths = set()
        for part in (self.main, self.recent):
            for tokens in spellings:
                whole_matches = part.matches(tokens)[len(tokens) - 1 :]
                paths |= part.segment.paths_at(part.places(whole_matches))
        return paths

    def apart_from(self, own_path: str, replaced: tuple[str, ...] = ()) -> list[Part]:
        """Return what a cursor in `own_path` may see: not that file, nor its group, nor the `replaced` files."""
        return self._view(own_path, replaced)

    @cached_property
    def _view(self) -> Callable[[str, tuple[str, ...]], list[Part]]:
        """A cache of views, which are worth keeping because a part works out what it hides when it is first used.

        The cache does not refer to the index, so an old index is freed as soon as its last request ends.
        """
        parts = [part for part in (self.main, self.recent) if len(part.segment.paths)]
        groups = self.groups
        members = defaultdict(list)
        for path, group in groups.items():
            members[group].append(path)

        @private_cache(_CACHED_VIEWS)
        def view(own_path: str, replaced: tuple[str, ...]) -> list[Part]:
            near_duplicates = members.get(groups.get(own_path, ""), [])
            hidden = {own_path, *near_duplicates, *replaced}
            return [part.hiding(hidden) for part in parts]

        return view


def is_in(parts: Sequence[Part], tokenizer: Tokenizer, name: str) -> bool:
    """Return whether a name stands in these parts, and not only as the start of a longer one."""
    for tokens in _spellings_of(name, tokenizer):
        for part in parts:
            whole_matches = part.matches(tokens)[len(tokens) - 1 :]
            places = part.places(thinned(ranks, _MAX_LOOKED_AT_PLACES) for ranks in whole_matches)
            following = set(part.segment.tokens[places + 1].tolist())
            if any(token == GAP or not NAME.match(tokenizer.to_bytes([token])) for token in following):
                return True
    return False


def _segment_of(tokenizer: Tokenizer, files: Mapping[str, np.ndarray]) -> Segment:
    return Segment.build(tokenizer, list(files), list(files.values()))


def _spellings_of(name: str, tokenizer: Tokenizer) -> set[tuple[int, ...]]:
    """Return the ways in which a word can be tokenized. Its first token can take in the sign before it."""
    spellings = set()
    for sign in _BEFORE_A_NAME:
        tokens = tokenizer.encode(sign + name)
        if tokenizer.decode(tokens[:1]) == sign:
            tokens = tokens[1:]
        spellings.add(tuple(tokens))
    return spellings


def as_text(tokens: np.ndarray, tokenizer: Tokenizer, gap: str) -> str:
    # A file starts with a gap, and each later gap is a mask.
    masks = np.flatnonzero(tokens == GAP)[1:]
    return gap.join(tokenizer.decode(piece[1:].tolist()) for piece in np.split(tokens, masks))
