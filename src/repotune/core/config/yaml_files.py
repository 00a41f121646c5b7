"""A YAML file as plain values, within limits that keep any file quick to read or to refuse."""

from pathlib import Path
from typing import Any

import yaml

from repotune.errors import ConfigError

_MAX_BYTES = 1_000_000
_MAX_VALUES = 50_000
_MAX_DEPTH = 32
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")
_QUOTE_ADVICE = 'Put quotes around a value that starts with a sign or holds ": ", as in "*.md".'


class _Refused(yaml.MarkedYAMLError):
    """An error whose `problem` is a whole message, with the advice on what to do."""


class _Loader(yaml.SafeLoader):
    """A loader that limits depth and size, and refuses a repeated key, where PyYAML would silently keep the last."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._depth = 0
        self._num_values = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()
        num_values_before = self._num_values
        if self._depth >= _MAX_DEPTH:
            problem = f"it is nested more than {_MAX_DEPTH} deep. Look for brackets that are not closed."
            raise _Refused(problem=problem, problem_mark=event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            # An alias counts for all that it stands for. One within its own anchor has no size yet, and no end.
            self._num_values += self._sizes.get(node, _MAX_VALUES)
        else:
            self._num_values += 1
        self._sizes[node] = self._num_values - num_values_before
        if self._num_values > _MAX_VALUES:
            problem = f"it has more than {_MAX_VALUES:,} values, counting aliases. Name a file of settings."
            raise _Refused(problem=problem, problem_mark=event.start_mark)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.value in seen:
                raise _Refused(problem=f"`{key.value}` is given twice. Keep one.", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):  # what PyYAML lets out of `!!int x` or 2024-13-01
            problem = f"the value is no valid {node.tag.rpartition(':')[2]}. Correct it, or put it in quotes."
            raise _Refused(problem=problem, problem_mark=node.start_mark) from None


class _TextLoader(_Loader):
    """A loader that leaves each value as written. YAML reads `1.10` as 1.1, `0123456` as 42798 and `no` as false."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if kind is yaml.ScalarNode and tag not in _KEPT_TAGS else tag


def read_yaml(file: Path, as_text: bool = False) -> dict[Any, Any]:
    """Return the mapping in a file. With `as_text` its values are strings, as those of flags are."""
    try:
        with file.open("rb") as handle:
            data = handle.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Could not read the config {file}: {error.strerror}. Check the path after -c.") from None
    if len(data) > _MAX_BYTES:
        raise ConfigError(f"{file} has over {_MAX_BYTES:,} bytes, so it is no config. Check the path after -c.")
    try:
        values = yaml.load(data, _TextLoader if as_text else _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise ConfigError(f"{file}, line {line}: {_explain(error)}") from None
    except (yaml.YAMLError, ValueError, OverflowError):  # the last two are from an escape that names no character
        raise ConfigError(f"{file} is not plain UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    if not isinstance(values, dict | None):
        raise ConfigError(f"{file} must hold `key: value` lines, with a space after each colon.")
    return values or {}


def _explain(error: yaml.MarkedYAMLError) -> str:
    if isinstance(error, _Refused):
        return str(error.problem)
    return f"{error.problem}. {_advice(error)}"


def _advice(error: yaml.MarkedYAMLError) -> str:
    message = f"{error.context} {error.problem}"
    if "'\\t'" in message:
        return "Use spaces in place of tabs."
    if "'`'" in message:
        return "Remove the ``` lines that came with a copy from Markdown, or put the value in quotes."
    if error.problem_mark and "\xa0" in (error.problem_mark.buffer or ""):
        return "The file has no-break spaces, as text from a web page does. Replace them with plain ones."
    if "escape" in message:
        return "Write a path that has backslashes in 'single quotes'."
    if any(word in message for word in ("alias", "anchor", "tag", "cannot start any token", "unhashable")):
        return _QUOTE_ADVICE
    if "single document" in message:
        return "Remove the `---` between the two."
    return f"Check the indentation and the brackets there. {_QUOTE_ADVICE}"
