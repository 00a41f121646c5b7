"""What the repository's other files say about a name: how they import it, use it or define it."""

import heapq
import posixpath
import re
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from repotune.core.corpus.secrets.masking import GAP_MARK
from repotune.core.corpus.secrets.withholding import withhold
from repotune.core.imports.parsing import LANGUAGES, parse
from repotune.core.imports.syntax import FOLLOWER, WILDCARD, Import, ImportSyntax
from repotune.core.prompt.context.buffers import readable
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.ownership import private_cache
from repotune.core.prompt.tokenizer import Tokenizer

_MAX_FILES = 40  # that are read for one name
_MAX_CHARACTERS = 1_000_000  # that are read for one name
_MAX_DEFINERS = 8
_ENOUGH_IMPORTERS = 12
_MAX_HEAD_CHARACTERS = 20_000
_PACKAGE = re.compile(r"^package +([\w.]+)", re.MULTILINE)


@dataclass(frozen=True)
class Witness:
    """A file that has a name in its code."""

    path: str
    head: str
    """Its text as far as its imports go."""
    imports: tuple[Import, ...]
    """Its imports that bind the name."""
    has_wildcard: bool
    definition: str
    """The start of the line that defines the name, if it has one."""
    followers: frozenset[str]
    package: str
    """The name in its `package` line, in a language that has those."""


@dataclass(frozen=True)
class Testimony:
    witnesses: tuple[Witness, ...]
    """The files that have the name, the nearest first."""
    is_complete: bool
    """False if further files have the name, and were not read."""


class RepositoryView:
    """An index and an editor's buffers, as one request sees them. A masked or withheld text is a gap in both."""

    def __init__(
        self, index: RepoIndex, tokenizer: Tokenizer, buffers_with: Callable[[str], Sequence[Snippet]] = lambda name: ()
    ) -> None:
        """`buffers_with` returns the open files that hold a word. They must have passed the gate."""
        self._index = index  # the reader's own reference is weak
        self._reader = _readers.get(index) or _readers.setdefault(index, _IndexReader(index, tokenizer))
        self._buffers_with = buffers_with

    def has_file(self, path: str) -> bool:
        return path in self._index.paths

    def has_folder(self, path: str) -> bool:
        return path in self._reader.folders

    def has_phrase(self, phrase: str) -> bool:
        return self._reader.has_phrase(phrase)

    def files_named(self, name: str) -> Sequence[str]:
        return self._reader.paths_by_name.get(name, ())

    def text_of(self, path: str) -> str:
        return self._reader.text_of(path)

    def nearest(self, path: str, *names: str) -> str | None:
        """Return the innermost folder around a path that has a file with one of these names."""
        for folder in folders_around(path):
            if any(self.has_file(posixpath.join(folder, name)) for name in names):
                return folder
        return None

    def testimony(self, name: str, own_path: str, syntax: ImportSyntax) -> Testimony:
        saved = self._reader.testimony(name, own_path, syntax)
        by_path = {witness.path: witness for witness in saved.witnesses}
        for buffer in readable(self._buffers_with(name)):
            if buffer.whole and buffer.path != own_path and LANGUAGES.of(buffer.path) in syntax.languages:
                by_path.pop(buffer.path, None)
                if witness := _buffer_witness(buffer, name, syntax):
                    by_path[buffer.path] = witness
        nearest_first = sorted(by_path.values(), key=lambda witness: distance(own_path, witness.path))
        return Testimony(tuple(nearest_first), saved.is_complete)


class _IndexReader:
    """The caches of one index. They do not keep it alive, and are freed with it."""

    def __init__(self, index: RepoIndex, tokenizer: Tokenizer) -> None:
        self._index: RepoIndex = weakref.proxy(index)
        self._tokenizer = tokenizer
        self.testimony = private_cache(512)(self._testimony)
        self.has_phrase = private_cache(64)(lambda phrase: bool(self._index.paths_with(phrase, tokenizer)))
        self.text_of = private_cache(2 * _MAX_FILES)(lambda path: self._index.text_of(path, tokenizer, GAP_MARK) or "")

    @cached_property
    def folders(self) -> set[str]:
        parents = {posixpath.dirname(path) for path in self._index.paths}
        return {folder for parent in parents for folder in folders_around(posixpath.join(parent, "file"))}

    @cached_property
    def paths_by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._index.paths:
            paths[posixpath.basename(path)].append(path)
        return paths

    def _testimony(self, name: str, own_path: str, syntax: ImportSyntax) -> Testimony:
        holders = self._nearest_with([name], own_path, syntax, _MAX_FILES + 1)
        definers = []
        if len(holders) > _ENOUGH_IMPORTERS:  # the search may end before it comes to the definitions
            phrases = [f"{word} {name}" for word in syntax.defining_words]
            definers = self._nearest_with(phrases, own_path, syntax, _MAX_DEFINERS)
        paths = list(dict.fromkeys([*definers, *holders]))
        witnesses: list[Witness] = []
        num_files = 0
        num_characters = 0
        for path in paths[:_MAX_FILES]:
            text = self.text_of(path)
            num_files += 1
            num_characters += len(text)
            if witness := _witness(path, text, name, syntax):
                witnesses.append(witness)
            num_importers = sum(bool(witness.imports) for witness in witnesses)
            if num_characters > _MAX_CHARACTERS or num_importers == _ENOUGH_IMPORTERS:
                break
        return Testimony(tuple(witnesses), is_complete=num_files == len(paths))

    def _nearest_with(self, phrases: Sequence[str], own_path: str, syntax: ImportSyntax, count: int) -> list[str]:
        holders = {path for phrase in phrases for path in self._index.paths_with(phrase, self._tokenizer)}
        paths = (path for path in holders - {own_path} if LANGUAGES.of(path) in syntax.languages)
        return heapq.nsmallest(count, paths, key=lambda path: (distance(own_path, path), path))


_readers: weakref.WeakKeyDictionary[RepoIndex, _IndexReader] = weakref.WeakKeyDictionary()


def folders_around(path: str) -> Iterator[str]:
    """Yield the folders that hold a path, from the innermost to the root, which is ""."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def distance(own_path: str, path: str) -> tuple[int, int]:
    """Return how many folders lie between two files: upwards from the first, and then downwards."""
    own_folders = own_path.split("/")[:-1]
    folders = path.split("/")[:-1]
    shared = len(posixpath.commonprefix([own_folders, folders]))
    return len(own_folders) - shared, len(folders) - shared


@private_cache(64)
def _buffer_witness(buffer: Snippet, name: str, syntax: ImportSyntax) -> Witness | None:
    return _witness(buffer.path, withhold(buffer.text, GAP_MARK), name, syntax)


def _witness(path: str, text: str, name: str, syntax: ImportSyntax) -> Witness | None:
    escaped = re.escape(name)
    mention = re.compile(rf"{escaped}(?<![\w$]{escaped})(?![\w$])")
    if not mention.search(text):
        return None
    code, head = _code_and_head(text, syntax)
    all_imports = _imports_in(path, head, syntax)
    imports = tuple(found for found in all_imports if found.name == name)
    uses = re.findall(rf"{escaped}(?<![\w$.:]{escaped})(?![\w$])({FOLLOWER})", code)
    if not uses and not imports:
        return None
    package = _PACKAGE.search(code)
    has_wildcard = any(found.name == WILDCARD for found in all_imports)
    definition = syntax.find_definition(name, code)
    return Witness(path, head, imports, has_wildcard, definition, frozenset(uses), package[1] if package else "")


@private_cache(2 * _MAX_FILES)
def _code_and_head(text: str, syntax: ImportSyntax) -> tuple[str, str]:
    """Return a file without its comments and strings, and its start as far as the imports go."""
    ends = [statement.end() for statement in syntax.statement.finditer(text, 0, _MAX_HEAD_CHARACTERS)]
    head_end = text.find("\n", max(ends, default=0)) + 1 or len(text)
    return syntax.literals.sub('""', text), text[:head_end]


@private_cache(4 * _MAX_FILES)
def _imports_in(path: str, head: str, syntax: ImportSyntax) -> tuple[Import, ...]:
    """Return the imports that hold whatever the build: none under a condition, and none on a line with a gap."""
    file = parse(path, head)
    if file is None:
        return ()
    imports = []
    for node in syntax.statements(file.root):
        lines = file.data[file.line_start(node.start_byte) : file.line_end(node.end_byte)]
        is_conditional = file.text(node.prev_sibling).startswith("#[cfg")
        if not node.has_error and not is_conditional and GAP_MARK.encode() not in lines:
            imports += syntax.read(file, node)
    return tuple(imports)
