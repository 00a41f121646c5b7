"""Literals and their names, read from a syntax tree. The grammars name their fields alike, so one walk serves all."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from tree_sitter import Node, Tree

from repotune.core.corpus.secrets import names
from repotune.core.corpus.secrets.binding import Binding, Span
from repotune.core.corpus.secrets.names import Suspicion, word_set

READ_FROM_TREES = word_set("python c cpp javascript typescript tsx go rust java")
"""The languages whose node types the lists below know. All others are read by the lexer."""

_MAX_EXPRESSION_DEPTH = 6
_MAX_NAME_BYTES = 200
_MAX_CALLEE_BYTES = 60

_STRINGS = word_set("string string_literal raw_string_literal interpreted_string_literal template_string")
_FREE_TEXT = word_set("comment line_comment block_comment jsx_text")
_MACROS = word_set("token_tree preproc_def")
_BINDERS = word_set(
    """assignment assignment_expression assignment_statement augmented_assignment_expression short_var_declaration
    var_spec const_spec let_declaration const_item static_item variable_declarator init_declarator named_expression
    keyword_argument default_parameter typed_default_parameter required_parameter optional_parameter_declaration
    assignment_pattern object_assignment_pattern pair keyed_element initializer_pair element_value_pair field_definition
    public_field_definition field_declaration field_initializer enum_assignment jsx_attribute"""
)
_NAME_FIELDS = ("left", "name", "key", "declarator", "pattern", "property", "field", "designator")
_VALUE_FIELDS = ("right", "value", "default_value")
_CALLS = word_set("call call_expression new_expression method_invocation object_creation_expression")
_FUNCTIONS = word_set(
    """function_definition function_declaration function_item method_definition method_declaration
    constructor_declaration"""
)
_OPERATIONS = word_set("binary_expression boolean_operator comparison_operator binary_operator")
_SEQUENCES = word_set(
    """tuple list set array tuple_expression array_expression initializer_list array_initializer literal_value
    expression_list pattern_list tuple_pattern array_pattern"""
)
_MAPPINGS = word_set("dictionary object")
_TRANSPARENT = word_set(
    """parenthesized_expression literal_element jsx_expression reference_expression unary_expression cast_expression
    as_expression type_conversion_expression concatenated_string composite_literal array_creation_expression
    argument_list return_statement expression_statement conditional_expression ternary_expression
    user_defined_literal closure_expression lambda lambda_expression arrow_function"""
)
_FALLBACKS = ("or", "||", "??")
_COMPARISONS = ("==", "===", "!=", "!==")
_COMPARING_OR_COPYING = re.compile(r"(?:str(?:n?cmp|[nl]?cpy)|[eE]quals?|compare_digest|Var)$")
_OPENING_QUOTE = re.compile(rb"""\w*(#*)("{3}(?=.{3})|'{3}(?=.{3})|["'`])""", re.DOTALL)
_DEFAULT_TAG = re.compile(rb'[dD]efault:"([^"]+)"')
_CALLED = re.compile(rb"\b(\w+)\(")


class TreeReader:
    """A walk over only the branches that hold a mention, which keeps what it finds."""

    def __init__(self, tree: Tree, text: str, mentions: list[Span]) -> None:
        self.bindings: list[Binding] = []
        self.free_text: list[Span] = []
        """The strings and comments that hold a mention."""
        self.macros: list[Span] = []
        """The macros that hold a mention. The tree leaves their insides unparsed."""
        self._source = text.encode()
        # The tree counts bytes, and every byte that is not a UTF-8 continuation starts a character.
        starts_character = np.frombuffer(self._source + b" ", np.uint8) & 0xC0 != 0x80
        self._first_bytes = np.flatnonzero(starts_character)
        self._password_indexes: dict[str, int] = {}
        """Which parameter is a credential, for each function in this file that takes one."""
        mention_bytes = sorted(int(self._first_bytes[end - 1]) for _, end in mentions)
        for node in _branches(tree, mention_bytes):
            self._read(node)
        if self._password_indexes:
            self._read_own_calls(tree)

    def _read(self, node: Node) -> None:
        if node.type in _STRINGS:
            self.free_text.append(self._content(node))
        elif node.type in _FREE_TEXT:
            self.free_text.append(self._span(node.start_byte, node.end_byte))
        elif node.type in _MACROS:
            self.macros.append(self._span(node.start_byte, node.end_byte))
        elif node.type in _BINDERS:
            self._read_binder(node)
        elif node.type in _CALLS:
            self._read_call(node)
        elif node.type in _FUNCTIONS:
            self._read_function(node)
        elif node.type in _SEQUENCES:
            self._read_pairs(_parts(node), direct=False)
        elif node.type in _OPERATIONS:
            self._read_operation(node)

    def _read_operation(self, node: Node) -> None:
        operands = _parts(node)
        if len(operands) != 2:
            return
        left, right = operands
        operator = _operator(node)
        if operator in _COMPARISONS + _FALLBACKS:
            self._bind_operand(left, right)
        if operator in _COMPARISONS:
            self._bind_operand(right, left)

    def _read_binder(self, node: Node) -> None:
        target = _field(node, *_NAME_FIELDS)
        value = _field(node, *_VALUE_FIELDS)
        parts = _parts(node)
        if target is None and len(parts) == 2:  # a JSX attribute, or a C++ member initializer
            target, value = parts
        if target is None:
            return
        self._read_struct_tag(node, target)
        if value is not None:
            self._read_assignment(node, target, value)

    def _read_struct_tag(self, node: Node, target: Node) -> None:
        """Read the `default:"x"` in the tag of a Go field."""
        tag = node.child_by_field_name("tag")
        if tag is None:
            return
        if default := _DEFAULT_TAG.search(self._source, tag.start_byte, tag.end_byte):
            start, end = self._span(*default.span(1))
            self.bindings.append(Binding(self._name(target), start, end))

    def _read_assignment(self, node: Node, target: Node, value: Node) -> None:
        name = self._name(target)
        targets = _targets(node, target)
        values = _parts(value) if value.type in _SEQUENCES else [value]
        if value.type in _MAPPINGS and name.lower().endswith(("passwords", "secrets", "keys", "tokens")):
            for entry in _parts(value):
                entry_value = _field(entry, "value")
                if entry_value is not None:
                    self._bind(name, entry_value, direct=False)
        elif len(targets) == len(values):
            for one_target, one_value in zip(targets, values, strict=True):
                self._bind(self._name(one_target), one_value)
        elif len(values) == 2 and names.holds_login(name):
            self._bind("password", values[1], direct=value.type == "tuple")
        else:
            self._bind(name, value)

    def _read_call(self, node: Node) -> None:
        arguments = _arguments(node)
        if not arguments:
            return
        callee = self._callee(node)
        index = names.password_index(callee)
        if index is not None and index < len(arguments):
            self._bind("password", arguments[index], direct=names.only_logs_in(callee))

        strings = [argument for argument in arguments if argument.type in _STRINGS]
        last_value = strings[-1] if strings else arguments[-1]
        self._bind(callee, last_value, direct=len(arguments) == 1 and names.sets_value(callee))
        self._read_pairs(arguments, direct=len(arguments) == 2 and names.takes_pair(callee))

        if callee.endswith(("flag.String", "Flags().String")) and len(arguments) == 3:
            flag, default, _ = arguments
            self._bind(self._name(flag), default)
        if _COMPARING_OR_COPYING.search(callee):
            self._read_comparing_call(node, arguments)
        for argument in arguments[1:]:  # add_argument("--password", default=...)
            if self._is_default(argument):
                for option in arguments[:2]:
                    self._bind(self._name(option), _parts(argument)[-1])

    def _read_comparing_call(self, node: Node, arguments: list[Node]) -> None:
        """Read a call such as `strcmp(password, "x")`, in which either operand may name the other."""
        receiver = _receiver(node)
        operands = [receiver, *arguments] if receiver and len(arguments) == 1 else arguments
        for first, second in pairwise(operands[:3]):
            self._bind_operand(first, second)
            self._bind_operand(second, first)

    def _read_pairs(self, items: list[Node], direct: bool) -> None:
        for first, second in pairwise(items):
            receiver = _receiver(first) if first.type in _CALLS else None
            if receiver and receiver.type in _STRINGS:  # "password".to_string()
                first = receiver
            name = self._name(first)
            is_string = first.type in _STRINGS
            is_constant = name.rpartition(".")[2].isupper()
            if is_constant or (is_string and "$" not in name):
                self._bind(name, second, direct=direct and is_string)

    def _read_function(self, node: Node) -> None:
        signature = node.child_by_field_name("declarator") or node
        title = _field(signature, "name", "declarator")
        parameters = signature.child_by_field_name("parameters")
        if title is None or parameters is None:
            return
        declared = [self._name(_field(part, *_NAME_FIELDS) or _first_part(part)) for part in _parts(parameters)]
        passed = [name for name in declared if name not in ("self", "cls")]
        for index, name in enumerate(passed):
            if names.suspicion_of(name) >= Suspicion.SECRET:
                self._password_indexes[self._name(title)] = index
        body = node.child_by_field_name("body")
        while body and body.named_child_count == 1 and body.type not in _TRANSPARENT:
            body = body.named_children[0]
        if body:  # a getter that only returns a literal
            self._bind(self._name(title), body, direct=False)

    def _read_own_calls(self, tree: Tree) -> None:
        """Read the calls of this file's own functions, whose parameters give the arguments their names."""
        calls = _CALLED.finditer(self._source)
        call_bytes = [call.start() for call in calls if call[1].decode() in self._password_indexes]
        for node in _branches(tree, call_bytes):
            if node.type not in _CALLS:
                continue
            function = re.split(r"\W", self._callee(node))[-1]
            index = self._password_indexes.get(function)
            arguments = _arguments(node)
            if index is not None and index < len(arguments) and arguments[index].type in _STRINGS:
                self._bind("secret", arguments[index], direct=False)

    def _bind_operand(self, naming: Node, value: Node) -> None:
        self._bind(self._name(naming), value, direct=naming.type not in _STRINGS)

    def _bind(self, name: str, value: Node, direct: bool = True) -> None:
        if names.suspicion_of(name):
            for literal, is_direct in self._literals(value, direct, _MAX_EXPRESSION_DEPTH):
                self.bindings.append(Binding(name, *self._content(literal), is_direct))

    def _literals(self, node: Node, direct: bool, depth: int) -> Iterator[tuple[Node, bool]]:
        if node.type in _STRINGS:
            yield node, direct
        elif depth > 0:
            for part, is_value in self._sources(node):
                yield from self._literals(part, direct and is_value, depth - 1)

    def _sources(self, node: Node) -> list[tuple[Node, bool]]:
        """Return the parts that an expression's value is made from, and whether each may be the value itself."""
        parts = _parts(node)
        if node.type in _TRANSPARENT:
            return [(part, True) for part in parts]
        if node.type in _SEQUENCES:
            return [(part, len(parts) == 1 and node.type != "list") for part in parts]
        if node.type in _OPERATIONS and _operator(node) not in _COMPARISONS:
            return [(part, _operator(node) in _FALLBACKS) for part in parts]
        if node.type == "keyword_argument":
            return [(parts[-1], True)] if self._is_default(node) else []
        if node.type in _CALLS:
            return self._call_sources(node)
        return []

    def _call_sources(self, node: Node) -> list[tuple[Node, bool]]:
        arguments = _arguments(node)
        receiver = _receiver(node)
        sources = [(receiver, True)] if receiver else []
        if receiver and receiver.type in _STRINGS:  # "x".encode("utf-8")
            return sources
        method = re.split(r"[.)]", self._callee(node))[-1]
        is_wrapper = len(arguments) == 1 and names.passes_value_on(method)
        return sources + [(argument, is_wrapper or self._is_default(argument)) for argument in arguments]

    def _is_default(self, argument: Node) -> bool:
        return argument.type == "keyword_argument" and self._name(_first_part(argument)) in ("default", "fallback")

    def _callee(self, node: Node) -> str:
        callee = _field(node, "function", "constructor", "name", "type")
        if callee is None:
            return ""
        start = max(node.start_byte, callee.end_byte - _MAX_CALLEE_BYTES)
        return self._text(start, callee.end_byte)

    def _name(self, node: Node) -> str:
        while node.type == "array_declarator":
            inner = node.child_by_field_name("declarator")
            if inner is None:
                break
            node = inner
        if node.end_byte - node.start_byte > _MAX_NAME_BYTES:
            return ""
        name = self._text(node.start_byte, node.end_byte)
        is_sentence = node.type in _STRINGS and name.count(" ") > 1
        return "" if is_sentence else name

    def _content(self, string: Node) -> Span:
        """Return the span of a string without its quotes."""
        quote = _OPENING_QUOTE.match(self._source, string.start_byte, string.end_byte)
        if quote is None:
            return self._span(string.start_byte, string.end_byte)
        hashes, marks = quote.groups()
        start = quote.end()
        end = max(start, string.end_byte - len(hashes) - len(marks))
        if quote[0].endswith(b'R"') and string.type == "raw_string_literal":  # C++ adds brackets
            start += 1
            end -= 1
        return self._span(start, end)

    def _text(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="ignore")

    def _span(self, start: int, end: int) -> Span:
        """Turn offsets in bytes into offsets in characters."""
        return int(self._first_bytes.searchsorted(start)), int(self._first_bytes.searchsorted(end))


def _branches(tree: Tree, offsets: list[int]) -> Iterator[Node]:
    """Yield the nodes that hold one of the offsets, in the order of the text."""
    stack = [tree.root_node]
    while stack:
        node = stack.pop()
        yield node
        if node.type not in _STRINGS:
            for child in reversed(node.named_children):
                if bisect_left(offsets, child.start_byte) < bisect_left(offsets, child.end_byte):
                    stack.append(child)


def _targets(binder: Node, target: Node) -> list[Node]:
    """Return each name that a binder assigns to, of which Go and unpacking may have several."""
    if target.type in _SEQUENCES:
        return _parts(target)
    declared = binder.children_by_field_name("name") or [target]
    return [node for node in declared if node.is_named]


def _field(node: Node, *fields: str) -> Node | None:
    """Return the first of these fields that the node has."""
    return next(filter(None, map(node.child_by_field_name, fields)), None)


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type not in _FREE_TEXT]


def _first_part(node: Node) -> Node:
    return node.named_children[0] if node.named_child_count else node


def _operator(node: Node) -> str:
    return next((child.type for child in node.children if not child.is_named), "")


def _arguments(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return _parts(arguments) if arguments else []


def _receiver(call: Node) -> Node | None:
    function = call.child_by_field_name("function")
    if function is None:
        return call.child_by_field_name("object")
    return _field(function, "object", "value", "operand")
