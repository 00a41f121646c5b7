"""Values without quotes: in configs, scripts, connection strings and comments."""

import re
from collections.abc import Iterator

from repotune.core.corpus.secrets.binding import Binding, Span

_REACH = 5000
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


def find_unquoted(text: str, mentions: list[Span], region: Span, is_config: bool) -> Iterator[Binding]:
    """`region` is a whole config, or one string or comment in code."""
    low, high = region
    read_to = low
    for start, end in mentions:
        if start < read_to:  # inside a long value, and reading on from each such name would take quadratic time
            continue
        lead = text[max(low, start - 60) : start]
        if start - low <= 60:
            lead = "\n" + lead
        for binding in _values(text, (start, end), lead, min(high, end + _REACH), is_config):
            if binding.end - binding.start > 200:
                read_to = binding.end - 200
            if not _is_expression(text[binding.start : binding.end]):
                yield binding


def _is_expression(value: str) -> bool:
    is_mixed = all(re.search(characters, value) for characters in ("[a-z]", "[A-Z]", r"\d"))
    if is_mixed and not re.search(r"""[ "']|[)\]}>(,]$|^[*&]\w+$""", value):
        return False
    return bool(_EXPRESSION.fullmatch(value))


def _values(text: str, mention: Span, lead: str, limit: int, is_config: bool) -> Iterator[Binding]:
    name, end = text[slice(*mention)], mention[1]
    opens_line = bool(_LINE_LEAD.search(lead))
    operator = _OPERATOR.match(text, end, limit)
    if operator is None:
        space = _SPACE.match(text, end, limit)
        is_flag = name.startswith("-")
        is_command = is_flag or bool(_COMMAND_LEAD.search(lead))
        if space and (is_command or opens_line) and (word := _word(text, space.end(), limit)):
            is_directive = is_config and name.endswith(("requirepass", "masterauth"))
            yield Binding(name, *word, direct=is_directive or (is_command and not is_flag))
        return
    start, is_tight = operator.end(), operator[0] == "="
    if lead.endswith("${"):  # a default, as in `${DB_PASSWORD:-x}`
        closing = text.find("}", start, min(limit, start + 200))
        if closing > 0 and not text.startswith(("?", "+"), start):
            yield Binding(name, start, closing)
        return
    if is_tight and (braced := _BRACED.match(text, start, limit)):  # ODBC's quotes
        yield Binding(name, *braced.span(1), direct=False)
    if is_config and operator[1] == ":":
        while item := _YAML_ITEM.match(text, start, limit):
            yield Binding(name, *item.span(2), direct=False)
            start = item.end()
    if operator[1] == ":" and (yaml_lead := _YAML_LEAD.match(text, start, limit)):
        start = yaml_lead.end()
    word = _word(text, start, limit)
    if word is None:
        return
    is_assignment = operator[1] not in ("|", "is ")
    is_variable = not name.isupper() and "." not in name and bool(_IDENTIFIER.fullmatch(text[slice(*word)]))
    if is_config and opens_line and is_assignment and (line := _LINE.match(text, start, limit)):
        value = line[0].rstrip()
        starts_command = is_tight and name.isupper() and " " in value
        if not starts_command and not value.endswith((",", ";", "{", "(")):
            if not is_variable or operator[0] != " = " or text[word[1] - 1].isdigit():
                yield Binding(name, start, start + len(value))
            if " " in value:
                yield Binding(name, *word, direct=False)
            return
    is_argument = bool(_ARGUMENT_LEAD.search(lead)) and not name.isupper() and not name.startswith("-")
    if not (is_variable and is_argument):
        yield Binding(name, *word, direct=is_tight and not is_argument)


def _word(text: str, start: int, limit: int) -> Span | None:
    """Up to the next space or field, without the punctuation of the sentence or call around it."""
    word = _WORD.match(text, start, limit)
    if word is None:
        return None
    value = word[0].rstrip(",.")
    for opening, closing in ("()", "[]", "{}"):
        if opening not in value:
            value = value.rstrip(closing)
    return start, start + len(value)
