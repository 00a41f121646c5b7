"""Quoted literals and their names, read from tokens alone: for languages without a grammar, and for comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from repotune.core.corpus.secrets import names
from repotune.core.corpus.secrets.binding import Binding, Span

_LOOK_AHEAD_LEXEMES = 40
_MAX_TYPE_LEXEMES = 10
_MAX_NAME_CHARACTERS = 160
_TOKEN = re.compile(
    r"""(?:(?<!\w)(?:[bruLN]|u8)|(?<!\w)|(?="))
        (?:"{3}(?P<long>[^"\n]++)"{3} | "(?P<double>(?:[^"\\\n]|\\.)*+)" | '(?P<single>(?:[^'\\\n]|\\.|'')*+)'
          | `(?P<back>[^`\n]*+)`)
    | (?:%[qQ]|\bqq?)[({](?P<bracketed>[^(){}\n]++)[)}] | (?<==[ ])\[\[(?P<lua>[^\[\]\n]++)\]\]
    | (?P<name>[$@]?\w+(?:(?:[.-]|->|::)\w+)*+)
    | (?P<symbol>\\. | [=!]==? | [=-]> | <- | := | \|\|=? | \?\?=? | \?[:=] | \S | \n)""",
    re.VERBOSE,
)
_ESCAPED_STRING = re.compile(r'\\"((?:[^"\\\n]|\\[^"\n])*+)\\"')
_COMMENT = re.compile(r"(?<!\S)(?:#|//|/?\*|<!--|--) .*")
_ASSIGNMENTS = {"=", ":", ":=", "=>", "->", "<-", "?=", "||=", "??=", "to"}
_FALLBACKS = {"||", "??", "?:", "or"}
_COMPARISONS = {"==", "===", "!=", "!==", "is", "eq"}
_OPERATORS = _ASSIGNMENTS | _FALLBACKS | _COMPARISONS
_OPENING = {"(", "[", "{"}
_CLOSING = {")", "]", "}"}
_BEFORE_DIRECTIVE = {"\n", ",", "(", "-", "define", "def", "ENV"}
_LITERAL = '""'
_TYPE = re.compile(r"(?:(?::|As) (?:[&*\[\]] )*(?:const |u8|[\w.]+ ))(?:[\w.]+ )?(?:[?!] )?|\[ (?:\w+ )?\] |string ")
_ACCESSORS = re.compile(r"\{ get ; (?:\w+ )?(?:\w+ ; )?\} ")


@dataclass(frozen=True)
class Lexeme:
    text: str
    """The lexeme's text, which for a literal is without the quotes."""
    start: int
    is_literal: bool

    @property
    def code(self) -> str:
        """The lexeme as syntax, in which all literals look the same."""
        return _LITERAL if self.is_literal else self.text

    @property
    def span(self) -> Span:
        return self.start, self.start + len(self.text)


def lex(text: str, region: Span, unescape: bool = False) -> list[Lexeme]:
    """Return the lexemes in a region. `unescape` is for the inside of a string, where quotes are written `\\"`."""
    start, end = region
    source = text[start:end]
    if unescape:
        source = _ESCAPED_STRING.sub(r' "\1" ', source)
    lexemes = []
    for token in _TOKEN.finditer(source):
        group = token.lastgroup or 0
        is_literal = group not in ("name", "symbol")
        lexemes.append(Lexeme(token[group], start + token.start(group), is_literal))
    return lexemes


def find_comments(text: str, region: Span) -> list[Span]:
    return [comment.span() for comment in _COMMENT.finditer(text, *region)]


def find_quoted(lexemes: list[Lexeme]) -> Iterator[Binding]:
    for index, lexeme in enumerate(lexemes):
        is_sentence = lexeme.is_literal and lexeme.text.count(" ") > 1
        if is_sentence or len(lexeme.text) > _MAX_NAME_CHARACTERS:
            continue
        after = lexemes[index + 1 : index + _LOOK_AHEAD_LEXEMES]
        if not after:
            return
        if not lexeme.is_literal:
            if after[0].code == "(":
                yield from _call(lexeme.text, _arguments(after))
            elif _codes(after[:3]) == [_LITERAL, ",", _LITERAL]:  # Ruby needs no brackets
                yield from _call(lexeme.text, [[after[0]], [after[2]]])
        if names.suspicion_of(lexeme.text):
            previous = lexemes[index - 1].code if index > 0 else "\n"
            yield from _bound(previous, lexeme, after)


def _codes(lexemes: list[Lexeme]) -> list[str]:
    return [lexeme.code for lexeme in lexemes]


def _call(callee: str, arguments: list[list[Lexeme]]) -> Iterator[Binding]:
    index = names.password_index(callee)
    if index is not None and index < len(arguments) and len(arguments[index]) == 1:
        yield from _expression("password", arguments[index], direct=names.only_logs_in(callee))
    if names.suspicion_of(callee) and arguments:
        is_setter = len(arguments) == 1 and names.sets_value(callee)
        yield from _expression(callee, arguments[-1], direct=is_setter)
    for first, second in pairwise(arguments):
        if _is_name(first) and second and second[0].is_literal:
            is_pair = len(arguments) == 2 and names.takes_pair(callee)
            yield from _expression(first[-1].text, second, direct=is_pair)


def _is_name(argument: list[Lexeme]) -> bool:
    """Return whether an argument could name the next one: a string, a `:symbol` or a CONSTANT."""
    if not 1 <= len(argument) <= 2:
        return False
    return argument[-1].is_literal or argument[0].code == ":" or argument[-1].text.isupper()


def _arguments(lexemes: list[Lexeme]) -> list[list[Lexeme]]:
    """Split the lexemes of a call, from its opening bracket on, into its arguments."""
    arguments: list[list[Lexeme]] = [[]]
    depth = 0
    for lexeme in lexemes[1:]:
        if lexeme.code in _CLOSING and depth == 0:
            break
        if lexeme.code in _OPENING:
            depth += 1
        elif lexeme.code in _CLOSING:
            depth -= 1
        if lexeme.code == "," and depth == 0:
            arguments.append([])
        elif lexeme.code != "\n":
            arguments[-1].append(lexeme)
    return arguments


def _bound(previous: str, name: Lexeme, after: list[Lexeme]) -> Iterator[Binding]:
    """Yield the literals that follow a suspicious name. `previous` is the code of the lexeme before the name."""
    if previous in ("?", "case"):
        return
    while len(after) > 1 and after[0].code in _CLOSING:
        after = after[1:]
    operator = after[0]
    if operator.is_literal:
        yield from _directive(previous, name, after[0])
    elif _codes(after[:3]) == ["{", _LITERAL, "}"]:  # Ruby's block for a default
        yield Binding(name.text, *after[1].span, direct=False)
    elif operator.code == ",":
        if name.is_literal or previous == ":":
            yield from _expression(name.text, _next_argument(after), direct=False)
    elif assigned := _after_type(after):
        yield from _expression(name.text, assigned, direct=True)
    elif operator.code in _OPERATORS:
        is_direct = operator.code != "is" and not _is_template_attribute(previous, name, operator)
        yield from _expression(name.text, after[1:], direct=is_direct)


def _directive(previous: str, name: Lexeme, value: Lexeme) -> Iterator[Binding]:
    """Read a name and a literal with only space between: `PASSWORD 'x'` in SQL, `#define`, Gradle and many configs."""
    _, name_end = name.span
    is_spaced = value.start > name_end + 1
    is_verb = name.text.lower() == "pass" and previous != "define"
    if is_spaced and not name.is_literal and not is_verb:
        is_directive = previous in _BEFORE_DIRECTIVE or name.text == "PASSWORD" or previous.upper() == "WITH"
        yield Binding(name.text, *value.span, direct=is_directive)


def _next_argument(after: list[Lexeme]) -> list[Lexeme]:
    """Return the start of the argument after a comma, past a keyword such as `default:`."""
    has_keyword = len(after) > 3 and after[1].code in ("with", "default") and after[2].code == ":"
    return after[3:5] if has_keyword else after[1:3]


def _is_template_attribute(previous: str, name: Lexeme, operator: Lexeme) -> bool:
    """Return whether the value names a variable or a handler, as in `:password="x"` and `@reset-password="x"`."""
    _, name_end = name.span
    is_attribute = operator.code == "=" and operator.start <= name_end + 1
    is_keyword_argument = previous == "(" and operator.start == name_end
    if not is_attribute or is_keyword_argument:
        return False
    return previous in (":", "[", "(") or name.text.startswith(("@", "v-"))


def _after_type(after: list[Lexeme]) -> list[Lexeme]:
    """Return what is assigned, where a type or accessors stand between the name and the `=`."""
    codes = _codes(after[:_MAX_TYPE_LEXEMES])
    if "=" not in codes:
        return []
    equals = codes.index("=")
    between = " ".join(codes[:equals]) + " "
    if _TYPE.fullmatch(between) or _ACCESSORS.fullmatch(between):
        return after[equals + 1 :]
    return []


def _expression(name: str, lexemes: list[Lexeme], direct: bool) -> Iterator[Binding]:
    """Yield the literals of the expression that `lexemes` open with. Only its value or fallback is bound directly."""
    while lexemes and lexemes[0].code in ("\n", "@", "new", "\\\n"):
        lexemes = lexemes[1:]
    codes = _codes(lexemes)
    depth = 0
    for index, lexeme in enumerate(lexemes):
        if lexeme.is_literal:
            is_wrapped = index == 2 and codes[1] == "(" and names.passes_value_on(codes[0])
            is_value = index == 0 or codes[index - 1] in _FALLBACKS or is_wrapped
            yield Binding(name, *lexeme.span, direct=direct and is_value)
            has_fallback = index + 1 < len(codes) and codes[index + 1] in _FALLBACKS
            if depth == 0 and not has_fallback:
                return
        elif lexeme.code in ("(", "["):
            depth += 1
        elif lexeme.code in (")", "]") and depth > 0:
            depth -= 1
        elif lexeme.code in ("{", "}", ")", "]", "=", "#") or (depth == 0 and lexeme.code in (",", ";", "\n")):
            return
