"""The insertions that add the imports which a suggestion needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from repotune.core.corpus.text import normalize
from repotune.core.imports.choosing import choose_import
from repotune.core.imports.dialect import Dialect, UnboundName
from repotune.core.imports.dialects import go, java, python, rust, typescript
from repotune.core.imports.parsing import LANGUAGES, ParsedFile, reparse
from repotune.core.imports.placing import Splice
from repotune.core.imports.repository import RepositoryView
from repotune.core.imports.syntax import NameUse
from repotune.core.imports.uses import unbound_uses

MAX_FILE_CHARACTERS = 250_000

_MAX_SEARCHED_NAMES = 8
_BOM = "\ufeff"
_DIALECTS: tuple[Dialect, ...] = (python, typescript, go, rust, java)


@dataclass(frozen=True)
class Insertion:
    """An insertion always lies before the suggestion, so its place is the same with and without that."""

    line: int
    column: int
    """Lines and columns count from 0, and columns count code points."""
    text: str


def may_need_imports(path: str, num_characters: int, suggestion: str) -> bool:
    """Return False if the language, the file's size or the lack of any word rules an import out."""
    is_small_enough = num_characters + len(suggestion) <= MAX_FILE_CHARACTERS
    return is_small_enough and dialect_of(path) is not None and re.search(r"[\w(]", suggestion) is not None


def has_unbound_names(path: str, prefix: str, suggestion: str, suffix: str) -> bool:
    """Return whether the suggestion uses a name that the file does not bind. This needs no repository."""
    draft = _Draft.of(path, prefix, suggestion, suffix)
    return draft is not None and bool(draft.uses())


def missing_imports(
    path: str, prefix: str, suggestion: str, suffix: str, repository: RepositoryView
) -> list[Insertion]:
    """Return the insertions in their order. `path` is the index's name for the file, and the texts are all of it."""
    draft = _Draft.of(path, prefix, suggestion, suffix)
    if draft is None:
        return []
    original = draft.file.data
    uses = draft.uses()
    splices: list[Splice] = []
    for name in [use.name for use in uses]:
        use = next((use for use in uses if use.name == name), None)
        added = draft.splices_for(use, repository) if use else []
        if not added:
            continue
        for splice in sorted(added, key=lambda splice: splice.offset, reverse=True):
            splices = _composed(splices, splice)
        draft = draft.with_splices(added)  # the next import may join this one
        if draft is None:
            break
        uses = draft.uses()
    line_break = re.search(r"\r\n|\r|\n", prefix + suggestion + suffix)
    return [_located(splice, original, line_break[0] if line_break else "\n", prefix) for splice in splices]


@dataclass(frozen=True)
class _Draft:
    """A file with the suggestion in it, from `start` to `end`."""

    file: ParsedFile
    start: int
    end: int
    dialect: Dialect

    @classmethod
    def of(cls, path: str, prefix: str, suggestion: str, suffix: str) -> "_Draft | None":
        dialect = dialect_of(path)
        if dialect is None or not may_need_imports(path, len(prefix) + len(suffix), suggestion):
            return None
        prefix = normalize(prefix).removeprefix(_BOM)
        suggestion = normalize(suggestion)
        file = reparse(path, prefix + suggestion + normalize(suffix))
        start = len(prefix.encode())
        return cls(file, start, start + len(suggestion.encode()), dialect) if file else None

    def uses(self) -> list[NameUse]:
        return list(unbound_uses(self.file, self.start, self.end, self.dialect.SYNTAX))[:_MAX_SEARCHED_NAMES]

    def splices_for(self, use: NameUse, repository: RepositoryView) -> list[Splice]:
        unbound = UnboundName(self.file, use, repository, self.dialect.SYNTAX)
        chosen = choose_import(unbound, self.dialect)
        splices = self.dialect.splices(unbound, chosen) if chosen else []
        line_start = self.file.line_start(min(self.start, use.start))
        return splices if all(splice.offset <= line_start for splice in splices) else []

    def with_splices(self, splices: Sequence[Splice]) -> "_Draft | None":
        data = self.file.data
        for splice in sorted(splices, key=lambda splice: splice.offset, reverse=True):
            data = data[: splice.offset] + splice.text.encode() + data[splice.offset :]
        shift = len(data) - len(self.file.data)
        file = reparse(self.file.path, data.decode())
        return _Draft(file, self.start + shift, self.end + shift, self.dialect) if file else None


def dialect_of(path: str) -> Dialect | None:
    if path.endswith(".ipynb"):  # a cell does not show what the other cells import
        return None
    language = LANGUAGES.of(path)
    return next((dialect for dialect in _DIALECTS if language in dialect.SYNTAX.languages), None)


def _composed(earlier: list[Splice], new: Splice) -> list[Splice]:
    """Return splices of the original text. The offset of `new` is in the text that `earlier` have made."""
    offset = new.offset
    for number, splice in enumerate(earlier):
        inserted = splice.text.encode()
        depth = offset - splice.offset
        if depth < 0:
            return [*earlier[:number], Splice(offset, new.text), *earlier[number:]]
        if depth <= len(inserted):
            joined = inserted[:depth].decode() + new.text + inserted[depth:].decode()
            return [*earlier[:number], Splice(splice.offset, joined), *earlier[number + 1 :]]
        offset -= len(inserted)
    return [*earlier, Splice(offset, new.text)]


def _located(splice: Splice, data: bytes, line_break: str, prefix: str) -> Insertion:
    *lines_above, line = data[: splice.offset].decode().split("\n")
    follows_bom = not lines_above and prefix.startswith(_BOM)
    return Insertion(len(lines_above), len(line) + follows_bom, splice.text.replace("\n", line_break))
