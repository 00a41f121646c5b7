"""Where a person would put an import: in a statement's list, among the other statements, or as the file's first."""

import re
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tree_sitter import Node

from repotune.core.imports.parsing import ParsedFile
from repotune.core.prompt.sharing import shared_length

_MAX_ATTACHED_NODES = 32
_BLANK_LINE = re.compile(rb"\n[ \t]*\n")
_FILE_PRAGMA = re.compile(r"#!|#.*coding[:=]|//!|/\*!|/// *<|.*@(ts-nocheck|jsx)|/\* *eslint-disable")

_ORDERS: tuple[Callable[[str], Any], ...] = (
    lambda key: (not (key.isupper() and len(key) > 1), not key[:1].isupper(), key.lower()),  # isort's
    str.lower,
    str,
    lambda key: (key != "self", key),  # rustfmt's
    lambda key: (key != "self", key[:1].isupper(), key.isupper(), key),  # rustfmt's before 2024
)


@dataclass(frozen=True)
class Splice:
    offset: int
    text: str


@dataclass(frozen=True)
class ImportRank:
    section: int
    """The number of the group that formatters put a statement in, such as the standard library's."""
    key: str
    """The text by which the statements of a group are sorted."""


def add_to_list(file: ParsedFile, items: Sequence[Node], text: str) -> Splice:
    """Add an item to a list with commas, in its order if it has one, and on its own line if the others are."""
    keys = [file.text(item).removeprefix("type ") for item in items]
    position = _sorted_position(keys, text.removeprefix("type "))
    indent = file.indent_at(items[0].start_byte)
    is_one_a_line = all(file.line_start(item.start_byte) + len(indent) == item.start_byte for item in items)
    separator = f",\n{indent}" if is_one_a_line else ", "
    if position < len(items):
        return Splice(items[position].start_byte, text + separator)
    end = items[-1].end_byte
    rest_of_line = file.data[end : file.line_end(end)]
    if is_one_a_line and re.fullmatch(rb", *(#.*|//.*)?", rest_of_line):  # a comment stays with its own item
        return Splice(file.line_end(end), f"\n{indent}{text},")
    return Splice(end, separator + text)


def add_statement(
    file: ParsedFile, ranked: Sequence[tuple[Node, ImportRank]], text: str, rank: ImportRank, spaced: bool = True
) -> Splice:
    """Add a statement beside the most similar ones. If sections are `spaced`, a new one gets a blank line."""
    peers = [(node, other.key) for node, other in ranked if other.section == rank.section]
    if not peers:
        earlier = [node for node, other in ranked if other.section < rank.section]
        has_sections = len({other.section for _, other in ranked}) > 1
        is_one_mixed_group = has_sections and _adjoin(file, ranked[0][0], ranked[-1][0])
        gap = "\n" if spaced and not is_one_mixed_group else ""
        return _below(file, earlier[-1], text, gap) if earlier else _above(file, ranked[0][0], text, gap)

    closest, _ = max(peers, key=lambda peer: shared_length(peer[1].encode(), rank.key.encode()))
    blank_lines = [blank.start() for blank in _BLANK_LINE.finditer(file.data, 0, peers[-1][0].end_byte)]
    paragraph = bisect(blank_lines, closest.start_byte)
    group = [(node, key) for node, key in peers if bisect(blank_lines, node.start_byte) == paragraph]
    position = _sorted_position([key for _, key in group], rank.key)
    return _below(file, group[position - 1][0], text) if position else _above(file, group[0][0], text)


def add_first_statement(
    file: ParsedFile, text: str, is_preamble: Callable[[Node], bool], blank_lines_below: int = 1
) -> Splice:
    """Add a file's first import, below its preamble and its opening comments, but above a comment on its first code."""
    end = 0
    for node in file.root.children:
        node_end = node.start_byte + len(file.text(node).rstrip().encode())
        if "comment" not in node.type and not is_preamble(node):
            break
        stands_apart = _BLANK_LINE.match(file.data, node_end) and not file.text(node).startswith("///")
        if is_preamble(node) or stands_apart or _FILE_PRAGMA.match(file.text(node)):
            end = file.line_end(node_end)
    below = file.data[end:]
    num_breaks = below[: len(below) - len(below.lstrip())].count(b"\n")
    padding = "\n" * (blank_lines_below + 1 - num_breaks)
    return Splice(end, f"\n\n{text}{padding}") if end else Splice(0, text + padding)


def _sorted_position(keys: Sequence[str], key: str) -> int:
    """Return where a key belongs in the first usual order that the keys are in, or else their end."""
    for order in _ORDERS:
        ordered = [order(other) for other in keys]
        if ordered == sorted(ordered):
            return sum(other <= order(key) for other in ordered)
    return len(keys)


def _adjoin(file: ParsedFile, first: Node, second: Node) -> bool:
    start, end = sorted((first.start_byte, second.start_byte))
    return not _BLANK_LINE.search(file.data, start, end)


def _below(file: ParsedFile, node: Node, text: str, gap: str = "") -> Splice:
    return Splice(file.line_end(node.end_byte), f"\n{gap}{file.indent_at(node.start_byte)}{text}")


def _above(file: ParsedFile, node: Node, text: str, gap: str = "") -> Splice:
    """Add a line above a statement, and above the attributes and comments that belong to it."""
    first_code = next(child for child in file.root.children if "comment" not in child.type)
    for _ in range(_MAX_ATTACHED_NODES):
        previous = node.prev_named_sibling
        if previous is None or not _belongs_to_next(file, previous, node, previous.end_byte <= first_code.start_byte):
            break
        node = previous
    return Splice(node.start_byte, f"{text}\n{gap}{file.indent_at(node.start_byte)}")


def _belongs_to_next(file: ParsedFile, node: Node, next_node: Node, opens_file: bool) -> bool:
    if node.type == "attribute_item":
        return True
    text = file.text(node)
    if "comment" not in node.type or _FILE_PRAGMA.match(text):
        return False
    if re.search("next-line|@ts-", text):
        return True
    starts_line = not file.data[file.line_start(node.start_byte) : node.start_byte].strip()
    return starts_line and not opens_file and _adjoin(file, node, next_node)
