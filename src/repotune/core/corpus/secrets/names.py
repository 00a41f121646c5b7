"""What a name says about the value that is bound to it."""

import re
from enum import IntEnum
from functools import lru_cache


class Suspicion(IntEnum):
    """How much a name promises that its value is a secret."""

    NONE = 0
    POSSIBLE = 1
    """A name such as `key` or `token` mostly holds something else, so the value must be random."""
    LIKELY = 2
    """Under a name such as `resetPassword` or `PASSWORD_ADMIN`, the value must look like a password."""
    SECRET = 3
    """Under a name such as `api_key` or `client_secret`, any value counts but a short word or a placeholder."""
    PASSWORD = 4
    """Under a name such as `db_password`, any value counts but a placeholder."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ACCOUNTS = word_set(
    """db database sql mysql pg postgres mongo redis rabbit rabbitmq mq amqp mqtt smtp mail email imap ftp sftp ssh ldap
    bind proxy wifi ap vpn user admin root master login auth default store key keystore truststore require ssl cert
    become sudo jdbc oracle mssql mariadb elastic broker git svn http account service app api sa"""
)
_PASSWORD = re.compile(
    rf"[a-z]*(?:pass(?:word|wd|phrase|code|wort)|pswd)|(?:{'|'.join(sorted(_ACCOUNTS))})(?:pass|pwd|pw)|masterauth"
)
_SHORT_PASSWORD = word_set("pass pwd pw psk")
_ISSUED = word_set(
    """api access secret private auth app client signing encryption crypto master license licence account shared
    subscription consumer service admin bot refresh bearer oauth jwt hmac aes webhook deploy personal security
    github gitlab slack vault npm hf"""
)
_SECRET = re.compile(rf"[a-z]*secret|(?:{'|'.join(sorted(_ISSUED))})(?:key|token)")
_LIKELY = word_set("passwords secrets credential credentials creds cred auth authorization bearer")
_POSSIBLE = word_set("key keys token tokens")
_OPEN_KEYS = word_set("public pub publishable site cache idempotency partition")
# After a credential's name, these leave its meaning as it is.
_QUALIFIERS = word_set(
    """value val str string text plain plaintext raw bytes hex base b default prod production dev staging stage test
    local live old new confirm confirmation again v"""
)
# After a credential's name, these make it the name of something about the credential.
_ATTRIBUTES = word_set(
    """file filename path dir directory folder url uri endpoint route link name names id ids field label title hint
    placeholder prompt message msg error help description regex regexp re pattern format template rule rules policy
    length len size min max count type kind mode method algorithm algo encoder encoding hasher class selector header
    param parameter env var ref arn prefix suffix chars characters charset alphabet expiry expiration ttl timeout
    version provider column attr attribute icon input button page view scheme command cmd location region"""
)
# Before a credential's name, these make it the name of an action, a message or a reference.
_ACTIONS = word_set(
    """forgot forgotten forget reset change update edit show hide toggle enter invalid incorrect wrong missing empty
    weak on is has use no need needs ask prompt validate label lbl btn msg error err hint existing pull tls
    remember save generate copy"""
)

# The index of the password among the arguments of well-known calls, by how the callee's name ends.
_ENDINGS_BY_INDEX = {
    0: "bcrypt bcrypthash bcrypthashsync hashpw hashpassword passwordhash",
    1: """login signin authenticate auth authentication credential credentials credentialsprovider authenticationtoken
        userpassword andpassword bind binds jwtsign jwtencode jwtdecode jwtverify keystoreload wifibegin
        xcertificate""",
    2: "plainauth getconnection connect mysqli pdo sequelize createuser createsuperuser userauthpassword transportsend",
    3: "realconnect",
}
_INDEX_BY_ENDING = {ending: index for index, endings in _ENDINGS_BY_INDEX.items() for ending in endings.split()}
_LOGIN_CALL = re.compile(f"(?:{'|'.join(_INDEX_BY_ENDING)})$")
_WRAPPERS = word_set(
    """string str text from of new some secret secure byte bytes ptr pointer ref strdup cstr literal box
    or else"""
)
_LOOKUP_WORDS = word_set("get read load value flag")
_SETTER_OPENINGS = word_set("set with api client secret access")
_PAIR_VERBS = word_set("define put set add insert append setdefault setenv putenv getenv env fetch get with default")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=1 << 14)
def suspicion_of(name: str) -> Suspicion:
    """Rank a name, mostly by its last word: `db_password` is a password, and `password_file` is a file."""
    words = words_of(name)
    while len(words) > 1 and words[-1] in _QUALIFIERS:
        words.pop()
    if not words or words[-1] in _ATTRIBUTES:
        return Suspicion.NONE
    ranks = [_rank(before, word) for before, word in zip(["", *words], words, strict=False)]
    if ranks[-1] > Suspicion.LIKELY and _ACTIONS.isdisjoint(words[-3:-1]):
        return ranks[-1]
    if max(ranks) > Suspicion.LIKELY:
        return Suspicion.LIKELY
    if ranks[-1] > Suspicion.NONE:
        return ranks[-1]
    return min(max(ranks), Suspicion.POSSIBLE)


def _rank(before: str, word: str) -> Suspicion:
    if _PASSWORD.fullmatch(word) or (before == "pass" and word in ("word", "phrase")):
        return Suspicion.PASSWORD
    if word in _SHORT_PASSWORD:  # also a compiler's pass, and the working directory
        if before in _ACCOUNTS:
            return Suspicion.PASSWORD
        if word == "pass" or (before and word == "psk"):
            return Suspicion.LIKELY
        return Suspicion.SECRET
    if _SECRET.fullmatch(word) or (word in ("key", "token") and before in _ISSUED):
        return Suspicion.SECRET
    if word in _LIKELY or (word in _POSSIBLE and before in _ISSUED):
        return Suspicion.LIKELY
    if word in _POSSIBLE and before not in _OPEN_KEYS:
        return Suspicion.POSSIBLE
    return Suspicion.NONE


def password_index(callee: str) -> int | None:
    """Return which argument is the password, in a call such as `login(user, password)`."""
    ending = _LOGIN_CALL.search("".join(words_of(callee)).removesuffix("new"))
    return _INDEX_BY_ENDING[ending[0]] if ending else None


def holds_login(name: str) -> bool:
    """Return whether a pair under this name is a user and a password."""
    return name.lower().endswith(("auth", "creds", "credentials", "login")) and "oauth" not in name.lower()


def only_logs_in(callee: str) -> bool:
    """Return whether a call's password argument can be nothing else. `connect` and `bind` have many meanings."""
    lowered = callee.lower()
    return "mysql" in lowered or not lowered.endswith(("connect", "bind", "authenticate", ".auth", "user"))


def passes_value_on(callee: str) -> bool:
    """Return whether a call yields its argument, as `String::from` and `unwrap_or` do.

    The argument of `getString` is only where to look.
    """
    words = words_of(callee)
    return bool(words) and words[-1] in _WRAPPERS and _LOOKUP_WORDS.isdisjoint(words)


def takes_pair(callee: str) -> bool:
    """Return whether a call's two arguments are a name and its value, as for `define`, `setProperty` and `getenv`."""
    return not _PAIR_VERBS.isdisjoint(words_of(callee)[-3:])


def sets_value(callee: str) -> bool:
    """Return whether a call stores its argument. `setPassword` and a builder's `password` do, `checkPassword` not."""
    method = re.split(r"[.:>]", callee)[-1]
    words = words_of(method)
    if not words:
        return False
    return len(words) == 1 or words[0] in _SETTER_OPENINGS
