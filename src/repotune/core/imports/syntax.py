"""The terms in which all languages' imports are described."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from repotune.core.imports.parsing import ParsedFile

FOLLOWER = r"(?:(?:\.|::)\w+)+|\.|::|\(|!(?!=)|"
"""The pattern of what follows a name and shows how it is used: its members, a call, a macro's mark, or nothing."""

SLASH_COMMENTS = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
DOUBLE_QUOTED = r'"(?:[^"\\\n]|\\.)*"?'
SINGLE_QUOTED = r"'(?:[^'\\\n]|\\.)*'?"
TRIPLE_QUOTED = r'"""(?s:.*?)(?:"""|\Z)'
WILDCARD = "*"


@dataclass(frozen=True)
class Import:
    name: str
    """The name that the import binds, or `WILDCARD`."""
    module: str
    """The module as the importing file writes it."""
    member: str = ""
    """The name within the module. It is empty if the module itself is bound."""
    modifier: str = ""
    """A keyword such as `static` or `type`."""
    target: str = ""
    """The module's place in the repository, which is the same from any file. It is empty for another's module."""

    @property
    def origin(self) -> tuple[str, str]:
        return self.target or self.module, self.member


@dataclass(frozen=True)
class NameUse:
    name: str
    start: int
    follower: str
    lineage: Sequence[Node]
    """The nodes that hold the name, from the root down to its own."""

    @property
    def first_member(self) -> str:
        return member_in(self.follower)


def member_in(follower: str) -> str:
    member = re.search(r"\w+", follower)
    return member[0] if member else ""


class NodePlaces:
    """A set of places in a syntax tree.

    A place lists a node's nearest ancestors, the outermost first. Each is a node type, with the field after a dot if
    that matters: `for_statement.left`, or `case_pattern dotted_name`.
    """

    def __init__(self, places: str) -> None:
        """The places are separated by commas."""
        self._by_parent: dict[str, list[list[str]]] = defaultdict(list)
        for place in places.split(","):
            steps = place.split()
            self._by_parent[steps[-1].partition(".")[0]].append(steps[::-1])

    def hold(self, lineage: Sequence[Node]) -> bool:
        """Return whether the last node of a lineage is in one of the places."""
        if len(lineage) < 2:
            return False
        return any(_follows(lineage, steps) for steps in self._by_parent.get(lineage[-2].type, ()))


def _follows(lineage: Sequence[Node], steps: Sequence[str]) -> bool:
    if len(steps) >= len(lineage):
        return False
    for height, step in enumerate(steps, 1):
        node_type, _, field = step.partition(".")
        parent = lineage[-height - 1]
        if parent.type != node_type or (field and lineage[-height] not in parent.children_by_field_name(field)):
            return False
    return True


@dataclass(frozen=True, eq=False)
class ImportSyntax:
    languages: tuple[str, ...]
    builtins: frozenset[str]
    """The names that never need an import."""
    name_types: frozenset[str]
    """The types of the nodes that are names, and not fields or labels."""
    bindings: NodePlaces
    labels: NodePlaces
    """The places in which a name is neither bound nor used."""
    declaring_words: frozenset[str]
    """The keywords after which a name is new, even in code that does not parse."""
    literals: re.Pattern[str]
    """The pattern of comments and strings, including those that are not closed."""
    statement_types: frozenset[str]
    statement: re.Pattern[str]
    """The pattern of an import statement at the top level. It tells how much of another file must be parsed."""
    read: Callable[[ParsedFile, Node], list[Import]]
    """The function that returns the imports of one statement."""
    definition: str
    """The pattern of the start of a line that defines NAME for other files."""
    defining_words: tuple[str, ...]
    """The keywords that stand right before a name in its definition, by which the index finds that."""
    is_importable: Callable[[str, str], bool] = lambda name, follower: True
    """The test of whether a name with this follower is of a kind that imports bind."""
    module_type: str = ""
    """The type of a node that is a module within a file, and so has its own imports."""

    def statements(self, parent: Node) -> list[Node]:
        return [node for node in parent.children if node.type in self.statement_types]

    def imports(self, file: ParsedFile, parent: Node) -> list[Import]:
        return [found for node in self.statements(parent) for found in self.read(file, node)]

    def find_definition(self, name: str, code: str) -> str:
        found = re.search(self.definition.replace("NAME", re.escape(name)), code, re.MULTILINE)
        return found[0] if found else ""
