"""TypeScript's imports. A module's target is its path from the root, with a leading slash and no extension."""

import posixpath
import re
from dataclasses import replace

from tree_sitter import Node

from repotune.core.imports.dialect import UnboundName
from repotune.core.imports.parsing import ParsedFile
from repotune.core.imports.placing import ImportRank, Splice, add_first_statement, add_statement, add_to_list
from repotune.core.imports.repository import Witness, is_within
from repotune.core.imports.syntax import DOUBLE_QUOTED, SINGLE_QUOTED, SLASH_COMMENTS, Import, ImportSyntax, NodePlaces
from repotune.core.imports.uses import occurrences

_TYPE = "type"
_INLINE_TYPE = "inline type"
_DEFAULT = "default"
_ENDING = re.compile(r"(/index)?(\.[cm]?[jt]sx?)?$")
_FILE_ENDINGS = (".ts", ".tsx", "/index.ts", "/index.tsx")
_STATEMENT = re.compile(r"""^import\b[^'"();=]*(?:(['"])([^'"\n]*)['"](;?))?""", re.MULTILINE)
_GLOBALS = """
    AbortController AbortSignal Array ArrayBuffer Awaited BigInt Blob Boolean Buffer Comment DataView Date Document
    Element Error Event EventTarget Exclude Extract File FormData Function Headers Infinity Iterable Iterator JSON Map
    Math NaN Node NonNullable Number Object Omit Parameters Partial Pick Promise Proxy RangeError ReadableStream
    Readonly Record Reflect RegExp Request Required Response ReturnType Set String Symbol Text TextDecoder TextEncoder
    TypeError URL URLSearchParams Uint8Array WeakMap WeakSet WebSocket WritableStream arguments atob btoa clearInterval
    clearTimeout console crypto decodeURIComponent document encodeURIComponent event exports fetch globalThis history
    isNaN localStorage location module navigator parseFloat parseInt performance process require self setInterval
    setTimeout structuredClone window AnimationEvent ClipboardEvent CloseEvent CompositionEvent CustomEvent DragEvent
    ErrorEvent FetchEvent FocusEvent InputEvent KeyboardEvent MessageEvent MouseEvent PointerEvent SubmitEvent
    TouchEvent TransitionEvent UIEvent WheelEvent
"""
_TYPE_QUERIES = NodePlaces("type_query, nested_type_identifier.module, type_query member_expression.object")


def _parts(statement: Node) -> list[Node]:
    """Return the default import, the namespace import and the list in braces, as far as a statement has them."""
    clauses = [node for node in statement.children if node.type in ("import_clause", "import_require_clause")]
    return [part for clause in clauses for part in clause.named_children]


def _specifiers(statement: Node) -> list[Node]:
    return [node for part in _parts(statement) for node in part.children if node.type == "import_specifier"]


def _is_type_only(node: Node) -> bool:
    return any(child.type == _TYPE for child in node.children)


def _read(file: ParsedFile, statement: Node) -> list[Import]:
    module = file.field(statement, "source")[1:-1]
    modifier = _TYPE if _is_type_only(statement) else ""
    imports = []
    for part in _parts(statement):
        if part.type == "identifier":
            imports.append(Import(file.text(part), module, _DEFAULT, modifier))
        elif part.type == "namespace_import":
            imports.append(Import(file.text(part.children[-1]), module, "", modifier))
    for specifier in _specifiers(statement):
        member = file.field(specifier, "name")
        own_modifier = _INLINE_TYPE if _is_type_only(specifier) else modifier
        imports.append(Import(file.field(specifier, "alias") or member, module, member, own_modifier))
    if any(child.type == "import_attribute" for child in statement.children):
        return [replace(found, module="") for found in imports]  # these are not copied without their attributes
    return imports


SYNTAX = ImportSyntax(
    languages=("typescript", "tsx"),
    builtins=frozenset(_GLOBALS.split()),
    name_types=frozenset(["identifier", "type_identifier", "shorthand_property_identifier"]),
    bindings=NodePlaces(
        """variable_declarator.name, function_declaration.name, generator_function_declaration.name,
        function_expression.name, generator_function.name, function_signature.name, class_declaration.name, class.name,
        abstract_class_declaration.name, interface_declaration.name, type_alias_declaration.name, enum_declaration.name,
        internal_module.name, module.name, import_alias, required_parameter.pattern, optional_parameter.pattern,
        arrow_function.parameter, catch_clause.parameter, for_in_statement.left, object_pattern, array_pattern,
        rest_pattern, pair_pattern.value, assignment_pattern.left, object_assignment_pattern.left, type_parameter.name,
        mapped_type_clause.name, infer_type, index_signature.name"""
    ),
    labels=NodePlaces("export_specifier, namespace_export, required_parameter.name, optional_parameter.name"),
    declaring_words=frozenset(["const", "let", "var", "function", "class", "interface", "type", "enum", "namespace"]),
    literals=re.compile(rf"{SLASH_COMMENTS}|`(?:[^`\\]|\\(?s:.))*`?|{DOUBLE_QUOTED}|{SINGLE_QUOTED}"),
    statement_types=frozenset(["import_statement"]),
    statement=_STATEMENT,
    read=_read,
    definition=(
        r"^export (?:(?:default|declare|abstract|async|const) )*"
        r"(?:function\*?|class|const|let|interface|type|enum|namespace) NAME(?![\w$])"
    ),
    defining_words=("function", "class", "const", "interface", "type", "enum"),
)


def needs_import(unbound: UnboundName) -> bool:
    use = unbound.use
    is_html_tag = use.lineage[-2].type.startswith("jsx_") and use.lineage[-2].type != "jsx_expression"
    if is_html_tag and not use.name[0].isupper():
        return False
    is_global_script = unbound.file.path.endswith(".d.ts") and not unbound.own_imports  # an import would end that
    return not is_global_script and not unbound.is_mostly_unimported()


def rebased(unbound: UnboundName, found: Import, witness: Witness) -> Import | None:
    if not found.module:
        return None
    if not _is_only_a_type(unbound):
        found = replace(found, modifier="")
    in_same_package = _package_of(unbound, witness.path) == _package_of(unbound, unbound.file.path)
    if found.module.startswith("."):
        target = _target(found.module, witness.path)
        if not in_same_package or target == _without_ending(f"/{unbound.file.path}"):
            return None
        if is_within(f"/{unbound.file.path}", target) and not is_within(f"/{witness.path}", target):
            return None  # a folder's index imports its files, so that would be a cycle
        ending = found.module.removeprefix(_without_ending(found.module))
        files = [target[1:] + end for end in _FILE_ENDINGS if unbound.repository.has_file(target[1:] + end)]
        if files and _extensions(unbound) not in (set(), {posixpath.splitext(f"name{ending}")[1]}):
            ending = _ending_for(unbound, files[0])
        return replace(found, module=_relative(unbound, target, ending), target=target)
    manifest = unbound.repository.text_of(posixpath.join(_package_of(unbound, unbound.file.path), "package.json"))
    package = "/".join(found.module.split("/")[: 2 if found.module.startswith("@") else 1])
    if not in_same_package and not package.startswith("node:") and f'"{package}":' not in manifest:
        return None
    return replace(found, target=_aliased_target(unbound, found.module))


def from_definitions(unbound: UnboundName) -> list[Import]:
    name = unbound.use.name
    own_package = _package_of(unbound, unbound.file.path)
    imports = []
    for witness in unbound.testimony.witnesses:
        is_module = not re.search(r"\.(test|spec|d)\.\w+$", witness.path)
        if not witness.definition or not is_module or _package_of(unbound, witness.path) != own_package:
            continue
        keywords = witness.definition.split()[:-1]
        is_type = keywords[-1] in (_TYPE, "interface") or _is_only_a_type(unbound)
        modifier = _TYPE if is_type and unbound.repository.has_phrase("import type") else ""
        target = _without_ending(f"/{witness.path}")
        module = _relative(unbound, target, _ending_for(unbound, witness.path))
        imports.append(Import(name, module, _DEFAULT if _DEFAULT in keywords else name, modifier, target))
    return imports


def splices(unbound: UnboundName, chosen: Import) -> list[Splice]:
    file = unbound.file
    statements = [node for node in SYNTAX.statements(file.root) if node.end_byte <= unbound.use.start]
    item = chosen.name if chosen.member in (chosen.name, _DEFAULT) else f"{chosen.member} as {chosen.name}"
    for statement in statements:
        is_same_module = file.field(statement, "source")[1:-1] == chosen.module and not statement.has_error
        if is_same_module and (merged := _merged(unbound, statement, chosen, item)):
            return [merged]

    if not chosen.member:
        clause = f"* as {chosen.name}"
    elif chosen.member == _DEFAULT:
        clause = item
    else:
        padding = "" if re.search(r"(?m)^import (type )?\{\w", _sample(unbound)) else " "
        inline_type = "type " if chosen.modifier == _INLINE_TYPE else ""
        clause = f"{{{padding}{inline_type}{item}{padding}}}"
    model = next((found for found in _STATEMENT.finditer(_sample(unbound)) if found[1]), None)
    quote, semicolon = model.group(1, 3) if model else _style_of_code(file)
    keyword = "import type" if chosen.modifier == _TYPE else "import"
    text = f"{keyword} {clause} from {quote}{chosen.module}{quote}{semicolon}"
    if statements:
        ranked = [(node, _rank(file.field(node, "source")[1:-1])) for node in statements]
        return [add_statement(file, ranked, text, _rank(chosen.module), spaced=False)]
    return [add_first_statement(file, text, _is_directive)]


def _merged(unbound: UnboundName, statement: Node, chosen: Import, item: str) -> Splice | None:
    parts = _parts(statement)
    kinds = [part.type for part in parts]
    if not chosen.member or "namespace_import" in kinds or not parts:
        return None
    if _is_type_only(statement):
        if not chosen.modifier or chosen.member == _DEFAULT or "identifier" in kinds:
            return None
    elif chosen.modifier:
        modifiers = [found.modifier for found in (chosen, *unbound.own_imports)]
        if _INLINE_TYPE not in modifiers or chosen.member == _DEFAULT:
            return None
        item = f"type {item}"
    if chosen.member == _DEFAULT:
        return None if "identifier" in kinds else Splice(parts[0].start_byte, f"{item}, ")
    if specifiers := _specifiers(statement):
        return add_to_list(unbound.file, specifiers, item)
    return Splice(parts[0].end_byte, f", {{ {item} }}") if kinds == ["identifier"] else None


def _is_only_a_type(unbound: UnboundName) -> bool:
    """Return whether the file never uses the name as a value."""
    for lineage in occurrences(unbound.file, unbound.use.name):
        is_value = lineage[-1].type in ("identifier", "shorthand_property_identifier")
        if is_value and not _TYPE_QUERIES.hold(lineage):
            return False
    return True


def _is_directive(node: Node) -> bool:
    return node.type == "hash_bang_line" or [child.type for child in node.named_children] == ["string"]


def _sample(unbound: UnboundName) -> str:
    """Return the text of the nearest file that has imports, whose style a new one takes."""
    if unbound.own_imports:
        return unbound.file.data.decode()
    heads = (witness.head for witness in unbound.testimony.witnesses)
    return next(filter(_STATEMENT.search, heads), "")


def _style_of_code(file: ParsedFile) -> tuple[str, str]:
    quote = "'" if file.data.count(b"'") > file.data.count(b'"') else '"'
    return quote, ";" if b";\n" in file.data else ""


def _package_of(unbound: UnboundName, path: str) -> str:
    return unbound.repository.nearest(path, "package.json") or ""


def _without_ending(path: str) -> str:
    return _ENDING.sub("", path, count=1)


def _target(module: str, importer: str) -> str:
    return _without_ending(posixpath.normpath(posixpath.join("/", posixpath.dirname(importer), module)))


def _aliased_target(unbound: UnboundName, module: str) -> str:
    """Return the target of a module such as `@/shop/cart`, by the file that defines the name."""
    if not module.startswith(("@/", "~/", "#")):
        return ""
    targets = [_without_ending(f"/{witness.path}") for witness in unbound.testimony.witnesses if witness.definition]
    ending = "/" + _without_ending(module).lstrip("@~#/")
    return next((target for target in targets if target.endswith(ending)), module)


def _relative(unbound: UnboundName, target: str, ending: str) -> str:
    path = unbound.file.path
    for found in unbound.own_imports:
        if found.module.startswith(".") and _target(found.module, path) == target:
            return found.module
    folder = posixpath.dirname(f"/{path}")
    is_file = any(unbound.repository.has_file(target[1:] + end) for end in (".ts", ".tsx"))
    if ending.startswith("/index") or (not ending and not is_file):
        relative = posixpath.relpath(target, folder)
    else:
        relative = posixpath.join(posixpath.relpath(posixpath.dirname(target), folder), posixpath.basename(target))
    return (relative if relative.partition("/")[0] in (".", "..") else f"./{relative}") + ending


def _extensions(unbound: UnboundName) -> set[str]:
    """Return the extensions that the nearest imports give to the repository's code, where "" stands for none."""
    modules = [found[2] or "" for found in _STATEMENT.finditer(_sample(unbound))]
    endings = [module.removeprefix(_without_ending(module)) for module in modules if module.startswith(".")]
    return {posixpath.splitext(f"name{ending}")[1] for ending in endings}


def _ending_for(unbound: UnboundName, path: str) -> str:
    """Return what follows a file's target in an import, which is nothing unless the repository writes extensions."""
    extensions = _extensions(unbound)
    ending = path.removeprefix(_without_ending(path))
    if extensions & {".ts", ".tsx", ".mts", ".cts"}:
        return ending
    needs_extension = extensions & {".js", ".mjs", ".cjs"} or path.endswith((".mts", ".cts"))
    return re.sub(r"tsx?$", "js", ending) if needs_extension else ""


def _rank(module: str) -> ImportRank:
    """Packages come first, and then files, from the farthest to the nearest."""
    return ImportRank(int(module.startswith(".")), re.sub(r"^\./", "~", module).replace("../", " "))
