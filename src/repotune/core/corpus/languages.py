"""Which language a file is in, and its parse tree where there is a grammar."""

import importlib
import re
import time
import warnings
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import PurePosixPath

import tree_sitter
import yaml

from repotune.core.config.sections import LanguageSettings
from repotune.core.corpus.unlisted import interpreter_of, is_prose_or_data
from repotune.errors import ConfigError

PARSE_SECONDS = 2.0
UNLISTED = "other"
"""The language of code that no entry claims."""

_READ_BYTES = 1024
_SCRIPT = re.compile(rb"(?ms)^<script\b.*?>$(.*?)(?:^[ \t]*</script>|\Z)")
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


class Languages:
    """The built-in table with the user's entries laid over it."""

    def __init__(self, added: Mapping[str, LanguageSettings] | None = None) -> None:
        added = added or {}
        kept = {name: language for name, language in _built_in().items() if name not in added}
        self._table = {**kept, **added}
        self._by_filename: dict[str, str] = {}
        self._by_extension: dict[str, str] = {}
        self._by_interpreter: dict[str, str] = {}
        for name, language in self._table.items():
            extensions = ["." + extension.lower().lstrip(".") for extension in language.extensions]
            self._by_filename |= dict.fromkeys(language.filenames, name)
            self._by_extension |= dict.fromkeys(extensions, name)
            self._by_interpreter |= dict.fromkeys(language.interpreters, name)
        for language in added.values():
            if language.grammar:
                _grammar(language.grammar)  # one that does not load is reported before any work starts

    def __getitem__(self, name: str) -> LanguageSettings:
        return self._table.get(name, self._table["text"])

    def of(self, path: str, text: str | None = None) -> str:
        """Return a file's language by its name, and failing that by its `text`."""
        file = PurePosixPath(path)
        listed = self._by_filename.get(file.name) or self._by_extension.get(file.suffix.lower())
        if listed:
            return listed
        if not text:
            return "text"
        interpreter = interpreter_of(text)
        if interpreter is not None:
            return self._by_interpreter.get(interpreter, UNLISTED)
        has_extension = file.suffix[1:2].isalpha()  # not so LICENSE, or the manual page tool.1
        return UNLISTED if has_extension and not is_prose_or_data(text) else "text"

    def lacks_grammar(self, name: str) -> bool:
        """Return whether the language has a grammar that is not installed."""
        grammar = self[name].grammar
        return grammar is not None and not _is_installed(grammar)

    def named(self, name: str) -> str:
        """Return the language that a dataset calls `name`."""
        name = name.lower().replace("++", "pp")
        return name if name in self._table else self._by_extension.get(f".{name}", "text")

    def parse(
        self, name: str, text: str, seconds: float = PARSE_SECONDS, old_tree: tree_sitter.Tree | None = None
    ) -> tree_sitter.Tree | None:
        """Return the parse tree, or None without a grammar or when the parser runs out of time.

        The unchanged parts of an `old_tree` are reused. It must have been edited to match the text.
        """
        grammar = self[name].grammar
        if grammar is None or self.lacks_grammar(name):
            return None
        source = _scripts_alone(text.encode()) if self[name].scripts_only else text.encode()
        deadline = time.monotonic() + seconds

        def read(offset: int, _point: object) -> bytes:  # past the deadline, the parser is told that the file ends
            return source[offset : offset + _READ_BYTES] if time.monotonic() < deadline else b""

        parser = tree_sitter.Parser(_grammar(grammar))
        tree = parser.parse(read, old_tree) if old_tree else parser.parse(read)
        return tree if time.monotonic() < deadline else None


def _scripts_alone(source: bytes) -> bytes:
    """Turn everything outside `<script>` elements into spaces, so that offsets hold."""
    blanked = bytearray(source.translate(_BLANKS))
    for script in _SCRIPT.finditer(source):
        blanked[script.start(1) : script.end(1)] = script[1]
    return bytes(blanked)


@cache
def _is_installed(reference: str) -> bool:
    return find_spec(reference.partition(":")[0]) is not None


@cache
def _built_in() -> dict[str, LanguageSettings]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    table = yaml.load(files(__package__).joinpath("languages.yaml").read_bytes(), loader)
    return {name: LanguageSettings(**entry) for name, entry in table.items()}


@cache
def _grammar(reference: str) -> tree_sitter.Language:
    module, function = reference.split(":")
    try:
        # Older bindings hand over a plain address, which still works.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            load = getattr(importlib.import_module(module), function)
            return tree_sitter.Language(load())
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ConfigError(
            f"The grammar {reference} did not load ({error}). Run `pip install {module.replace('_', '-')}`, and "
            "check the function's name."
        ) from error
