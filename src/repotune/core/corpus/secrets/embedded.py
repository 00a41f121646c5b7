"""Passwords whose place names them: in a URL, a header, a command line or an SQL statement."""

import re
from collections.abc import Iterator

from repotune.core.corpus.secrets.binding import Binding

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`;\\]{1,200}))"""
_USERINFO = r"""(?!\d+[/?#,])((?:(?!://)[^\s"'`]){1,200})"""

# Each form has a word to search for, which is quick, and a pattern that is tried where the word stands.
_FORMS = [
    (re.compile(word), re.compile(pattern, re.IGNORECASE), name, kind)
    for word, pattern, name, kind in [
        ("://", rf"""://[^\s:/"'`\[]{{0,100}}:{_USERINFO}@(?=[\w\[$<{{%/])""", "password", "Basic Auth Credentials"),
        ("jdbc:oracle:", rf"jdbc:oracle:\w+:\w+/{_USERINFO}@", "password", "Basic Auth Credentials"),
        ("authorization", r"authorization\W{1,9}basic ([A-Za-z0-9+/]{12,}=*)", "secret", "Basic Auth Credentials"),
        ("bearer ", r"bearer ([\w.~+/!#@-]{8,4096}=*)", "bearer", "Secret Keyword"),
        ("identified ", rf"identified (?:with \w+ )?by (?:password )?(?='|\"?\S*\d){_ARGUMENT}", "password", ""),
        ("mysql", rf"mysql(?:dump|admin)? (?:[^\n|;]{{0,200}}? )?(?-i:-p){_ARGUMENT}", "password", ""),
        ("password for ", r"password for [^\s=]{1,100} ?= ?(?:password\()?'([^'\n]{1,200})'", "password", ""),
        ("rabbitmqctl ", rf"rabbitmqctl (?:add_user|change_password) \S{{1,100}} {_ARGUMENT}", "password", ""),
        ("htpasswd ", rf"htpasswd -\w{{0,5}}b\w{{0,5}} (?:\S{{1,100}} ){{1,2}}{_ARGUMENT}", "password", ""),
        ("ldap", rf"ldap(?:search|add|modify|delete) (?:[^\n|;]{{0,200}}? )?(?-i:-w) {_ARGUMENT}", "password", ""),
        ("sshpass ", rf"sshpass -p ?{_ARGUMENT}", "password", ""),
        (" login ", rf" login (?:[^\n|;]{{0,200}}? )?-p {_ARGUMENT}", "password", ""),
        ("redis-cli ", rf"redis-cli (?:[^\n|;]{{0,200}}? )?-a {_ARGUMENT}", "password", ""),
        ("sqlcmd ", rf"sqlcmd (?:[^\n|;]{{0,200}}? )?(?-i:-P) {_ARGUMENT}", "password", ""),
        (
            "curl ",
            r"""curl (?:(?:[^\n|;]|\\\n){0,300}? )?(?:-u ?|--user[ =])["']?[^\s:"']{0,100}:([^\s"'`]{1,200})""",
            "password",
            "Basic Auth Credentials",
        ),
    ]
]
# Here the word comes after the password.
_BEFORE_DRIVER = re.compile(r"""(?<![\w:])\w+:([^\s"'`]+)$""")
_BEFORE_CHPASSWD = re.compile(r"""echo ["']?\w+:([^\s"']+)["']? ?\| ?(?:sudo )?$""")
_TRAILING = [(re.compile(r"@(?:tcp|unix)\("), _BEFORE_DRIVER), (re.compile("chpasswd"), _BEFORE_CHPASSWD)]

_INSERT = re.compile(r"""insert into [^\s(]{1,80} ?\(([\w\s,`"]{1,500})\)\s{0,80}values""")
_ROW = re.compile(r"\s{0,80},?\s{0,80}\(((?:'[^'\n]{0,500}'|\([^()]{0,200}\)|[^'()]){1,500}+)\)")
_CELL = re.compile(r"\s*(?:'([^']*)'|(?:\([^()]*\)|[^,])*)[^,]*,?")


def find_embedded(text: str, lowered: str) -> Iterator[Binding]:
    yield from _inserted(text, lowered)
    for word, pattern, name, kind in _FORMS:
        for place in word.finditer(lowered):
            if match := pattern.match(text, place.start()):
                yield Binding(name, *match.span(match.lastindex or 0), kind=kind or Binding.kind)
    for word, pattern in _TRAILING:
        for place in word.finditer(lowered):
            if match := pattern.search(text, max(0, place.start() - 150), place.start()):
                yield Binding("password", *match.span(1))


def _inserted(text: str, lowered: str) -> Iterator[Binding]:
    """In an SQL `INSERT`, a column names its cell in each row."""
    for statement in _INSERT.finditer(lowered):
        columns, position = statement[1].split(","), statement.end()
        while row := _ROW.match(text, position):
            for column, cell in zip(columns, _CELL.finditer(text, *row.span(1)), strict=False):
                if cell[1]:
                    yield Binding(column, *cell.span(1))
            position = row.end()
