"""Settings from a YAML file and flags, checked in full, with errors that a person can act on."""

import difflib
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from repotune.core.config.yaml_files import read_yaml
from repotune.errors import ConfigError

T = TypeVar("T", bound=BaseModel)

_MAX_PROBLEMS = 10
_MAX_KEY_SPLITS = 8
_MAX_NUMBER_CHARACTERS = 100
_SHOWN_KEY_CHARACTERS = 100
_SAME_SECTION_BONUS = 0.1


def read_settings(schema: type[T], file: Path | None, overrides: Mapping[str, Any], start: T | None = None) -> T:
    """Lay the file over `start`, and the overrides over both. Overrides have dotted keys; None means not given."""
    values = start.model_dump(exclude_unset=True) if start else {}
    if file:
        _merge(values, _nested(read_yaml(file, as_text=True), f"{file}: "))
    given = {key: value for key, value in overrides.items() if value is not None}
    _merge(values, _nested(given))
    try:
        return schema.model_validate(_with_numbers(schema, values))
    except ValidationError as error:
        problems = [_explain(schema, problem) for problem in error.errors()[:_MAX_PROBLEMS]]
        if error.error_count() > _MAX_PROBLEMS:
            problems.append(f"There are {error.error_count() - _MAX_PROBLEMS} more.")
        message = " ".join(problems)
        raise ConfigError(f"{file}: {message}" if file else message) from None


def read_shipped(schema: type[T], folder: Path, name: str | None) -> T | None:
    """Read one of the files that come with repotune. `folder` is named for their kind, as in `presets`."""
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


def _nested(written: Mapping[Any, Any], source: str = "") -> dict[str, Any]:
    """Turn dotted keys into sections: `train.rank: 8` is `train: {rank: 8}`, and the two forms may be mixed."""
    values: dict[str, Any] = {}
    for keys, value in _leaves(written, []):
        _insert(values, keys, value, source)
    return values


def _leaves(section: Mapping[Any, Any], above: list[str]) -> Iterator[tuple[list[str], Any]]:
    """Yield each value with the keys that lead to it. An empty section counts as a value."""
    for key, value in section.items():
        # A language's name is the user's own, and may have a dot: `asp.net`.
        is_language = above[-1:] == ["languages"] and isinstance(value, dict)
        parts = [str(key)] if is_language else str(key).split(".", _MAX_KEY_SPLITS)
        if isinstance(value, dict) and value:
            yield from _leaves(value, above + parts)
        else:
            yield above + parts, value


def _insert(values: dict[str, Any], keys: list[str], value: Any, source: str) -> None:
    def given_twice(depth: int) -> ConfigError:
        return ConfigError(f"{source}`{'.'.join(keys[:depth])}` is given twice. Keep one.")

    *section_keys, name = keys
    section = values
    for depth, key in enumerate(section_keys, 1):
        if section.get(key) is None:
            section[key] = {}
        elif not isinstance(section[key], dict):
            raise given_twice(depth)
        section = section[key]
    existing = section.get(name)
    if isinstance(existing, dict) and value in (None, {}):
        return
    if existing is not None:
        raise given_twice(len(keys))
    section[name] = {} if value == {} else value  # a new dict, since aliases share one and later keys may fill it


def _with_numbers(schema: type[BaseModel], values: dict[str, Any]) -> dict[str, Any]:
    """Turn text into a number only where the schema wants one. There, `1e6` and `0x10` are numbers too."""
    typed = dict(values)
    for name in values.keys() & schema.model_fields.keys():
        value = values[name]
        wanted = schema.model_fields[name].annotation
        while get_args(wanted):  # the first is the type itself, in both `X | None` and `Annotated[X, ...]`
            wanted = get_args(wanted)[0]
        if not isinstance(wanted, type) or wanted is bool:
            continue
        if isinstance(value, dict) and issubclass(wanted, BaseModel):
            typed[name] = _with_numbers(wanted, value)
        elif isinstance(value, str) and issubclass(wanted, int | float):
            typed[name] = _number(value)
    return typed


def _number(text: str) -> float | str:
    """Return the number that `text` spells, or the text itself if it spells none."""
    if len(text) > _MAX_NUMBER_CHARACTERS:
        return text
    with suppress(ValueError):
        return int(text, 0)
    with suppress(ValueError):
        return float(text.lower().replace(".nan", "nan").replace(".inf", "inf"))
    return text


def _explain(schema: type[BaseModel], problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")[:_SHOWN_KEY_CHARACTERS]
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting `{key}`. The nearest valid one is `{_nearest(key, _keys(schema))}`."
    message = problem["msg"].removeprefix("Value error, ")
    message = message[0].lower() + message[1:]
    if isinstance(problem["input"], dict):
        return f"`{key or 'settings'}`: {message}."
    return f"`{key}` is {reprlib.repr(problem['input'])}: {message}."


def _nearest(wrong: str, keys: list[str]) -> str:
    *section, name = wrong.lower().split(".")

    def similarity(key: str) -> float:  # mostly by name, so that a key in the wrong section is found too
        *key_section, key_name = key.split(".")
        bonus = _SAME_SECTION_BONUS if key_section == section else 0.0
        return difflib.SequenceMatcher(None, name, key_name).ratio() + bonus

    return max(keys, key=similarity)


def _keys(schema: type[BaseModel]) -> list[str]:
    """Return every dotted key of a schema. `NAME` stands for a key that the user chooses."""
    keys = []
    for name, field in schema.model_fields.items():
        keys.append(name)
        keys += _keys_under(f"{name}.", field.annotation)
        for argument in get_args(field.annotation):
            keys += _keys_under(f"{name}.NAME.", argument)
    return keys


def _keys_under(prefix: str, annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [prefix + key for key in _keys(annotation)]
    return []
