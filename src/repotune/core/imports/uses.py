"""Finding the names that a suggestion uses and that its file does not bind. The file need not parse."""

import re
import time
from collections.abc import Iterator

from tree_sitter import Node

from repotune.core.imports.parsing import ParsedFile
from repotune.core.imports.syntax import FOLLOWER, ImportSyntax, NameUse

_SEARCH_SECONDS = 0.25  # of the thread's own time; a name that is not settled by then is taken to be bound
_NEARBY_BYTES = 200

_WORD = re.compile(rb"[\w$\x80-\xff]+")
_CHAIN_BACKWARDS = re.compile(rb"(?:[\w$\x80-\xff]|\.|::)*")
_FOLLOWER = re.compile(FOLLOWER.encode())
_MEMBER_SIGN = re.compile(rb"(?:(?<!\.)\.|::)\s*\Z")
_LAST_WORD = re.compile(rb"(\w+)[ \t]+\Z")
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_ASSIGNMENT = re.compile(rb"[ \t]*(?::=|=(?!=))")


def unbound_uses(file: ParsedFile, start: int, end: int, syntax: ImportSyntax) -> Iterator[NameUse]:
    """Yield the first use of each unbound name in a range, which takes in the `a.b` that the range continues."""
    if _WORD.match(file.data, start, end) or file.data.startswith((b".", b"::", b"("), start):
        chain = _CHAIN_BACKWARDS.match(file.data[max(0, start - _NEARBY_BYTES) : start][::-1])
        start -= chain.end() if chain else 0
    seen: set[str] = set()
    deadline = time.thread_time() + _SEARCH_SECONDS
    for word in _WORD.finditer(file.data, start):
        if word.start() >= end or time.thread_time() > deadline:
            return
        name = word[0].decode(errors="replace")
        follower = _follower(file, word.end())
        if name in seen or name in syntax.builtins or not syntax.is_importable(name, follower):
            continue
        lineage = file.lineage(*word.span())
        if not _is_name(lineage[-1], word[0], syntax) or _is_member(file, word.start()) or syntax.labels.hold(lineage):
            continue
        seen.add(name)
        use = NameUse(name, word.start(), follower, lineage)
        if not _is_bound(file, use, syntax, deadline) and not _is_doubtful(file, use, syntax):
            yield use


def occurrences(file: ParsedFile, name: str) -> Iterator[list[Node]]:
    """Yield the lineage of each place where the file has a word, even in a comment or a string."""
    for word in re.finditer(re.escape(name.encode()) + rb"(?![\w$])", file.data):
        if word.start() == 0 or not _WORD.match(file.data, word.start() - 1, word.start()):
            yield file.lineage(*word.span())


def _is_name(node: Node, word: bytes, syntax: ImportSyntax) -> bool:
    return node.type in syntax.name_types and node.end_byte - node.start_byte == len(word)


def _follower(file: ParsedFile, offset: int) -> str:
    follower = _FOLLOWER.match(file.data, offset)
    return follower[0].decode() if follower else ""


def _text_before(file: ParsedFile, offset: int) -> bytes:
    return file.data[max(file.line_start(offset), offset - _NEARBY_BYTES) : offset]


def _is_member(file: ParsedFile, offset: int) -> bool:
    return _MEMBER_SIGN.search(_text_before(file, offset)) is not None


def _is_bound(file: ParsedFile, use: NameUse, syntax: ImportSyntax, deadline: float) -> bool:
    """Return whether the name may be bound anywhere in the file. An import would then be hidden, or would hide that."""
    lineages = occurrences(file, use.name)
    return any(time.thread_time() > deadline or _binds(file, lineage, use, syntax) for lineage in lineages)


def _binds(file: ParsedFile, lineage: list[Node], use: NameUse, syntax: ImportSyntax) -> bool:
    for ancestor in lineage[:-2]:
        if ancestor.type == syntax.module_type and ancestor not in use.lineage:
            return False
    for ancestor in lineage:
        if ancestor.type in syntax.statement_types:
            return ancestor.has_error or any(found.name == use.name for found in syntax.read(file, ancestor))
    if syntax.bindings.hold(lineage):
        return True
    if lineage[-1].type not in syntax.name_types:
        return False
    is_in_macro = lineage[-2].type == "token_tree"  # whose code is not parsed
    return (file.root.has_error or is_in_macro) and _looks_bound(file, lineage, use, syntax)


def _looks_bound(file: ParsedFile, lineage: list[Node], use: NameUse, syntax: ImportSyntax) -> bool:
    """Judge by the text alone, since a bracket that is still open can make a definition parse as anything."""
    node = lineage[-1]
    before = _text_before(file, node.start_byte)
    last_word = _LAST_WORD.search(before)
    if last_word and last_word[1].decode() in syntax.declaring_words:
        return True
    if not before.strip() and _ASSIGNMENT.match(file.data, node.end_byte):
        return True
    if _is_member(file, node.start_byte):
        return False
    is_misparsed = any(ancestor.has_error for ancestor in lineage[-3:-1])
    return is_misparsed and not _follower(file, node.end_byte) and not use.name[0].isupper()


def _is_doubtful(file: ParsedFile, use: NameUse, syntax: ImportSyntax) -> bool:
    if any(node.type in syntax.statement_types for node in use.lineage):
        return True
    line = file.data[file.line_start(use.start) : file.line_end(use.start)].decode().strip()
    if line == use.name and use.lineage[-2].type == "expression_statement":
        return True  # an assignment may follow
    if not file.root.has_error:
        return False
    text = file.data.decode()
    offset = len(file.data[: use.start].decode())
    if syntax.find_definition(use.name, text):
        return True
    unindented = _INDENT.sub("", text[: offset + 1])
    if any(statement.end() == len(unindented) for statement in syntax.statement.finditer(unindented)):
        return True  # the name is in an import that is still being written
    if _is_in_broken_import(file, use.name, text, syntax):
        return True
    for literal in syntax.literals.finditer(text):
        if literal.end() > offset:
            return literal.start() < offset
    return False


def _is_in_broken_import(file: ParsedFile, name: str, text: str, syntax: ImportSyntax) -> bool:
    """Return whether an import that the parser has missed holds the name."""
    parsed_starts = {node.start_byte for node in syntax.statements(file.root)}
    for statement in syntax.statement.finditer(text):
        holds_name = name in re.findall(r"[\w$]+", statement[0])
        if holds_name and len(text[: statement.start()].encode()) not in parsed_starts:
            return True
    return False
