"""The function that a renamed local belongs to, found by indentation, since a text in mid-edit may not parse."""

import re
from dataclasses import replace

from repotune.core.corpus.diffs import lines_of
from repotune.features.edits.changes import Change, EditContext
from repotune.features.edits.line_rules import indent_of
from repotune.features.edits.proposals import recent_changes
from repotune.features.edits.renames import renamed_by

_MAX_FUNCTION_LINES = 400
_MAX_LINE_CHARACTERS = 300
_HEADER = re.compile(
    r"\s*(?:\w+(?:\(\w+\))? )*(?:def|fn|fun|func|function)\b"
    r"|\s*(?!(?:if|for|while|switch|match|else|catch|try)\b)\w.*\)(?::[^=]*| const| =>| throws [\w, ]*)? *\{$"
)
_DECLARATIONS = (
    r"\b(?:let|mut|var|val|const|local|for|as) \(?(?:\w+, )*NAME\b",
    r"^\s*(?:\w+, )*NAME(?:, \w+)*(?:: [^=\n]+)? :?= ",
    r"^\s*(?!return\b)[\w<>\[\], ]+[ *&]NAME = ",  # int total = 0
)


def local_scope(context: EditContext) -> range | None:
    """Return the offsets of a function, if the last edit goes on with the rename of a local that it declares."""
    recent = recent_changes(context.history)
    names = renamed_by(recent[0]) if recent else {}
    if len(names) != 1:
        return None
    [name] = names.values()
    scopes = (_scope_of(name, change, context.text) for change in recent if renamed_by(change) == names)
    return next(filter(None, scopes), None)


def within_scope(context: EditContext) -> EditContext:
    """Return the context without the lines of other functions, if its region has some of the renamed local's."""
    scope = local_scope(context)
    if scope is None or scope.stop <= context.start or scope.start >= context.end:
        return context
    start = max(context.start, scope.start)
    end = min(context.end, scope.stop)
    return replace(context, start=start, end=end, cursor=min(max(context.cursor, start), end - 1))


def _scope_of(name: str, change: Change, text: str) -> range | None:
    """Return the offsets of the function in which the change's new text declares the name."""
    if not name.isidentifier() or len(change.new) > _MAX_LINE_CHARACTERS or text.count(change.new) != 1:
        return None
    lines = lines_of(text)
    line = text.count("\n", 0, text.index(change.new))
    is_parameter = _HEADER.match(lines[line]) and re.search(rf"\(.*\b{name}\b(?![(<])", lines[line])
    if not is_parameter and not any(re.search(form.replace("NAME", name), lines[line]) for form in _DECLARATIONS):
        return None
    header = line if is_parameter else _header_above(lines, line)
    if header is None:
        return None
    return range(sum(map(len, lines[:header])), sum(map(len, lines[: _function_end(lines, header)])))


def _header_above(lines: list[str], line: int) -> int | None:
    depth = len(indent_of(lines[line]))
    for number in reversed(range(max(0, line - _MAX_FUNCTION_LINES), line)):
        if _starts_a_statement(lines[number]) and len(indent_of(lines[number])) < depth:
            if _HEADER.match(lines[number][:_MAX_LINE_CHARACTERS]):
                return number
            depth = len(indent_of(lines[number]))
    return None


def _function_end(lines: list[str], header: int) -> int:
    depth = len(indent_of(lines[header]))
    for number in range(header + 1, len(lines)):
        if _starts_a_statement(lines[number]) and len(indent_of(lines[number])) <= depth:
            return number
    return len(lines)


def _starts_a_statement(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith((")", "{", "#", "//", "where"))
