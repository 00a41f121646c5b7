"""Which language a file is in, and its parse tree where there is a grammar."""

import importlib
import time
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath

import tree_sitter
import yaml

from repotune.core.config.sections import LanguageSettings
from repotune.errors import ConfigError

PARSE_SECONDS = 2.0
_READ_BYTES = 1024


class Languages:
    """The built-in table with the user's entries laid over it."""

    def __init__(self, added: Mapping[str, LanguageSettings] | None = None) -> None:
        added = added or {}
        kept = {name: language for name, language in _built_in().items() if name not in added}
        self._table = {**kept, **added}
        self._by_filename = {key: name for name, language in self._table.items() for key in language.filenames}
        self._by_extension = {
            "." + key.lower().lstrip("."): name for name, language in self._table.items() for key in language.extensions
        }
        for language in added.values():
            if language.grammar:
                _grammar(language.grammar)

    def __getitem__(self, name: str) -> LanguageSettings:
        return self._table.get(name, self._table["text"])

    def of(self, path: str) -> str:
        file = PurePosixPath(path)
        return self._by_filename.get(file.name) or self._by_extension.get(file.suffix.lower(), "text")

    def named(self, name: str) -> str:
        """The language that a dataset calls `name`."""
        name = name.lower().replace("++", "pp")
        return name if name in self._table else self._by_extension.get(f".{name}", "text")

    def parse(self, name: str, text: str, seconds: float = PARSE_SECONDS) -> tree_sitter.Tree | None:
        """None without a grammar, or when the parser runs out of time."""
        grammar = self[name].grammar
        if grammar is None:
            return None
        source = text.encode()
        deadline = time.monotonic() + seconds

        def read(offset: int, _point: object) -> bytes:  # past the deadline, the parser is told that the file ends
            return source[offset : offset + _READ_BYTES] if time.monotonic() < deadline else b""

        tree = tree_sitter.Parser(_grammar(grammar)).parse(read)
        return tree if time.monotonic() < deadline else None


@cache
def _built_in() -> dict[str, LanguageSettings]:
    table = yaml.safe_load(files(__package__).joinpath("languages.yaml").read_bytes())
    return {name: LanguageSettings(**entry) for name, entry in table.items()}


@cache
def _grammar(reference: str) -> tree_sitter.Language:
    module, function = reference.split(":")
    try:
        return tree_sitter.Language(getattr(importlib.import_module(module), function)())
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ConfigError(
            f"The grammar {reference} did not load ({error}). Run `pip install {module.replace('_', '-')}`, and "
            "check the function's name."
        ) from error
