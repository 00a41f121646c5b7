"""Java's imports. A class of the file's own package needs none, whichever source folder holds it."""

import posixpath
import re
from dataclasses import replace

from tree_sitter import Node

from repotune.core.imports.dialect import UnboundName
from repotune.core.imports.parsing import ParsedFile
from repotune.core.imports.placing import ImportRank, Splice, add_first_statement, add_statement
from repotune.core.imports.repository import Witness
from repotune.core.imports.syntax import (
    DOUBLE_QUOTED,
    SINGLE_QUOTED,
    SLASH_COMMENTS,
    TRIPLE_QUOTED,
    WILDCARD,
    Import,
    ImportSyntax,
    NodePlaces,
)

_STATIC = "static"
_JAVA_LANG = """
    Appendable ArithmeticException AssertionError AutoCloseable Boolean Byte CharSequence Character Class
    ClassCastException ClassLoader Cloneable Comparable Deprecated Double Enum Error Exception Float FunctionalInterface
    IllegalArgumentException IllegalStateException IndexOutOfBoundsException Integer InterruptedException Iterable Long
    Math Module NullPointerException Number NumberFormatException Object Override Package Process Readable Record
    Runnable Runtime RuntimeException SafeVarargs Short String StringBuffer StringBuilder SuppressWarnings System Thread
    ThreadLocal Throwable UnsupportedOperationException Void var clone equals getClass hashCode toString valueOf values
"""


def _read(file: ParsedFile, statement: Node) -> list[Import]:
    words = re.sub(r"^import\s+|\s*;$", "", file.text(statement)).split()
    module, _, name = words[-1].rpartition(".") if words else ("", "", "")
    return [Import(name, module, name, _STATIC if _STATIC in words else "")]


SYNTAX = ImportSyntax(
    languages=("java",),
    builtins=frozenset(_JAVA_LANG.split()),
    name_types=frozenset(["identifier", "type_identifier"]),
    bindings=NodePlaces(
        """class_declaration.name, interface_declaration.name, enum_declaration.name, record_declaration.name,
        annotation_type_declaration.name, method_declaration.name, variable_declarator.name, formal_parameter.name,
        catch_formal_parameter.name, enhanced_for_statement.name, resource.name, enum_constant.name, type_parameter,
        lambda_expression.parameters, inferred_parameters, instanceof_expression.name"""
    ),
    labels=NodePlaces("element_value_pair.key, switch_label, labeled_statement, field_access.field"),
    declaring_words=frozenset(["class", "interface", "enum", "record", "void"]),
    literals=re.compile(rf"{SLASH_COMMENTS}|{TRIPLE_QUOTED}|{DOUBLE_QUOTED}|{SINGLE_QUOTED}"),
    statement_types=frozenset(["import_declaration"]),
    statement=re.compile(r"^import .*", re.MULTILINE),
    read=_read,
    definition=r"^(?:[a-z-]+ )*(?:class|@?interface|enum|record) NAME\b",
    defining_words=("class", "interface", "enum", "record"),
    is_importable=lambda name, follower: name[0].isupper() or follower == "(",
)


def needs_import(unbound: UnboundName) -> bool:
    name = unbound.use.name
    is_member = not name[0].isupper() or name.isupper()
    for found in unbound.own_imports:
        if found.name == WILDCARD and (is_member if found.modifier else name[0].isupper()):
            return False
    if not name[0].isupper():
        return not unbound.is_mostly_unimported()  # it may be inherited
    package = _own_package(unbound.file)
    folder = posixpath.dirname(unbound.file.path)
    for path in unbound.repository.files_named(f"{name}.java"):
        if posixpath.dirname(path) == folder or (package and _is_in_package(path, package)):
            return False
    return not any(witness.definition and witness.package == package for witness in unbound.testimony.witnesses)


def rebased(unbound: UnboundName, found: Import, witness: Witness) -> Import | None:
    owner = found.module.rpartition(".")[2]
    if owner[:1].isupper() and _may_inherit_from(unbound.file, owner):
        return None
    if any(own.name == WILDCARD and own.module == found.module for own in unbound.own_imports):
        return None
    package, outer_class = _package_and_class(found)
    files = [path for path in unbound.repository.files_named(f"{outer_class}.java") if _is_in_package(path, package)]
    if files:
        return replace(found, target=found.module) if _can_reach(unbound, files[0]) else None
    return found if package.startswith("java.") or _can_reach(unbound, witness.path) else None


def from_definitions(unbound: UnboundName) -> list[Import]:
    name = unbound.use.name
    return [
        Import(name, witness.package, name, target=witness.package)
        for witness in unbound.testimony.witnesses
        if witness.definition.startswith("public") and witness.package and _can_reach(unbound, witness.path)
    ]


def splices(unbound: UnboundName, chosen: Import) -> list[Splice]:
    file = unbound.file
    text = f"import {chosen.modifier} {chosen.module}.{chosen.name};".replace("  ", " ")
    ranked = [(node, _rank(_read(file, node)[0])) for node in SYNTAX.statements(file.root)]
    if ranked:
        return [add_statement(file, ranked, text, _rank(chosen))]
    return [add_first_statement(file, text, lambda node: node.type == "package_declaration")]


def _rank(found: Import) -> ImportRank:
    return ImportRank(int(found.modifier == _STATIC), f"{found.module}.{found.name}")


def _own_package(file: ParsedFile) -> str:
    line = re.search(rb"(?m)^package +([\w.]+)", file.data)
    return line[1].decode() if line else ""


def _may_inherit_from(file: ParsedFile, owner: str) -> bool:
    """Return whether the file declares or extends a class, whose members then need no import."""
    declared = rf"\b(class|interface|enum|record) +{re.escape(owner)}\b"
    extended = rf"\b(extends|implements)\b[^{{;]{{0,200}}\b{re.escape(owner)}\b"
    anonymous = rf"\bnew +{re.escape(owner)}\b.{{0,200}}\{{"
    return re.search(f"{declared}|{extended}|{anonymous}".encode(), file.data) is not None


def _package_and_class(found: Import) -> tuple[str, str]:
    parts = [*found.module.split("."), found.name]
    position = next((position for position, part in enumerate(parts) if part[:1].isupper()), len(parts) - 1)
    return ".".join(parts[:position]), parts[position]


def _is_in_package(path: str, package: str) -> bool:
    return f"/{posixpath.dirname(path)}".endswith("/" + package.replace(".", "/"))


def _can_reach(unbound: UnboundName, path: str) -> bool:
    """Return False if the path is a test's and this file is none, since tests have libraries of their own."""
    return "src/test/" not in path or "src/test/" in unbound.file.path
