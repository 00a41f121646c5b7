"""Commits that never happened, made from a file's syntax tree: one change, repeated wherever it applies."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from random import Random
from typing import TypeVar

from tree_sitter import Node

from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.features.edits.definitions import descendants
from repotune.features.edits.history import Commit, Revision

ByteSpan = tuple[int, int]
Replacements = list[tuple[ByteSpan, bytes]]
Value = TypeVar("Value")

_NAME = re.compile(rb"\b[A-Za-z_]\w{2,}")
_PART = re.compile(rb"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_CALLEE = re.compile(rb"(\w+)\s*$")
_LINE_WITH_A_WORD = re.compile(rb"(?m)^.*\w{3}.*\n")
_INDENT = re.compile(rb"(?m)^[ \t]*")

_MIN_BYTES = 3
_MAX_BYTES = 90  # of a node that is swapped, or of a line
_MAX_ITEM_BYTES = 49  # of a parameter or an argument that is added
_CALLEE_SEARCH_BYTES = 60
_INDENT_SEARCH_BYTES = 400
_MAX_COUNTED_REPEATS = 4
_RENAMED_PART_SHARE = 0.6
_INNER_SWAP_SHARE = 0.5
_DROPPED_LINE_SHARE = 0.6


class SyntheticCommits:
    """Draws commits for one file. Without a grammar, names are found by pattern, and only they and lines change."""

    def __init__(self, document: Document, languages: Languages) -> None:
        self._document = document
        text = document.text[document.start :]
        self._source = text.encode()
        tree = languages.parse(document.language, text)
        nodes = list(descendants(tree.root_node)) if tree else []
        short_nodes = [node for node in nodes if _is_short(node)]

        name_spans = [node.byte_range for node in short_nodes if node.type.endswith("identifier")]
        self._names = self._by_text(name_spans or [match.span() for match in _NAME.finditer(self._source)])
        self._name_parts = sorted({part.lower() for name in self._names for part in _PART.findall(name)}) or [b"new"]
        self._lines = self._by_text(match.span() for match in _LINE_WITH_A_WORD.finditer(self._source))

        self._expression_nodes = {node.byte_range: node for node in short_nodes if not _is_bare_name(node)}
        self._expressions = self._by_text(self._expression_nodes)
        self._texts_by_type: defaultdict[str, list[bytes]] = defaultdict(list)
        for node in short_nodes:
            self._texts_by_type[node.type].append(self._text(node.byte_range))

        self._lists_by_callee: defaultdict[bytes, list[Node]] = defaultdict(list)
        self._parameters: list[bytes] = []
        self._arguments: list[bytes] = []
        for node in nodes:
            if re.search("argument|parameter", node.type) and re.fullmatch(rb"(?s)\(.*\)", self._text(node.byte_range)):
                self._note_list(node)

    def draw(self, random: Random) -> Commit | None:
        weights: dict[Callable[[Random], Replacements], int] = {
            self._rename: 3,
            self._extend_signature: 2,
            self._swap_expression: 3,
            self._change_repeated_line: 2,
        }
        [plan] = random.choices(list(weights), list(weights.values()))
        versions = [self._source.decode(), self._replaced(plan(random)).decode()]
        random.shuffle(versions)
        revision = Revision.between(self._document.path, self._document.language, *versions)
        if len(revision.hunks) < 2:
            return None
        return Commit(f"made up in {revision.path}", (revision,))

    def _rename(self, random: Random) -> Replacements:
        name, spans = _draw_repeated(self._names, random)
        new_name = _draw_variant(name, random.choice(self._name_parts), random)
        if new_name in self._names:
            return []
        return [(span, new_name) for span in spans]

    def _extend_signature(self, random: Random) -> Replacements:
        """Add a parameter to a function, and an argument to each call of it."""
        _, lists = _draw_repeated(self._lists_by_callee, random)
        is_defined_here = any("parameter" in node.type for node in lists)
        items = self._parameters if is_defined_here else self._arguments
        if not items:
            return []
        item = random.choice(items)
        argument = self._argument_for(item) if is_defined_here else item
        return [self._append_item(node, item if "parameter" in node.type else argument) for node in lists]

    def _swap_expression(self, random: Random) -> Replacements:
        """Replace an expression by one of its own parts, or by another of its kind."""
        _, spans = _draw_repeated(self._expressions, random)
        if not spans:
            return []
        node = self._expression_nodes[spans[0]]
        parts = [inner for inner in descendants(node) if inner.type in ("identifier", node.type) and inner != node]
        if parts and random.random() < _INNER_SWAP_SHARE:
            new = self._text(random.choice(parts).byte_range)
        else:
            new = random.choice(self._texts_by_type[node.type])
        return [(span, new) for span in spans]

    def _change_repeated_line(self, random: Random) -> Replacements:
        """Remove a line that stands in several places, or give it a neighbour."""
        line, spans = _draw_repeated(self._lines, random)
        if not spans or random.random() < _DROPPED_LINE_SHARE:
            return [(span, b"") for span in spans]
        indent = line[: len(line) - len(line.lstrip())]
        same_indent = [other for other in self._lines if other.removeprefix(indent) == other.lstrip()]
        same_ending = [other for other in same_indent if other[-2:] == line[-2:]]
        neighbour = random.choice(same_ending)
        return [(span, line + indent + neighbour.lstrip()) for span in spans]

    def _note_list(self, node: Node) -> None:
        """Remember a list of parameters or arguments under the name before it, and remember its items."""
        before = self._source[max(0, node.start_byte - _CALLEE_SEARCH_BYTES) : node.start_byte]
        if callee := _CALLEE.search(before):
            self._lists_by_callee[callee[1]].append(node)
        known_items = self._parameters if "parameter" in node.type else self._arguments
        for item in _items_of(node):
            text = self._text(item.byte_range)
            if len(text) <= _MAX_ITEM_BYTES and b"\n" not in text:
                known_items.append(text)

    def _argument_for(self, parameter: bytes) -> bytes:
        match = _NAME.search(parameter)
        name = match[0] if match else parameter
        if b"=" in parameter and self._document.language == "python":
            return name + b"=" + name
        return name

    def _append_item(self, node: Node, item: bytes) -> tuple[ByteSpan, bytes]:
        items = _items_of(node)
        if not items:
            inside = node.start_byte + 1
            return (inside, inside), item
        end = items[-1].end_byte
        separator = b", "
        if items[-1].start_point[0] > node.start_point[0]:  # the list has its items on lines of their own
            indent = _INDENT.findall(self._source[max(0, end - _INDENT_SEARCH_BYTES) : end])[-1]
            separator = b",\n" + indent
        return (end, end), separator + item

    def _replaced(self, replacements: Replacements) -> bytes:
        """Return the source with the replacements made. Of two that overlap, only the first is made."""
        result = b""
        done = 0
        for (start, end), new in sorted(replacements):
            if start >= done:
                result += self._source[done:start] + new
                done = end
        return result + self._source[done:]

    def _text(self, span: ByteSpan) -> bytes:
        start, end = span
        return self._source[start:end]

    def _by_text(self, spans: Iterable[ByteSpan]) -> dict[bytes, list[ByteSpan]]:
        found = defaultdict(list)
        for start, end in spans:
            if _MIN_BYTES <= end - start <= _MAX_BYTES:
                found[self._source[start:end]].append((start, end))
        return dict(found)


def _is_short(node: Node) -> bool:
    return 0 < node.end_byte - node.start_byte <= _MAX_BYTES and node.start_point[0] == node.end_point[0]


def _is_bare_name(node: Node) -> bool:
    return node.type.endswith("identifier") and not node.named_child_count


def _items_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _draw_repeated(places: dict[bytes, list[Value]], random: Random) -> tuple[bytes, list[Value]]:
    """Draw a text that stands in several places, and return it with those places. Frequent texts are likelier."""
    repeated = [text for text in places if len(places[text]) > 1]
    if not repeated:
        return b"", []
    weights = [min(len(places[text]), _MAX_COUNTED_REPEATS) ** 2 for text in repeated]
    [text] = random.choices(repeated, weights)
    return text, places[text]


def _draw_variant(name: bytes, word: bytes, random: Random) -> bytes:
    """Draw a new name in the style of `name`, in which the lower-case `word` replaces a part or is added."""
    parts = list(_PART.finditer(name))
    if parts and random.random() < _RENAMED_PART_SHARE:
        part = random.choice(parts)
        return name[: part.start()] + _in_case_of(part[0], word) + name[part.end() :]
    if name.isupper() or name.islower():
        variant = random.choice([b"_" + name, word + b"_" + name, name + b"_" + word, word])
        return variant.upper() if name.isupper() else variant
    return name + word.title()


def _in_case_of(model: bytes, word: bytes) -> bytes:
    if model.isupper():
        return word.upper()
    if model.istitle():
        return word.title()
    return word
