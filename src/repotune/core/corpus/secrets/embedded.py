"""Passwords whose place names them: in a URL, a header, a command line or an SQL statement."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from repotune.core.corpus.secrets.binding import Binding

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`;\\]{1,200}))"""
_USERINFO = r"""(?!\d+[/?#,])((?:(?!://)[^\s"'`]){1,200})"""
_BASIC_AUTH = "Basic Auth Credentials"


class _Form(NamedTuple):
    trigger: re.Pattern[str]
    """A word to search for, which is quick."""
    pattern: re.Pattern[str]
    """The pattern that is tried where the word stands. Its last group that matches is the value."""
    name: str
    kind: str


def _form(trigger: str, pattern: str, name: str = "password", kind: str = Binding.kind) -> _Form:
    return _Form(re.compile(trigger), re.compile(pattern, re.IGNORECASE), name, kind)


_FORMS = [
    _form("://", rf"""://[^\s:/"'`\[]{{0,100}}:{_USERINFO}@(?=[\w\[$<{{%/])""", kind=_BASIC_AUTH),
    _form("jdbc:oracle:", rf"jdbc:oracle:\w+:\w+/{_USERINFO}@", kind=_BASIC_AUTH),
    _form("authorization", r"authorization\W{1,9}basic ([A-Za-z0-9+/]{12,}=*)", name="secret", kind=_BASIC_AUTH),
    _form("bearer ", r"bearer ([\w.~+/!#@-]{8,4096}=*)", name="bearer"),
    _form("identified ", rf"identified (?:with \w+ )?by (?:password )?(?='|\"?\S*\d){_ARGUMENT}"),
    _form("mysql", rf"mysql(?:dump|admin)? (?:[^\n|;]{{0,200}}? )?(?-i:-p){_ARGUMENT}"),
    _form("password for ", r"password for [^\s=]{1,100} ?= ?(?:password\()?'([^'\n]{1,200})'"),
    _form("rabbitmqctl ", rf"rabbitmqctl (?:add_user|change_password) \S{{1,100}} {_ARGUMENT}"),
    _form("htpasswd ", rf"htpasswd -\w{{0,5}}b\w{{0,5}} (?:\S{{1,100}} ){{1,2}}{_ARGUMENT}"),
    _form("ldap", rf"ldap(?:search|add|modify|delete) (?:[^\n|;]{{0,200}}? )?(?-i:-w) {_ARGUMENT}"),
    _form("sshpass ", rf"sshpass -p ?{_ARGUMENT}"),
    _form(" login ", rf" login (?:[^\n|;]{{0,200}}? )?-p {_ARGUMENT}"),
    _form("redis-cli ", rf"redis-cli (?:[^\n|;]{{0,200}}? )?-a {_ARGUMENT}"),
    _form("sqlcmd ", rf"sqlcmd (?:[^\n|;]{{0,200}}? )?(?-i:-P) {_ARGUMENT}"),
    _form(
        "curl ",
        r"""curl (?:(?:[^\n|;]|\\\n){0,300}? )?(?:-u ?|--user[ =])["']?[^\s:"']{0,100}:([^\s"'`]{1,200})""",
        kind=_BASIC_AUTH,
    ),
]

# Here the word comes after the password.
_BEFORE_DRIVER = re.compile(r"""(?<![\w:])\w+:([^\s"'`]+)$""")
_BEFORE_CHPASSWD = re.compile(r"""echo ["']?\w+:([^\s"']+)["']? ?\| ?(?:sudo )?$""")
_TRAILING_REACH_CHARACTERS = 150
_TRAILING_FORMS = [(re.compile(r"@(?:tcp|unix)\("), _BEFORE_DRIVER), (re.compile("chpasswd"), _BEFORE_CHPASSWD)]

_INSERT = re.compile(r"""insert into [^\s(]{1,80} ?\(([\w\s,`"]{1,500})\)\s{0,80}values""")
_ROW = re.compile(r"\s{0,80},?\s{0,80}\(((?:'[^'\n]{0,500}'|\([^()]{0,200}\)|[^'()]){1,500}+)\)")
_CELL = re.compile(r"\s*(?:'([^']*)'|(?:\([^()]*\)|[^,])*)[^,]*,?")


def find_embedded(text: str, lowered: str) -> Iterator[Binding]:
    yield from _inserted(text, lowered)
    for form in _FORMS:
        for trigger in form.trigger.finditer(lowered):
            if match := form.pattern.match(text, trigger.start()):
                yield Binding(form.name, *match.span(match.lastindex or 0), kind=form.kind)
    for word, pattern in _TRAILING_FORMS:
        for trigger in word.finditer(lowered):
            start = max(0, trigger.start() - _TRAILING_REACH_CHARACTERS)
            if match := pattern.search(text, start, trigger.start()):
                yield Binding("password", *match.span(1))


def _inserted(text: str, lowered: str) -> Iterator[Binding]:
    """Yield the quoted cells of each SQL `INSERT`, named by their columns."""
    for statement in _INSERT.finditer(lowered):
        columns = statement[1].split(",")
        position = statement.end()
        while row := _ROW.match(text, position):
            for column, cell in zip(columns, _CELL.finditer(text, *row.span(1)), strict=False):
                if cell[1]:
                    yield Binding(column, *cell.span(1))
            position = row.end()
