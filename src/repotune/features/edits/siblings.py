"""A new member, added where its siblings are listed: a case of a switch, a field of a constructor, an export."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from repotune.core.corpus.diffs import lines_of
from repotune.core.prompt.ownership import private_cache
from repotune.features.edits.changes import NAME, Change
from repotune.features.edits.line_rules import entry_end, indent_of
from repotune.features.edits.spellings import respell

_MAX_MEMBERS = 4
_MAX_ENTRY_LINES = 5
_COMMENT = re.compile(r"\s*(?:#|//|/\*|\*|--)")
_SEPARATOR = r"(?:,| \|\|?| or) "
_PLACEHOLDER = "placeholder"
_NO_MEMBERS = {"self", "cls", "_", "import", "from", "use", "return", "raise", "assert", "defer", "pass", "break"}

# These are the forms of an item within a line, and of a line that declares a member: with its type first, or not.
_ITEM = re.compile(rf"""(?<![\w.])["']?(?P<name>{NAME})["']?(?:: [\w.\[\]]+)?(?: ?= ?[\w."']+)?""")
_DECLARATIONS = (
    re.compile(rf"\s+(?:[\w<>\[\]*]+ +)+\*?(?P<name>{NAME})(?: = .*)?;$"),
    re.compile(
        rf"""\s*(?:(?:pub|case|readonly|private|public|val) |\| |self\.|this\.)*["']?(?P<name>{NAME})["']?"""
        r"(?:[,;]?$|\??: | += |\(.*\),$| +[\w*\[\]().]+(?: = .*| +`.*`| +//.*)?$)"
    ),
)


@dataclass(frozen=True)
class _Member:
    name: str
    sibling: str
    counterparts: Mapping[str, str]
    """The member's own word for each of the sibling's, such as its name, its type and its value."""


def siblings_of(change: Change) -> set[str]:
    return {member.sibling for member in _new_members(change)}


def with_new_members(change: Change, region: str) -> Iterator[str]:
    """Yield the region with the change's new members added, for each place that lists two of their siblings."""
    new_members = _new_members(change)
    if not new_members:
        return
    sibling = new_members[0].sibling
    elders = _elder_siblings(change) - {sibling}
    lines = lines_of(region)
    end = 0
    for number, line in enumerate(lines):
        if number < end or not _mentions(line, sibling) or _COMMENT.match(line):
            continue
        block = _block_around(lines, number)
        members = [member for member in new_members if not _mentions(block, member.name)]
        if not members:
            continue
        if any(_mentions(line, elder) for elder in elders):
            yield "".join([*lines[:number], _listed_in_line(members, line), *lines[number + 1 :]])
        elif any(_has_entry_like(block, line, sibling, elder) for elder in elders):
            end = entry_end(lines, number)
            if end - number <= _MAX_ENTRY_LINES:
                yield "".join([*lines[:number], *_entries(members, lines, number, end), *lines[end:]])


def _elder_siblings(change: Change) -> set[str]:
    """Return the names that are declared beside the new members: in their line, or else in the lines just above."""
    if change.new.count("\n") == 1:
        listed = re.split(r"[(\[{]| = | import ", change.old)[-1]
        return {item["name"] for item in _ITEM.finditer(listed)} - _NO_MEMBERS
    indent = indent_of(change.old)
    above = takewhile(lambda line: line.startswith(indent) or not line.strip(), reversed(lines_of(change.preceding)))
    pairs = (_member_like(change.old, line) for line in above if indent_of(line) == indent)
    return {member.name for member in pairs if member}


@private_cache(64)
def _new_members(change: Change) -> list[_Member]:
    """Return what the change adds after a sibling, on lines of their own or in the sibling's line."""
    old = lines_of(change.old)
    new = lines_of(change.new)
    if len(old) != 1 or not new:
        return []
    if len(new) == 1:
        return _members_in_line(old[0], new[0])
    if old[0].rstrip(",\n") != new[0].rstrip(",\n"):
        return []
    added = [line for line in new[1:] if indent_of(line) == indent_of(old[0]) and not _COMMENT.match(line)]
    members = [member for line in added if (member := _member_like(old[0], line))]
    if len(members) > _MAX_MEMBERS:
        return []
    return [member for member in members if member.sibling == members[0].sibling]


def _members_in_line(old: str, new: str) -> list[_Member]:
    items = list(_ITEM.finditer(new))
    for previous, item in pairwise(items):
        is_next = re.fullmatch(_SEPARATOR, new[previous.end() : item.start()])
        if is_next and new[: previous.end()] + new[item.end() :] == old and previous["name"] not in _NO_MEMBERS:
            return [_Member(item["name"], previous["name"], {previous["name"]: item["name"]})]
    return []


def _member_like(sibling_line: str, line: str) -> _Member | None:
    """Return the member that a line declares, if the line above it declares one in the same way."""
    for declaration in _DECLARATIONS:
        sibling = declaration.match(sibling_line)
        member = declaration.match(line)
        if sibling and member and sibling["name"] != member["name"]:
            if {sibling_line.split()[0], line.split()[0], sibling["name"], member["name"]} & _NO_MEMBERS:
                return None
            counterparts = _counterparts(sibling_line, line) | {sibling["name"]: member["name"]}
            return _Member(member["name"], sibling["name"], counterparts)
    return None


def _counterparts(sibling_line: str, line: str) -> dict[str, str]:
    """Return the line's word for each of the sibling's, if the two lines differ in nothing else."""
    if re.sub(r"\w+| ", "", sibling_line.rstrip(",\n")) != re.sub(r"\w+| ", "", line.rstrip(",\n")):
        return {}
    pairs = zip(re.findall(r"\w+", sibling_line), re.findall(r"\w+", line), strict=False)
    return {theirs: ours for theirs, ours in pairs if theirs != ours}


def _mentions(text: str, name: str) -> bool:
    return respell({name: _PLACEHOLDER}, text) != text


def _block_around(lines: Sequence[str], number: int) -> str:
    """Return the lines around one that are indented at least as far. A line at the margin ends at a blank one."""
    indent = indent_of(lines[number])

    def belongs(line: str) -> bool:
        return line.startswith(indent) if line.strip() else bool(indent)

    above = list(takewhile(belongs, reversed(lines[:number])))
    return "".join([*reversed(above), *takewhile(belongs, lines[number:])])


def _listed_in_line(members: Sequence[_Member], line: str) -> str:
    """Return the line with the members after their sibling, if that is an item of a list in it."""
    sibling = re.escape(members[0].sibling)
    item = rf"""(?:{sibling}(?:=|: ))?["']?(?:\w+(?:\.|::))*{sibling}["']?"""
    after_another = rf"(?P<separator>{_SEPARATOR})(?P<item>{item})(?=[,;)\]}}\n]|:\n| [|}}]| =>| or )"
    before_another = rf"(?<=[(\[{{ ])(?P<item>{item})(?=(?P<separator>{_SEPARATOR}))"
    match = re.search(after_another, line) or re.search(before_another, line)
    if match is None:
        return line
    added = "".join(match["separator"] + respell(member.counterparts, match["item"]) for member in members)
    return line[: match.end()] + added + line[match.end() :]


def _has_entry_like(block: str, line: str, sibling: str, elder: str) -> bool:
    """Return whether a line of the block starts as `line` does, but for naming the elder in the sibling's place."""
    start = _start_of_entry(line, sibling)
    return any(_start_of_entry(other, elder) == start for other in lines_of(block) if _mentions(other, elder))


def _start_of_entry(line: str, name: str) -> str:
    start = respell({name: _PLACEHOLDER}, line).lower().partition(_PLACEHOLDER)[0]
    return re.sub(r"^(\s*)(?:(?:\} )?else |el)if\b", r"\1if", start)


def _entries(members: Sequence[_Member], lines: Sequence[str], start: int, end: int) -> list[str]:
    """Return the sibling's entry and one for each member. A list that has no comma after its last entry keeps none."""
    entry = "".join(lines[start:end])
    entries = [entry, *(respell(member.counterparts, entry) for member in members)]
    is_in_list = start > 0 and lines[start - 1].endswith(",\n") and indent_of(lines[start - 1]) == indent_of(entry)
    if is_in_list and not entry.endswith(",\n"):
        entries[:-1] = [text.removesuffix("\n") + ",\n" for text in entries[:-1]]
    return entries
