"""A file's syntax tree. The file that is being edited is parsed incrementally, since it changes at each key."""

from dataclasses import dataclass

from rapidfuzz.distance import Postfix, Prefix
from tree_sitter import Node, Tree

from repotune.core.corpus.languages import Languages
from repotune.core.prompt.ownership import private_cache

LANGUAGES = Languages()

_PARSE_SECONDS = 0.5
_KEPT_TREES = 8


@dataclass(frozen=True)
class ParsedFile:
    """All offsets count the bytes of `data`, whose lines end in LF."""

    path: str
    data: bytes
    tree: Tree

    @property
    def root(self) -> Node:
        return self.tree.root_node

    def text(self, node: Node | None) -> str:
        return self.data[node.start_byte : node.end_byte].decode() if node else ""

    def field(self, node: Node, name: str) -> str:
        return self.text(node.child_by_field_name(name))

    def lineage(self, start: int, end: int) -> list[Node]:
        """Return the nodes that hold a range, from the root down to the smallest."""
        nodes = [self.root]
        smallest = self.root.descendant_for_byte_range(start, end)
        while smallest and nodes[-1] != smallest and (child := nodes[-1].child_with_descendant(smallest)):
            nodes.append(child)
        return nodes

    def line_start(self, offset: int) -> int:
        return self.data.rfind(b"\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.data.find(b"\n", offset)
        return len(self.data) if end < 0 else end

    def indent_at(self, offset: int) -> str:
        line = self.data[self.line_start(offset) : offset].decode()
        return line.removesuffix(line.lstrip())


def parse(path: str, text: str) -> ParsedFile | None:
    tree = LANGUAGES.parse(LANGUAGES.of(path), text, _PARSE_SECONDS)
    return ParsedFile(path, text.encode(), tree) if tree else None


@dataclass
class _LastParse:
    file: ParsedFile | None = None


@private_cache(_KEPT_TREES)
def _last_parse(path: str) -> _LastParse:
    return _LastParse()


def reparse(path: str, text: str) -> ParsedFile | None:
    """Do what `parse` does, but reuse the unchanged parts of the tree that this path had last."""
    last = _last_parse(path)
    data = text.encode()
    old_tree = _edited_tree(last.file, data) if last.file else None
    tree = LANGUAGES.parse(LANGUAGES.of(path), text, _PARSE_SECONDS, old_tree)
    if tree is None:
        return None
    last.file = ParsedFile(path, data, tree.copy())  # a tree must not be shared between threads
    return ParsedFile(path, data, tree)


def _edited_tree(old: ParsedFile, data: bytes) -> Tree:
    start = Prefix.similarity(old.data, data)
    same_end = Postfix.similarity(old.data[start:], data[start:])
    old_end = len(old.data) - same_end
    new_end = len(data) - same_end
    tree = old.tree.copy()
    tree.edit(start, old_end, new_end, _point(data, start), _point(old.data, old_end), _point(data, new_end))
    return tree


def _point(data: bytes, offset: int) -> tuple[int, int]:
    return data.count(b"\n", 0, offset), offset - data.rfind(b"\n", 0, offset) - 1
