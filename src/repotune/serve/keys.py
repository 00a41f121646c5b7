"""This module reads the file that gives each user a key, and names the projects that the key opens."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from repotune.core.corpus import text
from repotune.errors import ConfigError

MAIN_PROJECT = "."
"""The name of the project whose routes have no `/projects/NAME` before them."""
EVERY_PROJECT = "*"

_MIN_KEY_CHARACTERS = 8
_MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True)
class AccessKey:
    user: str
    secret: str = field(repr=False)
    projects: frozenset[str] = frozenset({EVERY_PROJECT})

    def opens(self, project: str) -> bool:
        return project in self.projects or EVERY_PROJECT in self.projects


def read_keys(file: Path, projects: Collection[str] = ()) -> list[AccessKey]:
    """Read a file with a name, a key and any of the `projects` on each line. No error message quotes a key.

    A line that names no project opens the main one alone.
    """
    known_projects = {MAIN_PROJECT, EVERY_PROJECT, *projects}
    keys: dict[str, AccessKey] = {}
    secrets: set[str] = set()
    for number, line in enumerate(_read_lines(file), 1):
        words = line.partition(" #")[0].split()
        if not words or words[0].startswith("#"):
            continue
        user = words[0].removesuffix(":")
        if not user or len(words) < 2 or not _is_valid_secret(words[1]):
            form = f"a name, a space, and a key of at least {_MIN_KEY_CHARACTERS} ASCII characters, without quotes"
            raise ConfigError(f"Line {number} of {file} should be {form}. The names of projects may follow.")
        key = AccessKey(user, words[1], frozenset(words[2:] or [MAIN_PROJECT]))
        if not key.projects <= known_projects:
            raise ConfigError(
                f"Line {number} of {file} names a project that is not served. After the key, write names that "
                f"--project gives, {MAIN_PROJECT} for the main project or {EVERY_PROJECT} for all, with spaces between."
            )
        if user in keys or key.secret in secrets:
            raise ConfigError(f"Line {number} of {file} repeats a name or a key. Give each user one of their own.")
        keys[user] = key
        secrets.add(key.secret)
    if not keys:
        raise ConfigError(f"{file} holds no key. Write a name, a space and a key on each line.")
    return list(keys.values())


def read_own_key(file: Path) -> str:
    """Return the key in a user's file, which holds nothing else."""
    words = " ".join(_read_lines(file)).split()
    if len(words) != 1:
        raise ConfigError(f"{file} holds {len(words)} words. Write your key there, and nothing else.")
    return words[0]


def _read_lines(file: Path) -> list[str]:
    with file.open("rb") as opened:
        content = opened.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES:
        raise ConfigError(f"{file} is over {_MAX_FILE_BYTES:,} bytes. Give --keys a file that holds only keys.")
    try:
        return text.decode(content).split("\n")
    except text.Unreadable as error:
        raise ConfigError(f"{file} is not text ({error}). Save it as UTF-8.") from None


def _is_valid_secret(secret: str) -> bool:
    is_quoted = secret.startswith(('"', "'"))
    return len(secret) >= _MIN_KEY_CHARACTERS and secret.isascii() and secret.isprintable() and not is_quoted
