"""Settings from a YAML file and flags, checked in full, with errors that a person can act on."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from repotune.errors import ConfigError

T = TypeVar("T", bound=BaseModel)


def read_settings(schema: type[T], file: Path | None, overrides: Mapping[str, Any], start: T | None = None) -> T:
    """Lay the file over `start`, and the overrides over both. Overrides have dotted keys; None means not given."""
    values = start.model_dump(exclude_unset=True) if start else {}
    if file:
        _merge(values, read_yaml(file))
    for dotted, value in overrides.items():
        if value is not None:
            for key in reversed(dotted.split(".")):
                value = {key: value}
            _merge(values, value)
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problems = " ".join(_explain(schema, problem) for problem in error.errors())
        raise ConfigError(f"{file}: {problems}" if file else problems) from None


def read_shipped(schema: type[T], folder: Path, name: str | None) -> T | None:
    """One of the files that come with repotune. `folder` is named for their kind, as in `presets`."""
    if name is None:
        return None
    shipped = {file.stem: file for file in sorted(folder.glob("*.yaml"))}
    if name not in shipped:
        raise ConfigError(f"There is no {folder.name.removesuffix('s')} `{name}`. Choose one of: {', '.join(shipped)}.")
    return read_settings(schema, shipped[name], {})


def _merge(values: dict[str, Any], newer: dict[str, Any]) -> None:
    for key, value in newer.items():
        if isinstance(value, dict):
            if not isinstance(values.get(key), dict):
                values[key] = {}
            _merge(values[key], value)
        elif value is not None:
            values[key] = value
        elif not isinstance(values.get(key), dict):  # a key with nothing after it has its default
            values.pop(key, None)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        values = yaml.load(file.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"Could not read the config {file}: {error.strerror}. Check the path after -c.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise ConfigError(f"{file}, line {line}: {error.problem}. Mend the YAML there; indent with spaces.") from None
    except yaml.YAMLError:
        raise ConfigError(f"{file} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    if not isinstance(values, dict | None):
        raise ConfigError(f"{file} must hold `key: value` lines, not a {type(values).__name__}.")
    return values or {}


def _explain(schema: type[BaseModel], problem: Any) -> str:
    where = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting `{where}`. The nearest valid one is `{_nearest(where, _keys(schema))}`."
    message = problem["msg"].removeprefix("Value error, ")
    message = message[0].lower() + message[1:]
    if isinstance(problem["input"], dict):
        return f"`{where or 'settings'}`: {message}."
    return f"`{where}` is {problem['input']!r}: {message}."


def _nearest(wrong: str, keys: list[str]) -> str:
    *section, name = wrong.lower().split(".")

    def likeness(key: str) -> float:  # mostly by name, so that a key in the wrong section is found too
        *key_section, key_name = key.split(".")
        return difflib.SequenceMatcher(None, name, key_name).ratio() + 0.1 * (section == key_section)

    return max(keys, key=likeness)


def _keys(schema: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in schema.model_fields.items():
        keys.append(name)
        for inner, infix in [
            (field.annotation, "."),
            *((argument, ".NAME.") for argument in get_args(field.annotation)),
        ]:
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                keys += [name + infix + key for key in _keys(inner)]
    return keys
