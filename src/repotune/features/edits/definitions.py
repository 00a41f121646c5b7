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
_CLASS = re.compile(
    r"(?:abstract_)?(?:class|struct|enum|interface|trait|object|protocol|contract|impl|record)"
    r"(?:_(?:definition|declaration|item|specifier))?"
)
_NAME_TYPES = ("identifier", "name", "constant", "word", "variable", "plain_value")
_PARAMETERS = re.compile("^(?!type).*parameter|^arguments$|^patterns$|^list_of_port")

# These tree-sitter queries find the definitions that the pattern misses.
_DECLARATION = "(_ (variable_declarator name: (identifier) @name))"
_TOP_LEVEL = f"(program [{_DECLARATION} (export_statement {_DECLARATION})])"
_SQL_CREATIONS = [f"(create_{kind} (object_reference name: (_) @name))" for kind in ("table", "view", "function")]
_QUERIES = dict.fromkeys(("javascript", "typescript", "tsx", "vue", "svelte"), _TOP_LEVEL) | {
    "css": '(declaration (property_name) @name (#match? @name "^--")) (keyframes_name) @name',
    "elixir": """(call target: (identifier) @word (arguments . (call target: (identifier) @name))
                 (#any-of? @word "def" "defp" "defmacro"))""",
    "html": '(attribute (attribute_name) @key (quoted_attribute_value (attribute_value) @name) (#eq? @key "id"))',
    "powershell": "(function_statement (function_name) @name)",
    "python": "(module (expression_statement (assignment left: (identifier) @name)))",
    "sql": f"[{' '.join(_SQL_CREATIONS)}]",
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
    """The text of the parameter lists, without white space."""
    owner: str = ""
    """The class that a method belongs to."""

    @property
    def full_name(self) -> tuple[str, str]:
        return self.owner, self.name


@dataclass(frozen=True)
class Use:
    span: Span
    enclosing_class: str = ""


@dataclass(frozen=True)
class Redefinition:
    old: Definition
    new: Definition

    @property
    def is_rename(self) -> bool:
        return self.old.name != self.new.name


def definitions(text: str, language: str, languages: Languages) -> list[Definition] | None:
    """Return the text's definitions in order, or None if it does not parse, as in the middle of an edit."""
    tree = languages.parse(language, text)
    if tree is None or tree.root_node.has_error:
        return None
    source = text.encode()
    found = []
    for name in _defined_names(tree, language):
        defining = name.parent or name
        defining = defining.child_by_field_name("value") or defining  # `const ship = (crate) => ...`
        lists = (child for child in defining.named_children if _PARAMETERS.search(child.type))
        parameters = b"".join(source[child.start_byte : child.end_byte] for child in lists).decode()
        spelling = source[name.start_byte : name.end_byte].decode()
        found.append(Definition(spelling, "".join(parameters.split()), _class_around(name.parent or name, source)))
    return found


def redefinitions(before: list[Definition], after: list[Definition]) -> list[Redefinition]:
    """Return the definitions that have been renamed or given other parameters.

    A rename puts a new name in an old one's place, with the same parameters, and leaves the old name undefined.
    """
    if len(before) != len(after):
        return []
    old_names = {definition.full_name for definition in before}
    new_names = {definition.full_name for definition in after}

    def is_redefinition(old: Definition, new: Definition) -> bool:
        if old.name == new.name:
            return old.parameters != new.parameters
        is_replaced = old.full_name not in new_names and new.full_name not in old_names
        return is_replaced and old.parameters == new.parameters

    return [Redefinition(old, new) for old, new in zip(before, after, strict=True) if is_redefinition(old, new)]


def uses(name: str, text: str, language: str, languages: Languages) -> list[Use]:
    """Return where a name is used: outside strings and comments, and not where something of that name is defined."""
    tree = languages.parse(language, text)
    if tree is None:
        return []
    if language == "html":
        return [Use(match.span(1)) for match in _REFERENCE_TO_ID.finditer(text) if match[1] == name]
    definition_starts = {node.start_byte for node in _defined_names(tree, language)}
    source = text.encode()
    found = []
    start = 0
    start_byte = 0
    for match in re.finditer(rf"(?<!\w){re.escape(name)}(?!\w)", text):
        start_byte += len(text[start : match.start()].encode())
        start = match.start()
        node = tree.root_node.named_descendant_for_byte_range(start_byte, start_byte + len(name.encode()))
        if node and node.type.endswith(_NAME_TYPES) and start_byte not in definition_starts:
            found.append(Use(match.span(), _class_around(node, source)))
    return found


def _class_around(node: Node, source: bytes) -> str:
    """Return the name of the class that holds a node, or of a Go method's receiver type, or ""."""
    holder = node if node.type == "method_declaration" else node.parent
    while holder:
        name = None
        if holder.type == "method_declaration":
            name = holder.child_by_field_name("receiver")
        elif _CLASS.fullmatch(holder.type):
            name = holder.child_by_field_name("name") or holder.child_by_field_name("type")
        if name and name != node:
            without_arguments = re.split(r"[<\[]", source[name.start_byte : name.end_byte].decode())[0]
            return "".join(re.findall(r"\w+", without_arguments)[-1:])
        holder = holder.parent
    return ""


def _defined_names(tree: Tree, language: str) -> list[Node]:
    """Return the name nodes of the tree's definitions, in the order of the text."""
    defining_nodes = (node for node in descendants(tree.root_node) if _DEFINITION.fullmatch(node.type))
    names = list(filter(None, map(_name_of, defining_nodes)))
    if language in _QUERIES:
        cursor = QueryCursor(_compiled(tree.language, _QUERIES[language]))
        names += cursor.captures(tree.root_node).get("name", [])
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
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)
