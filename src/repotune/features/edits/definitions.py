"""What a file defines, which of that has been renamed or given other parameters, and where a name is used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from tree_sitter import Language, Node, Query, QueryCursor, Tree

from repotune.core.corpus.document import Span
from repotune.core.corpus.languages import Languages

# Most grammars name their nodes alike.
_DEFINITION = re.compile(
    r"(?:function|method|class|struct|enum|interface|trait|type|type_alias|const|object|protocol|contract|subroutine)"
    r"(?:_(?:definition|declaration|declarator|item|spec|specifier|signature|statement))?"
)
_NAME_TYPES = ("identifier", "name", "constant", "word", "variable", "plain_value")
_PARAMETERS = re.compile("^(?!type).*parameter|^arguments$|^patterns$|^list_of_port")

# What that pattern misses, as tree-sitter queries.
_DECLARATION = "(_ (variable_declarator name: (identifier) @name))"
_TOP_LEVEL = f"(program [{_DECLARATION} (export_statement {_DECLARATION})])"
_QUERIES = dict.fromkeys(("javascript", "typescript", "tsx", "vue", "svelte"), _TOP_LEVEL) | {
    "css": '(declaration (property_name) @name (#match? @name "^--")) (keyframes_name) @name',
    "elixir": """(call target: (identifier) @word (arguments . (call target: (identifier) @name))
                 (#any-of? @word "def" "defp" "defmacro"))""",
    "html": '(attribute (attribute_name) @key (quoted_attribute_value (attribute_value) @name) (#eq? @key "id"))',
    "powershell": "(function_statement (function_name) @name)",
    "python": "(module (expression_statement (assignment left: (identifier) @name)))",
    "sql": "[{}]".format(
        " ".join(f"(create_{kind} (object_reference name: (_) @name))" for kind in ("table", "view", "function"))
    ),
    "terraform": "(config_file (body (block (string_lit (template_literal) @name) . (block_start))))",
    "verilog": "[(module_ansi_header name: (_) @name) (module_nonansi_header name: (_) @name)]",
}
_REFERENCE_TO_ID = re.compile(
    r"""\s(?:href=["']#|(?:for|form|list|popovertarget|aria-(?:controls|describedby|labelledby))=["'])([^"']+)"""
)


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
    for name in _defined_names(tree, language):
        owner = name.parent or name
        owner = owner.child_by_field_name("value") or owner  # `const ship = (crate) => ...`
        lists = (child for child in owner.named_children if _PARAMETERS.search(child.type))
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
    if language == "html":
        return [match.span(1) for match in _REFERENCE_TO_ID.finditer(text) if match[1] == name]
    found, defining = [], {name.start_byte for name in _defined_names(tree, language)}
    for match in re.finditer(rf"(?<!\w){re.escape(name)}(?!\w)", text):
        start = len(text[: match.start()].encode())
        node = tree.root_node.named_descendant_for_byte_range(start, start + len(name.encode()))
        if node and node.type.endswith(_NAME_TYPES) and start not in defining:
            found.append(match.span())
    return found


def _defined_names(tree: Tree, language: str) -> list[Node]:
    """In their order."""
    named = (_name_of(node) for node in descendants(tree.root_node) if _DEFINITION.fullmatch(node.type))
    names = list(filter(None, named))
    if language in _QUERIES:
        names += QueryCursor(_compiled(tree.language, _QUERIES[language])).captures(tree.root_node).get("name", [])
    return sorted(names, key=lambda name: name.start_byte)


@cache
def _compiled(grammar: Language, query: str) -> Query:
    return Query(grammar, query)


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
