"""Python's imports. A module's target is its path from the repository's root, with a leading slash and no extension."""

import builtins
import posixpath
import re
import sys
from dataclasses import replace

from tree_sitter import Node

from repotune.core.imports.dialect import UnboundName
from repotune.core.imports.parsing import ParsedFile
from repotune.core.imports.placing import ImportRank, Splice, add_first_statement, add_statement, add_to_list
from repotune.core.imports.repository import RepositoryView, Witness, folders_around, is_within
from repotune.core.imports.syntax import (
    DOUBLE_QUOTED,
    SINGLE_QUOTED,
    TRIPLE_QUOTED,
    WILDCARD,
    Import,
    ImportSyntax,
    NodePlaces,
)

_DEFINITION_TYPES = ("function_definition", "class_definition", "decorated_definition")
_PROJECT_FILES = ("pyproject.toml", "setup.py")


def _read(file: ParsedFile, statement: Node) -> list[Import]:
    module = file.field(statement, "module_name")
    if statement.type == "future_import_statement":
        module = "__future__"
    if any(child.type == "wildcard_import" for child in statement.children):
        return [Import(WILDCARD, module)]
    imports = []
    for item in statement.children_by_field_name("name"):
        alias = file.field(item, "alias")
        name = file.field(item, "name") or file.text(item)
        if module:
            imports.append(Import(alias or name, module, name))
        else:
            imports.append(Import(alias or name.partition(".")[0], name))
    return imports


SYNTAX = ImportSyntax(
    languages=("python",),
    builtins=frozenset([*dir(builtins), "self", "cls", "_", "__file__", "annotations"]),
    name_types=frozenset(["identifier"]),
    bindings=NodePlaces(
        """function_definition.name, class_definition.name, parameters, lambda_parameters, default_parameter.name,
        typed_parameter, typed_default_parameter.name, list_splat_pattern, dictionary_splat_pattern, assignment.left,
        augmented_assignment.left, pattern_list, tuple_pattern, list_pattern, for_statement.left, for_in_clause.left,
        as_pattern_target, as_pattern_target tuple, named_expression.name, global_statement, nonlocal_statement,
        case_pattern dotted_name, keyword_pattern dotted_name, splat_pattern, case_pattern as_pattern,
        type_alias_statement.left type, type_alias_statement.left type generic_type,
        function_definition type_parameter type, class_definition type_parameter type,
        type_parameter type constrained_type type"""
    ),
    labels=NodePlaces("keyword_argument.name, attribute.attribute, keyword_pattern"),
    declaring_words=frozenset(["def", "class", "as", "for", "lambda", "import", "global"]),
    literals=re.compile(rf"#[^\n]*|{TRIPLE_QUOTED}|'''(?s:.*?)(?:'''|\Z)|{DOUBLE_QUOTED}|{SINGLE_QUOTED}"),
    statement_types=frozenset(["import_statement", "import_from_statement", "future_import_statement"]),
    statement=re.compile(r"^(?:from|import) (?:[^(\n\\]|\\\n)*(?:\([^()]*\)?)?", re.MULTILINE),
    read=_read,
    definition=r"^(?:(?:async def|def|class|type) NAME\b|NAME *(?::[^=\n]+)?=(?!=))",
    defining_words=("def", "class"),
)


def needs_import(unbound: UnboundName) -> bool:
    if re.search(rb"(?m)import +\* *(#.*)?$", unbound.file.data):  # it may stand under a condition
        return False
    return unbound.use.name[0].isupper() or not unbound.is_mostly_unimported()


def rebased(unbound: UnboundName, found: Import, witness: Witness) -> Import | None:
    if not found.member and not _suits_use(unbound, found):
        return None
    target = _target(found.module, witness.path, unbound.repository)
    if not target:
        return None if found.module.startswith(".") else found
    own_module = _module_path(unbound.file.path)
    if own_module in (target, f"{target}/{found.member}"):
        return None
    is_own_package = is_within(own_module, target) and not is_within(f"/{witness.path}", target)
    if is_own_package and found.member:  # a package's `__init__` imports its modules, so that would be a cycle
        return None
    module = _spelling(unbound, target, found.module) if found.member else found.module
    if not module or _target(module, unbound.file.path, unbound.repository) != target:
        return None
    return replace(found, module=module, target=target)


def from_definitions(unbound: UnboundName) -> list[Import]:
    name = unbound.use.name
    imports = []
    for witness in unbound.testimony.witnesses:
        is_variable = witness.definition.startswith(name) and not name[0].isupper()
        is_private = name.startswith("_") or re.search(r"(^|/)(test_[^/]*|conftest|__main__)\.py", witness.path)
        if witness.definition and not is_variable and not is_private:
            target = _module_path(witness.path)
            if module := _spelling(unbound, target, ""):
                imports.append(Import(name, module, name, target=target))
    return imports


def splices(unbound: UnboundName, chosen: Import) -> list[Splice]:
    file = unbound.file
    code = [node for node in file.root.children if node.type in _DEFINITION_TYPES]
    end = min([unbound.use.start, *(node.start_byte for node in code[:1])])
    statements = [node for node in SYNTAX.statements(file.root) if node.end_byte <= end and not node.has_error]
    imported = chosen.member or chosen.module
    item = imported if imported.partition(".")[0] == chosen.name else f"{imported} as {chosen.name}"
    for statement in statements:
        if chosen.member and file.field(statement, "module_name") == chosen.module:
            return [add_to_list(file, statement.children_by_field_name("name"), item)]

    text = f"from {chosen.module} import {item}" if chosen.member else f"import {item}"
    if statements:
        ranked = [(node, _rank(unbound, _read(file, node)[0])) for node in statements]
        return [add_statement(file, ranked, text, _rank(unbound, chosen))]
    body = [node for node in file.root.children if node.type != "comment"]
    docstring = [node for node in body[:1] if [child.type for child in node.children] == ["string"]]
    opens_with_definition = any(node in code for node in body[len(docstring) :][:1])
    return [add_first_statement(file, text, docstring.__contains__, 2 if opens_with_definition else 1)]


def _suits_use(unbound: UnboundName, found: Import) -> bool:
    """Return whether a module's import gives what is used. `import a.b` binds `a`, but only for the sake of `a.b`."""
    use = unbound.use
    if use.follower == "(":
        return False
    if found.name != found.module.partition(".")[0]:
        return True
    chain = f"{use.name}{use.follower}."
    imports = [other for witness in unbound.testimony.witnesses for other in witness.imports]
    fitting = [other.module for other in imports if not other.member and chain.startswith(f"{other.module}.")]
    return found.module == max(fitting, key=len, default="")


def _module_path(path: str) -> str:
    return "/" + posixpath.splitext(path)[0].removesuffix("/__init__")


def _target(module: str, importer: str, repository: RepositoryView) -> str:
    """Return the target of a module as one file writes it, or "" if the module is not in the repository."""
    dotted = module.lstrip(".")
    relative_path = dotted.replace(".", "/")
    folders = list(folders_around(importer))
    if num_dots := len(module) - len(dotted):
        return posixpath.join("/", folders[num_dots - 1], relative_path).rstrip("/") if num_dots <= len(folders) else ""
    if dotted.partition(".")[0] in sys.stdlib_module_names:
        return ""
    for folder in folders:
        if repository.has_file(posixpath.join(folder, "__init__.py")) and folder:
            continue
        for root in (folder, posixpath.join(folder, "src")):
            path = posixpath.join(root, relative_path)
            if path != importer.removesuffix(".py") and (
                repository.has_file(f"{path}.py") or repository.has_folder(path)
            ):
                return f"/{path}"
    return ""


def _spelling(unbound: UnboundName, target: str, written: str) -> str:
    """Return how this file would name a module that another has `written` so, if any has. It is "" if unknown."""
    path = unbound.file.path
    own = {found.module: _target(found.module, path, unbound.repository) for found in unbound.own_imports}
    for module, own_target in own.items():
        if own_target == target:
            return module
    project = unbound.repository.nearest(target[1:], *_PROJECT_FILES) or ""
    root = next(folder for folder in folders_around(target[1:]) if folder == project or folder.endswith("src"))
    absolute = posixpath.relpath(target, f"/{root}").replace("/", ".")
    package = absolute.partition(".")[0]
    shares_package = is_within(path, posixpath.join(root, package))
    is_relative_here = any(module.startswith(".") for module in own)
    is_absolute_here = any(module.partition(".")[0] == package for module in own)
    is_relative_there = written.startswith(".") or (not written and unbound.repository.has_phrase("from ."))

    is_known_package = "." not in absolute or root.endswith("src") or unbound.repository.has_phrase(f"from {package}")
    if shares_package and (is_relative_here or (is_relative_there and not is_absolute_here)):
        return _relative(target, path) if is_known_package or is_relative_here or written else ""
    if written and not written.startswith("."):
        return written
    is_valid = all(part.isidentifier() for part in absolute.split("."))
    return absolute if is_valid and is_known_package else ""


def _relative(target: str, importer: str) -> str:
    parts = posixpath.relpath(target, posixpath.dirname(f"/{importer}")).split("/")
    names = [part for part in parts if part not in (".", "..")]
    if not all(name.isidentifier() for name in names):
        return ""
    return "." * (parts.count("..") + 1) + ".".join(names)


def _rank(unbound: UnboundName, found: Import) -> ImportRank:
    """Return a statement's rank by isort's defaults."""
    package = found.module.partition(".")[0]
    if package == "__future__":
        section = 0
    elif package in sys.stdlib_module_names:
        section = 1
    elif not package:
        section = 4
    else:
        section = 3 if _target(found.module, unbound.file.path, unbound.repository) else 2
    return ImportRank(section, f"{int(bool(found.member))} {found.module.lower()}")
