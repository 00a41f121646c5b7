"""Go's imports. Only a package qualifier, as in `strings.Split`, needs one."""

import posixpath
import re
from dataclasses import replace

from tree_sitter import Node

from repotune.core.imports.dialect import UnboundName
from repotune.core.imports.parsing import ParsedFile
from repotune.core.imports.placing import ImportRank, Splice, add_first_statement, add_statement
from repotune.core.imports.repository import RepositoryView, Witness, is_within
from repotune.core.imports.syntax import (
    DOUBLE_QUOTED,
    SINGLE_QUOTED,
    SLASH_COMMENTS,
    WILDCARD,
    Import,
    ImportSyntax,
    NodePlaces,
)

_ALIAS = "alias"


def _specs(statement: Node) -> list[Node]:
    nodes = [node for child in statement.children for node in (child, *child.children)]
    return [node for node in nodes if node.type == "import_spec"]


def _read_spec(file: ParsedFile, spec: Node) -> Import:
    path = file.field(spec, "path").strip('"`')
    if alias := file.field(spec, "name"):
        return Import(WILDCARD if alias == "." else alias, path, modifier=_ALIAS)
    return Import(_package_name(path), path)


def _package_name(path: str) -> str:
    """Return the name that goimports assumes for a package."""
    last = re.sub(r"/v\d+$", "", path).rpartition("/")[2]
    return re.split(r"\W", last.removeprefix("go-"))[0]


SYNTAX = ImportSyntax(
    languages=("go",),
    builtins=frozenset(["C", "_"]),
    name_types=frozenset(["identifier", "package_identifier", "type_identifier"]),
    bindings=NodePlaces(
        """parameter_declaration.name, variadic_parameter_declaration.name, var_spec.name, const_spec.name,
        type_spec.name, type_alias.name, function_declaration.name, type_parameter_declaration.name,
        short_var_declaration.left expression_list, range_clause.left expression_list,
        receive_statement.left expression_list, type_switch_statement.alias expression_list"""
    ),
    labels=NodePlaces("package_clause"),
    declaring_words=frozenset(["var", "const", "type", "func"]),
    literals=re.compile(rf"{SLASH_COMMENTS}|`[^`]*`?|{DOUBLE_QUOTED}|{SINGLE_QUOTED}"),
    statement_types=frozenset(["import_declaration"]),
    statement=re.compile(r"^import *(?:\((?:\n\t.*|\n(?=\n))*(?:\n\))?|.*)", re.MULTILINE),
    read=lambda file, statement: [_read_spec(file, spec) for spec in _specs(statement)],
    definition=r"^(?:(?:func|type|var|const) |(?:type|var|const) \(\n(?:(?:\t.*)?\n)*?\t)NAME\b",
    defining_words=(),
    is_importable=lambda name, follower: follower[:1] == "." and follower[1:2].isupper(),
)


def needs_import(unbound: UnboundName) -> bool:
    if any(found.name == WILDCARD for found in unbound.own_imports):
        return False
    folder = posixpath.dirname(unbound.file.path)
    witnesses = unbound.testimony.witnesses
    return not any(witness.definition and posixpath.dirname(witness.path) == folder for witness in witnesses)


def rebased(unbound: UnboundName, found: Import, witness: Witness) -> Import | None:
    root, module = _module_of(unbound.file.path, unbound.repository)
    if not _may_import(unbound, found.module):
        return None
    if module and is_within(found.module, module):
        return replace(found, target=found.module)
    is_standard = "." not in found.module.partition("/")[0]
    if not is_standard and witness.path.endswith("_test.go") and not unbound.file.path.endswith("_test.go"):
        return None
    if is_standard or root == _module_of(witness.path, unbound.repository)[0]:
        return found
    required = unbound.repository.text_of(posixpath.join(root, "go.mod")).split()
    return found if any(is_within(found.module, word) for word in required) else None


def from_definitions(unbound: UnboundName) -> list[Import]:
    repository = unbound.repository
    use = unbound.use
    root, module = _module_of(unbound.file.path, repository)
    if not module or not repository.has_phrase(f"package {use.name}"):
        return []
    paths = set()
    for witness in repository.testimony(use.first_member, unbound.file.path, SYNTAX).witnesses:
        is_exported = witness.definition and witness.package == use.name and not witness.path.endswith("_test.go")
        if is_exported and _module_of(witness.path, repository)[0] == root:
            paths.add(_import_path(witness.path, repository))
    return [Import(use.name, path, target=path) for path in sorted(paths) if _may_import(unbound, path)]


def splices(unbound: UnboundName, chosen: Import) -> list[Splice]:
    file = unbound.file
    text = f'{chosen.name} "{chosen.module}"' if chosen.modifier else f'"{chosen.module}"'
    # The comment above `import "C"` is C code, so that statement stays alone.
    statements = [node for node in SYNTAX.statements(file.root) if '"C"' not in file.text(node)]
    if any(node.has_error for node in statements) or not _own_package(file):
        return []
    blocks = [node for node in statements if node.children[-1].type == "import_spec_list" and _specs(node)]
    if blocks:
        if b"\n" not in file.data[blocks[0].start_byte : _specs(blocks[0])[0].start_byte]:
            return []
        ranked = [(spec, _rank(_read_spec(file, spec))) for spec in _specs(blocks[0])]
        return [add_statement(file, ranked, text, _rank(chosen))]
    specs = [spec for statement in statements for spec in _specs(statement)]
    if len(specs) == 1:
        return _as_block(file, specs[0], text, _rank(chosen))
    if specs:
        ranked = [(spec.parent or spec, _rank(_read_spec(file, spec))) for spec in specs]
        return [add_statement(file, ranked, f"import {text}", _rank(chosen))]
    return [add_first_statement(file, f"import {text}", lambda node: node.type == "package_clause")]


def _as_block(file: ParsedFile, spec: Node, text: str, rank: ImportRank) -> list[Splice]:
    other = _rank(_read_spec(file, spec))
    separator = "\n\t" if other.section == rank.section else "\n\n\t"
    line_end = file.line_end(spec.end_byte)
    if (rank.section, rank.key) < (other.section, other.key):
        return [Splice(spec.start_byte, f"(\n\t{text}{separator}"), Splice(line_end, "\n)")]
    return [Splice(spec.start_byte, "(\n\t"), Splice(line_end, f"{separator}{text}\n)")]


def _rank(found: Import) -> ImportRank:
    return ImportRank(int("." in found.module.partition("/")[0]), found.module)


def _own_package(file: ParsedFile) -> str:
    clauses = [node for node in file.root.children if node.type == "package_clause"]
    return file.text(clauses[0].children[-1]) if clauses else ""


def _module_of(path: str, repository: RepositoryView) -> tuple[str, str]:
    """Return the folder and the name of the module that a file is in. The name is "" if it is unknown."""
    root = repository.nearest(path, "go.mod") or ""
    line = re.search(r"(?m)^module +([\w./~-]+) *(//.*)?$", repository.text_of(posixpath.join(root, "go.mod")))
    return root, line[1] if line else ""


def _import_path(path: str, repository: RepositoryView) -> str:
    root, module = _module_of(path, repository)
    return posixpath.dirname(posixpath.join(module, posixpath.relpath(f"/{path}", f"/{root}")))


def _may_import(unbound: UnboundName, path: str) -> bool:
    if any(found.module == path for found in unbound.own_imports):
        return False
    own_path = _import_path(unbound.file.path, unbound.repository)
    if path == own_path:
        return _own_package(unbound.file).endswith("_test")
    owner, internal, _ = f"{path}/".rpartition("/internal/")
    return not internal or is_within(own_path, owner)
