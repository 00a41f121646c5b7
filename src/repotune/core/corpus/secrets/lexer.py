"""Quoted literals and their names, read from tokens alone: for languages without a grammar, and for comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from repotune.core.corpus.secrets import names
from repotune.core.corpus.secrets.binding import Binding, Span

_LOOK_AHEAD = 40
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
_OPENING, _CLOSING = {"(", "[", "{"}, {")", "]", "}"}
_TYPE = re.compile(r"(?:(?::|As) (?:[&*\[\]] )*(?:const |u8|[\w.]+ ))(?:[\w.]+ )?(?:[?!] )?|\[ (?:\w+ )?\] |string ")
_ACCESSORS = re.compile(r"\{ get ; (?:\w+ )?(?:\w+ ; )?\} ")


@dataclass(frozen=True)
class Lexeme:
    text: str
    """A literal's is its content."""
    start: int
    is_literal: bool

    @property
    def code(self) -> str:
        return '""' if self.is_literal else self.text

    @property
    def span(self) -> Span:
        return self.start, self.start + len(self.text)


def lex(text: str, region: Span, unescape: bool = False) -> list[Lexeme]:
    """`unescape` is for the inside of a string, where quotes are written `\\"`."""
    source = text[slice(*region)]
    if unescape:
        source = _ESCAPED_STRING.sub(r' "\1" ', source)
    lexemes = []
    for token in _TOKEN.finditer(source):
        group = token.lastgroup or 0
        lexemes.append(Lexeme(token[group], region[0] + token.start(group), group not in ("name", "symbol")))
    return lexemes


def find_comments(text: str, region: Span) -> list[Span]:
    return [comment.span() for comment in _COMMENT.finditer(text, *region)]


def find_quoted(lexemes: list[Lexeme]) -> Iterator[Binding]:
    for index, lexeme in enumerate(lexemes):
        if len(lexeme.text) > 160 or (lexeme.is_literal and lexeme.text.count(" ") > 1):
            continue
        after = lexemes[index + 1 : index + _LOOK_AHEAD]
        if not after:
            return
        if not lexeme.is_literal and after[0].code == "(":
            yield from _call(lexeme.text, _arguments(after))
        elif not lexeme.is_literal and [following.code for following in after[:3]] == ['""', ",", '""']:
            yield from _call(lexeme.text, [after[:1], after[2:3]])  # Ruby needs no brackets
        if names.suspicion_of(lexeme.text):
            yield from _bound(lexemes[max(0, index - 3) : index], lexeme, after)


def _call(callee: str, arguments: list[list[Lexeme]]) -> Iterator[Binding]:
    place = names.password_place(callee)
    if place is not None and place < len(arguments) and len(arguments[place]) == 1:
        yield from _expression("password", arguments[place], names.only_logs_in(callee))
    if names.suspicion_of(callee) and arguments:
        yield from _expression(callee, arguments[-1], len(arguments) == 1 and names.sets_value(callee))
    for first, second in pairwise(arguments):
        is_name = bool(first) and (first[-1].is_literal or first[0].code == ":" or first[-1].text.isupper())
        if is_name and len(first) <= 2 and second and second[0].is_literal:
            yield from _expression(first[-1].text, second, len(arguments) == 2 and names.takes_pair(callee))


def _arguments(lexemes: list[Lexeme]) -> list[list[Lexeme]]:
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


def _bound(before: list[Lexeme], name: Lexeme, after: list[Lexeme]) -> Iterator[Binding]:
    previous = before[-1].code if before else "\n"
    if previous in ("?", "case"):
        return
    while len(after) > 1 and after[0].code in _CLOSING:
        after = after[1:]
    operator = after[0].code
    if after[0].is_literal:  # `PASSWORD 'x'` in SQL, `#define`, Gradle and many configs
        is_directive = (
            previous in ("\n", ",", "(", "define", "def", "ENV")
            or name.text == "PASSWORD"
            or previous.upper() == "WITH"
        )
        is_verb = name.text.lower() == "pass" and previous != "define"
        if after[0].start > name.span[1] + 1 and not name.is_literal and not is_verb:
            yield Binding(name.text, *after[0].span, direct=is_directive or previous == "-")
    elif [lexeme.code for lexeme in after[:3]] == ["{", '""', "}"]:  # Ruby's block for a default
        yield Binding(name.text, *after[1].span, direct=False)
    elif operator == ",":
        if name.is_literal or previous == ":":
            is_keyword = len(after) > 3 and after[1].code in ("with", "default") and after[2].code == ":"
            yield from _expression(name.text, after[3:5] if is_keyword else after[1:3], direct=False)
    elif typed := _after_type(after):
        yield from _expression(name.text, typed, direct=True)
    elif operator in _ASSIGNMENTS | _FALLBACKS | _COMPARISONS:
        # In a template, `:password="x"` and `@reset-password="x"` name a variable and a handler.
        is_attribute = operator == "=" and after[0].start <= name.span[1] + 1
        is_bound_attribute = is_attribute and (previous in (":", "[", "(") or name.text.startswith(("@", "v-")))
        is_call = previous == "(" and after[0].start == name.span[1]
        yield from _expression(name.text, after[1:], operator != "is" and (is_call or not is_bound_attribute))


def _after_type(after: list[Lexeme]) -> list[Lexeme]:
    """What is assigned, where a type or accessors stand between the name and the `=`."""
    codes = [lexeme.code for lexeme in after[:10]]
    if "=" not in codes:
        return []
    place = codes.index("=")
    between = " ".join(codes[:place]) + " "
    return after[place + 1 :] if _TYPE.fullmatch(between) or _ACCESSORS.fullmatch(between) else []


def _expression(name: str, lexemes: list[Lexeme], direct: bool) -> Iterator[Binding]:
    """The literals of the expression that starts here. Only its value or its fallback is bound directly."""
    while lexemes and lexemes[0].code in ("\n", "@", "new", "\\\n"):
        lexemes = lexemes[1:]
    codes, depth = [lexeme.code for lexeme in lexemes], 0
    for index, lexeme in enumerate(lexemes):
        if lexeme.is_literal:
            is_wrapped = index == 2 and codes[1] == "(" and names.passes_value_on(codes[0])
            is_value = index == 0 or codes[index - 1] in _FALLBACKS or is_wrapped
            yield Binding(name, *lexeme.span, direct=direct and is_value)
            if depth == 0 and _FALLBACKS.isdisjoint(codes[index + 1 : index + 2]):
                return
        elif lexeme.code in ("(", "["):
            depth += 1
        elif lexeme.code in (")", "]") and depth > 0:
            depth -= 1
        elif lexeme.code in ("{", "}", ")", "]", "=", "#") or (depth == 0 and lexeme.code in (",", ";", "\n")):
            return
