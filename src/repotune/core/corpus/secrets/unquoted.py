"""Values without quotes: in configs, scripts, connection strings and comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from repotune.core.corpus.secrets.binding import Binding, Span

_REACH_CHARACTERS = 5000
_LEAD_CHARACTERS = 60
_LONG_VALUE_CHARACTERS = 200
_LINE_LEAD = re.compile(r"\n[ \t]*(?:[-#;][ \t]*)?(?:[\w/]+[/:])?$")
_COMMAND_LEAD = re.compile(r"(?:\b(?:ENV|ARG|setenv|SetEnv)|\n\s*set(?: -\w+)?|\blogin \S+) +$")
_ARGUMENT_LEAD = re.compile(r"(?:\(|, |\n[ \t]+)$")
_OPERATOR = re.compile(r"""["']?(?:\*\*)?[ \t]{0,40}(:-|[:?]?=(?![=>~])|:(?!:)|\||(?<= )is )(?:\*\*)?[ \t]{0,40}""")
_SPACE = re.compile(r"[ \t]{1,40}")
_YAML_LEAD = re.compile(r"(?:(?:&[\w-]+|!!\w+) +)?(?:[|>][+-]?\n\s+)?")
_YAML_ITEM = re.compile(r"""\n *- (["']?)([^\s"']+)\1(?<!:)(?=\n|$)""")
_WORD = re.compile(r"""(?:(?!&(?:amp;)?[\w.-]+=|\\[nr"']|</|,[\w.]+=)[^\s"'`;])+""")
_LINE = re.compile(r"(?:(?![ \t]+(?:[#;(\\]|//|[\w.]+=)|;[\w ]+=)[^\n])+")
_BRACED = re.compile(r"\{([^{}\n]{1,200})\}(?=;)")
_EXPRESSION = re.compile(
    r"[*&!@$]?[A-Za-z_][\w:]*(?:(?:\.|->)[A-Za-z_]\w*)*(?:[(\[<](?:[\w.,$ ]*[)\]>].*|[A-Za-z_.,$]*|[\"'].*))"
    r"|[*&!$]?[A-Za-z_]+\d*(?:(?:\.|->|::)[A-Za-z_]+)+|[*&!$@][A-Za-z_-]+(?: .*)?|[\[{(|><].*"
)
_IDENTIFIER = re.compile(r"[a-z]+(?:_[a-z]+)+\d?|[a-z]+(?:[A-Z][a-z]+)+\d?|[a-z]+\d")


class _Mention(NamedTuple):
    """A name that may be a credential's, with its surroundings."""

    text: str
    name: str
    end: int
    lead: str
    """The text just before the name. The start of the region counts as a line break."""
    limit: int
    """The offset past which no value is read."""
    is_config: bool

    @property
    def opens_line(self) -> bool:
        return _LINE_LEAD.search(self.lead) is not None

    def match(self, pattern: re.Pattern[str], start: int) -> re.Match[str] | None:
        return pattern.match(self.text, start, self.limit)


def find_unquoted(text: str, mentions: list[Span], region: Span, is_config: bool) -> Iterator[Binding]:
    """Yield the unquoted values of the mentions. `region` is a whole config, or one string or comment in code."""
    region_start, region_end = region
    read_until = region_start
    for start, end in mentions:
        if start < read_until:  # inside a long value, and reading on from each such name would take quadratic time
            continue
        lead = text[max(region_start, start - _LEAD_CHARACTERS) : start]
        if start - region_start <= _LEAD_CHARACTERS:
            lead = "\n" + lead
        limit = min(region_end, end + _REACH_CHARACTERS)
        for binding in _values(_Mention(text, text[start:end], end, lead, limit, is_config)):
            if binding.end - binding.start > _LONG_VALUE_CHARACTERS:
                read_until = binding.end - _LONG_VALUE_CHARACTERS
            if not _is_expression(text[binding.start : binding.end]):
                yield binding


def _is_expression(value: str) -> bool:
    is_mixed = all(re.search(characters, value) for characters in ("[a-z]", "[A-Z]", r"\d"))
    if is_mixed and not re.search(r"""[ "']|[)\]}>(,]$|^[*&]\w+$""", value):
        return False
    return bool(_EXPRESSION.fullmatch(value))


def _values(mention: _Mention) -> Iterator[Binding]:
    operator = mention.match(_OPERATOR, mention.end)
    if operator is None:
        yield from _after_space(mention)
        return
    start = operator.end()
    if mention.lead.endswith("${"):
        yield from _variable_default(mention, start)
        return
    if operator[0] == "=":
        braced = mention.match(_BRACED, start)  # ODBC's quotes
        if braced:
            yield Binding(mention.name, *braced.span(1), direct=False)
    if operator[1] == ":":
        if mention.is_config:
            while item := mention.match(_YAML_ITEM, start):
                yield Binding(mention.name, *item.span(2), direct=False)
                start = item.end()
        if yaml_lead := mention.match(_YAML_LEAD, start):
            start = yaml_lead.end()
    yield from _after_operator(mention, operator, start)


def _after_space(mention: _Mention) -> Iterator[Binding]:
    """Read a value that only a space parts from its name, as in `--password x` and `ENV PASSWORD x`."""
    space = mention.match(_SPACE, mention.end)
    if space is None:
        return
    is_flag = mention.name.startswith("-")
    is_command = not is_flag and _COMMAND_LEAD.search(mention.lead) is not None
    if not (is_flag or is_command or mention.opens_line):
        return
    word = _word(mention, space.end())
    if word is not None:
        is_directive = mention.is_config and mention.name.endswith(("requirepass", "masterauth"))
        yield Binding(mention.name, space.end(), space.end() + len(word), direct=is_directive or is_command)


def _variable_default(mention: _Mention, start: int) -> Iterator[Binding]:
    """Read the default in `${DB_PASSWORD:-x}`."""
    closing = mention.text.find("}", start, min(mention.limit, start + _LONG_VALUE_CHARACTERS))
    if closing > 0 and not mention.text.startswith(("?", "+"), start):
        yield Binding(mention.name, start, closing)


def _after_operator(mention: _Mention, operator: re.Match[str], start: int) -> Iterator[Binding]:
    word = _word(mention, start)
    if word is None:
        return
    name = mention.name
    is_variable = not name.isupper() and "." not in name and _IDENTIFIER.fullmatch(word) is not None
    setting = _rest_of_setting(mention, operator, start)
    if setting is not None:
        assigns_variable = is_variable and operator[0] == " = " and not word[-1].isdigit()
        if not assigns_variable:
            yield Binding(name, start, start + len(setting))
        if " " in setting:
            yield Binding(name, start, start + len(word), direct=False)
        return
    is_argument = _ARGUMENT_LEAD.search(mention.lead) is not None and not name.isupper() and not name.startswith("-")
    if not (is_variable and is_argument):
        yield Binding(name, start, start + len(word), direct=operator[0] == "=" and not is_argument)


def _rest_of_setting(mention: _Mention, operator: re.Match[str], start: int) -> str | None:
    """Return the rest of the line, if the line is one setting of a config, whose value may hold spaces."""
    is_assignment = operator[1] not in ("|", "is ")
    if not (mention.is_config and is_assignment and mention.opens_line):
        return None
    line = mention.match(_LINE, start)
    if line is None:
        return None
    value = line[0].rstrip()
    starts_command = operator[0] == "=" and mention.name.isupper() and " " in value
    if starts_command or value.endswith((",", ";", "{", "(")):
        return None
    return value


def _word(mention: _Mention, start: int) -> str | None:
    """Return the text up to the next space or field, without the punctuation of the sentence or call around it."""
    word = mention.match(_WORD, start)
    if word is None:
        return None
    value = word[0].rstrip(",.")
    for opening, closing in ("()", "[]", "{}"):
        if opening not in value:
            value = value.rstrip(closing)
    return value
