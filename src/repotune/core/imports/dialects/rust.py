"""Rust's `use` declarations. A module of the file's own crate has its path from `crate` as its target."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tree_sitter import Node

from repotune.core.imports.dialect import UnboundName
from repotune.core.imports.parsing import ParsedFile
from repotune.core.imports.placing import ImportRank, Splice, add_first_statement, add_statement, add_to_list
from repotune.core.imports.repository import RepositoryView, Witness, is_within
from repotune.core.imports.syntax import SLASH_COMMENTS, WILDCARD, Import, ImportSyntax, NodePlaces
from repotune.core.prompt.ownership import private_cache

_Path = tuple[str, ...]

_MAX_NESTING = 32
_STANDARD_CRATES = ("std", "core", "alloc")
_PRELUDE = """
    AsMut AsRef Box Clone Copy Default DoubleEndedIterator Drop Eq Err ExactSizeIterator Extend Fn FnMut FnOnce From
    FromIterator Into IntoIterator Iterator None Ok Option Ord PartialEq PartialOrd Result Self Send Sized Some String
    Sync ToOwned ToString TryFrom TryInto Unpin Vec alloc assert assert_eq assert_ne bool cfg char core derive drop
    eprintln f32 f64 format i32 i64 matches panic print println std str todo u16 u32 u64 u8 unreachable usize vec write
    writeln
"""


def _segments(text: str) -> _Path:
    return tuple(filter(None, re.split(r"\s*::\s*", text)))


def _trees(file: ParsedFile, node: Node | None, prefix: _Path = (), depth: int = 0) -> Iterator[tuple[Node, _Path]]:
    """Yield each list and each leaf of a use tree, with the path that leads to it."""
    if node is None or "comment" in node.type or depth > _MAX_NESTING:
        return
    if node.type == "scoped_use_list":
        path = prefix + _segments(file.field(node, "path"))
        yield from _trees(file, node.child_by_field_name("list"), path, depth)
        return
    yield node, prefix
    if node.type == "use_list":
        for child in node.named_children:
            yield from _trees(file, child, prefix, depth + 1)


def _read(file: ParsedFile, statement: Node) -> list[Import]:
    imports = []
    for node, prefix in _trees(file, statement.child_by_field_name("argument")):
        written = file.field(node, "path") if node.type == "use_as_clause" else file.text(node)
        path = prefix if written == "self" else prefix + _segments(written)
        if node.type != "use_list" and path:
            imports.append(Import(file.field(node, "alias") or path[-1], "::".join(path[:-1]), path[-1]))
    return imports


SYNTAX = ImportSyntax(
    languages=("rust",),
    builtins=frozenset(_PRELUDE.split()),
    name_types=frozenset(["identifier", "type_identifier"]),
    bindings=NodePlaces(
        """source_file function_item.name, block function_item.name, mod_item declaration_list function_item.name,
        foreign_mod_item declaration_list function_signature_item.name, struct_item.name, enum_item.name,
        union_item.name, trait_item.name, source_file type_item.name, block type_item.name,
        mod_item declaration_list type_item.name, const_item.name, static_item.name, mod_item.name,
        macro_definition.name, extern_crate_declaration, type_parameters, type_parameter.name, const_parameter.name,
        constrained_type_parameter.left, optional_type_parameter.name, let_declaration.pattern, parameter.pattern,
        closure_parameters, for_expression.pattern, tuple_pattern, mut_pattern, ref_pattern"""
    ),
    labels=NodePlaces(
        "enum_variant.name, function_item.name, function_signature_item.name, type_item.name, associated_type.name, "
        "type_binding.name, attribute"
    ),
    declaring_words=frozenset(["fn", "struct", "enum", "trait", "type", "const", "static", "mod", "let"]),
    literals=re.compile(
        rf"""{SLASH_COMMENTS}|\br(#*)"(?s:.*?)(?:"\1|\Z)|"(?:[^"\\]|\\(?s:.))*"?|'(?:[^'\\\n]|\\.[^'\n]*)'"""
    ),
    statement_types=frozenset(["use_declaration"]),
    statement=re.compile(r"^(?:pub(?:\([^)\n]*\))? )?use [\w\s:,{}*]*;?", re.MULTILINE),
    read=_read,
    definition=(
        r"^(?:pub(?:\([^)\n]*\))? )?(?:(?:async|const|unsafe) )*(?:fn|struct|enum|trait|type|const|static|mod) NAME\b"
    ),
    defining_words=("fn", "struct", "enum", "trait", "type"),
    is_importable=lambda name, follower: name[0].isupper() or follower.startswith(("::", "(", "!")),
    module_type="mod_item",
)


@dataclass(frozen=True)
class _ModulePlace:
    crate_root: str
    """The folder of the crate's `lib.rs` or `main.rs`. A file outside any, such as a test, has its own path here."""
    module: _Path


def needs_import(unbound: UnboundName) -> bool:
    for node in unbound.use.lineage:
        if node.is_error and any(child.type in ("mod", "use", "macro_rules!") for child in node.children):
            return False  # the module that the name is in is unknown
        is_in_scope = node.type in ("block", "ERROR") or node == _scope(unbound)
        if is_in_scope and any(found.name == WILDCARD for found in SYNTAX.imports(unbound.file, node)):
            return False
    in_macro = [node.type for node in unbound.use.lineage if node.type in ("macro_definition", "attribute")]
    if "macro_definition" in in_macro or (in_macro and not _is_derived(unbound)):
        return False
    manifest = _manifest_of(unbound.file.path, unbound.repository)
    return not (unbound.use.follower.startswith("::") and unbound.use.name in manifest.dependencies)


def rebased(unbound: UnboundName, found: Import, witness: Witness) -> Import | None:
    repository = unbound.repository
    signs = {follower[:1] for follower in witness.followers}
    if not found.module or (not found.name[0].isupper() and unbound.use.follower[:1] not in signs):
        return None
    if unbound.use.follower == "!" and found.module in _STANDARD_CRATES:  # as `env!` needs no `std::env`
        return None
    own = _own_place(unbound)
    theirs = _place_of(witness.path, repository)
    written = _segments(found.module)
    module = _absolute(written, theirs, repository)
    manifest = _manifest_of(unbound.file.path, repository)
    if module[0] == "crate":
        anchor = theirs.module[: len(theirs.module) - written.count("super")] if written[0] != "crate" else ()
        if own.crate_root != theirs.crate_root or own.module[: len(anchor)] != anchor:
            return None  # what a relative path leads to may be private to the module that it starts from
        return _in_crate(unbound, found, module, prefers_relative=written[0] != "crate")
    if module[0] == manifest.name:
        if repository.has_file(posixpath.join(own.crate_root, "lib.rs")):
            return _in_crate(unbound, found, ("crate", *module[1:]), prefers_relative=False)
        return found
    is_available = module[0] == "std" or module[0] in manifest.dependencies
    if is_available or (own.crate_root == theirs.crate_root and module[0] in _STANDARD_CRATES):
        return found
    return found if not manifest.name and own.crate_root == theirs.crate_root and module[0].islower() else None


def from_definitions(unbound: UnboundName) -> list[Import]:
    name = unbound.use.name
    repository = unbound.repository
    own = _own_place(unbound)
    dependencies = _manifest_of(unbound.file.path, repository).dependencies
    imports = []
    for witness in unbound.testimony.witnesses:
        is_module = witness.definition.endswith(f"mod {name}")
        if not witness.definition or (not name[0].isupper() and is_module != unbound.use.follower.startswith("::")):
            continue
        theirs = _place_of(witness.path, repository)
        is_visible = witness.definition.startswith(("pub ", "pub(crate)"))
        owner = theirs.module[:-1] if witness.definition.startswith("pub(super)") else theirs.module
        if theirs.crate_root == own.crate_root and (is_visible or own.module[: len(owner)] == owner):
            found = _in_crate(unbound, Import(name, "", name), ("crate", *theirs.module), prefers_relative=False)
            imports += [found] if found else []
        elif witness.definition.startswith("pub ") and witness.path.endswith("/lib.rs"):
            crate = _manifest_of(witness.path, repository).name
            imports += [Import(name, crate, name)] if crate in dependencies else []
    return imports


def splices(unbound: UnboundName, chosen: Import) -> list[Splice]:
    file = unbound.file
    scope = _scope(unbound)
    above = [node for node in SYNTAX.statements(scope) if node.end_byte <= unbound.use.start and not node.has_error]
    private = [node for node in above if node.children[0].type == "use"]
    module = _segments(chosen.module)
    item = chosen.name if chosen.member == chosen.name else f"{chosen.member} as {chosen.name}"
    unconditional = [node for node in private if not file.text(node.prev_named_sibling).startswith("#[")]
    if merged := _merged(file, unconditional, module, item):
        return merged

    text = f"use {chosen.module}::{item};"
    if above:
        ranked = [(node, _rank(file.field(node, "argument"))) for node in private or above]
        return [add_statement(file, ranked, text, _rank(f"{chosen.module}::{item}"))]
    if scope == file.root:
        preamble = ("inner_attribute_item", "extern_crate_declaration", "shebang")
        return [add_first_statement(file, text, lambda node: node.type in preamble)]
    inner = [node for node in scope.children if file.text(node).startswith(("{", "#![", "//!"))]
    indent = file.indent_at(scope.named_children[0].start_byte)
    return [Splice(file.line_end(inner[-1].end_byte - 1), f"\n{indent}{text}\n")]


def _merged(file: ParsedFile, statements: list[Node], module: _Path, item: str) -> list[Splice]:
    trees = [tree for node in statements for tree in _trees(file, node.child_by_field_name("argument"))]
    lists = [(_items(node), prefix) for node, prefix in trees if node.type == "use_list" and _items(node)]
    for items, prefix in lists:
        if prefix == (*module, item):
            return [Splice(items[0].start_byte, "self, ")]
    for items, prefix in lists:
        if prefix == module:
            return [add_to_list(file, items, item)]
    for node, prefix in trees:
        name = node.child_by_field_name("name")
        if node.type == "scoped_identifier" and name and prefix + _segments(file.field(node, "path")) == module:
            added = add_to_list(file, [name], item)
            if added.offset == name.start_byte:
                return [Splice(name.start_byte, "{" + added.text), Splice(name.end_byte, "}")]
            return [Splice(name.start_byte, "{"), Splice(name.end_byte, added.text + "}")]
    for items, prefix in sorted(lists, key=lambda found: len(found[1]), reverse=True):
        is_nested = any("::" in file.text(other) for other in items)
        if is_nested and prefix and module[: len(prefix)] == prefix:
            return [add_to_list(file, items, "::".join((*module[len(prefix) :], item)))]
    return []


def _items(use_list: Node) -> list[Node]:
    return [node for node in use_list.named_children if "comment" not in node.type]


def _rank(path: str) -> ImportRank:
    root = path.partition("::")[0]
    if root in ("crate", "super", "self"):
        return ImportRank(2, path)
    return ImportRank(0 if root in _STANDARD_CRATES else 1, path)


def _is_derived(unbound: UnboundName) -> bool:
    attributes = [node for node in unbound.use.lineage if node.type == "attribute"]
    is_built_in = unbound.use.name in ("Debug", "Hash")
    return unbound.file.text(attributes[0]).startswith("derive") and not is_built_in


def _inline_modules(unbound: UnboundName) -> list[Node]:
    return [node for node in unbound.use.lineage if node.type == "mod_item"]


def _scope(unbound: UnboundName) -> Node:
    """Return the node whose children are the items of the module that the name is used in."""
    modules = _inline_modules(unbound)
    return modules[-1].children[-1] if modules else unbound.file.root


def _own_place(unbound: UnboundName) -> _ModulePlace:
    place = _place_of(unbound.file.path, unbound.repository)
    names = [unbound.file.field(node, "name") for node in _inline_modules(unbound)]
    return replace(place, module=(*place.module, *names))


def _place_of(path: str, repository: RepositoryView) -> _ModulePlace:
    root = repository.nearest(path, "lib.rs", "main.rs")
    if root is None or not is_within(root, repository.nearest(path, "Cargo.toml") or ""):
        return _ModulePlace(path, ())
    parts = posixpath.relpath(f"/{path}", f"/{root}").removesuffix(".rs").split("/")
    is_binary_beside_library = parts == ["main"] and repository.has_file(posixpath.join(root, "lib.rs"))
    if is_binary_beside_library or parts[0] == "bin":
        return _ModulePlace(path, ())
    names_its_folder = parts[-1] == "mod" or parts in (["lib"], ["main"])
    return _ModulePlace(root, tuple(parts[:-1] if names_its_folder else parts))


def _absolute(written: _Path, place: _ModulePlace, repository: RepositoryView) -> _Path:
    """Return a path as it is written from anywhere in the crate."""
    child = posixpath.join(place.crate_root, *place.module, written[0])
    is_child = repository.has_file(f"{child}.rs") or repository.has_file(f"{child}/mod.rs")
    if written[0] not in ("self", "super") and not is_child:
        return written
    kept = place.module[: max(0, len(place.module) - written.count("super"))]
    return ("crate", *kept, *(part for part in written if part not in ("self", "super")))


def _in_crate(unbound: UnboundName, found: Import, module: _Path, prefers_relative: bool) -> Import | None:
    """Return an import from a module of the file's own crate, spelled as the file or its neighbours do."""
    own = _own_place(unbound)
    here = ("crate", *own.module)
    if here in (module, (*module, found.member)):
        return None
    target = "::".join(module)
    for other in SYNTAX.imports(unbound.file, _scope(unbound)):
        if other.module and _absolute(_segments(other.module), own, unbound.repository) == module:
            return replace(found, module=other.module, target=target)
    parent = here[:-1]
    if prefers_relative and parent and module[: len(parent)] == parent:
        return replace(found, module="::".join(("super", *module[len(parent) :])), target=target)
    return replace(found, module=target, target=target)


@dataclass(frozen=True)
class _CargoManifest:
    name: str = ""
    dependencies: frozenset[str] = frozenset()


def _manifest_of(path: str, repository: RepositoryView) -> _CargoManifest:
    folder = repository.nearest(path, "Cargo.toml") or ""
    is_test = not is_within(path, posixpath.join(folder, "src")) or "test" in path.removeprefix(folder)
    return _read_manifest(repository.text_of(posixpath.join(folder, "Cargo.toml")), is_test)


@private_cache(64)
def _read_manifest(text: str, with_dev_dependencies: bool) -> _CargoManifest:
    """A gap becomes a sign that no crate's name has, so a masked name matches nothing."""
    tables = ["dependencies", "dev-dependencies"] if with_dev_dependencies else ["dependencies"]
    try:
        manifest = tomllib.loads(text.replace("\0", "?"))
        name = manifest.get("lib", {}).get("name") or manifest["package"]["name"]
        names = [name.replace("-", "_") for table in tables for name in manifest.get(table, {})]
        return _CargoManifest(name.replace("-", "_"), frozenset(filter(str.isidentifier, names)))
    except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError, RecursionError):
        return _CargoManifest()
