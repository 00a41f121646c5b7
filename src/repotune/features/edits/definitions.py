"""What a file defines, which of that has been renamed or given other parameters, and where a name is used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from repotune.core.corpus.document import Span
from repotune.core.corpus.languages import Languages

# The grammars name their nodes alike.
_DEFINITION = re.compile(
    r"(?:function|method|class|struct|enum|interface|trait|type|type_alias|const|object|protocol|contract|subroutine)"
    r"(?:_(?:definition|declaration|declarator|item|spec|specifier|signature|statement))?"
)
_NAME_TYPES = ("identifier", "name", "constant", "word")


@dataclass(frozen=True)
class Definition:
    name: str
    parameters: str
    """Without whitespace."""


@dataclass(frozen=True)
class Redefinition:
    old: Definition
    new: Definition

    @property
    def is_rename(self) -> bool:
        return self.old.name != self.new.name


def definitions(text: str, language: str, languages: Languages) -> list[Definition] | None:
    """In their order. None where the text does not parse, as in the middle of an edit."""
    if (tree := languages.parse(language, text)) is None or tree.root_node.has_error:
        return None
    source, found = text.encode(), []
    for node in descendants(tree.root_node):
        if _DEFINITION.fullmatch(node.type) and (name := _name_of(node)):
            lists = (child for child in node.named_children if re.search("^(?!type).*parameter", child.type))
            parameters = b"".join(source[child.start_byte : child.end_byte] for child in lists).decode()
            found.append(Definition(source[name.start_byte : name.end_byte].decode(), "".join(parameters.split())))
    return found


def redefinitions(before: list[Definition], after: list[Definition]) -> list[Redefinition]:
    """A rename puts a new name in an old one's place, with the same parameters, and leaves the old name undefined."""
    if len(before) != len(after):
        return []
    old_names, new_names = ({definition.name for definition in side} for side in (before, after))

    def is_one(old: Definition, new: Definition) -> bool:
        if old.name == new.name:
            return old.parameters != new.parameters
        return old.parameters == new.parameters and old.name not in new_names and new.name not in old_names

    return [Redefinition(old, new) for old, new in zip(before, after, strict=True) if is_one(old, new)]


def uses(name: str, text: str, language: str, languages: Languages) -> list[Span]:
    """Outside strings and comments, and not where something of that name is defined."""
    if (tree := languages.parse(language, text)) is None:
        return []
    found = []
    for match in re.finditer(rf"(?<!\w){re.escape(name)}(?!\w)", text):
        start = len(text[: match.start()].encode())
        node = tree.root_node.named_descendant_for_byte_range(start, start + len(name.encode()))
        parent = node.parent if node else None
        defines = parent is not None and _DEFINITION.fullmatch(parent.type) and _name_of(parent) == node
        if node and node.type.endswith(_NAME_TYPES) and not defines:
            found.append(match.span())
    return found


def _name_of(node: Node) -> Node | None:
    if node.type.endswith("_specifier") and node.child_by_field_name("body") is None:  # C's `struct point p;`
        return None
    name = node.child_by_field_name("name") or node.child_by_field_name("declarator")
    return name if name and name.type.endswith(_NAME_TYPES) else None


def descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)
