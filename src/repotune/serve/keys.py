"""The file that gives each user a key."""

from pathlib import Path

from repotune.core.corpus import text
from repotune.errors import ConfigError

_SHORTEST = 8


def read_keys(file: Path) -> dict[str, str]:
    """A name and a key on each line. No message quotes a key."""
    try:
        lines = text.decode(file.read_bytes()).split("\n")
    except text.Unreadable as error:
        raise ConfigError(f"{file} is not text ({error}). Save it as UTF-8.") from None
    keys: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if not (words := line.partition(" #")[0].split()) or words[0].startswith("#"):
            continue
        name, key = words[0].removesuffix(":"), words[-1]
        if len(words) != 2 or len(key) < _SHORTEST or not (key.isascii() and key.isprintable()) or key[0] in "\"'":
            form = f"a name, a space, and a key of at least {_SHORTEST} ASCII characters, without quotes"
            raise ConfigError(f"Line {number} of {file} should be {form}.")
        if name in keys or key in keys.values():
            raise ConfigError(f"Line {number} of {file} repeats a name or a key. Give each user one of their own.")
        keys[name] = key
    if not keys:
        raise ConfigError(f"{file} holds no key. Write a name, a space and a key on each line.")
    return keys
