"""Settings from a YAML file and flags, checked in full, with errors that a person can act on."""

import difflib
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from repotune.core.config.yaml_files import read_yaml
from repotune.errors import ConfigError

T = TypeVar("T", bound=BaseModel)

_MOST_PROBLEMS, _LONGEST = 10, 100
_MOST_KEY_PARTS = 8


def read_settings(schema: type[T], file: Path | None, overrides: Mapping[str, Any], start: T | None = None) -> T:
    """Lay the file over `start`, and the overrides over both. Overrides have dotted keys; None means not given."""
    values = start.model_dump(exclude_unset=True) if start else {}
    if file:
        _merge(values, _nested(read_yaml(file, as_text=True), f"{file}: "))
    _merge(values, _nested({key: value for key, value in overrides.items() if value is not None}))
    try:
        return schema.model_validate(_with_numbers(schema, values))
    except ValidationError as error:
        problems = [_explain(schema, problem) for problem in error.errors()[:_MOST_PROBLEMS]]
        if error.error_count() > _MOST_PROBLEMS:
            problems.append(f"There are {error.error_count() - _MOST_PROBLEMS} more.")
        raise ConfigError(" ".join([f"{file}:", *problems] if file else problems)) from None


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


def _nested(written: Mapping[Any, Any], source: str = "") -> dict[str, Any]:
    """`train.rank: 8` is `train: {rank: 8}`, and the two forms may be mixed."""
    values: dict[str, Any] = {}

    def place(keys: list[str], value: Any) -> None:
        if isinstance(value, dict) and value:
            for key, inner in value.items():
                # A language's name is the user's own, and may have a dot: `asp.net`.
                is_name = keys[-1:] == ["languages"] and isinstance(inner, dict)
                place([*keys, *([str(key)] if is_name else str(key).split(".", _MOST_KEY_PARTS))], inner)
            return
        section = values
        for depth, key in enumerate(keys, 1):
            held, last = section.get(key), depth == len(keys)
            if isinstance(held, dict) and last and value in (None, {}):
                return
            if held is not None and (last or not isinstance(held, dict)):
                raise ConfigError(f"{source}`{'.'.join(keys[:depth])}` is given twice. Keep one.")
            if last:
                section[key] = {} if value == {} else value
            elif held is None:
                section[key] = {}
            section = section[key]

    place([], dict(written))
    return values


def _with_numbers(schema: type[BaseModel], values: dict[str, Any]) -> dict[str, Any]:
    """Text becomes a number only where the schema wants one, and then `1e6` and `0x10` do too."""
    typed = dict(values)
    for name in values.keys() & schema.model_fields.keys():
        value, wanted = values[name], schema.model_fields[name].annotation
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
    """The text itself, if it is no number."""
    if len(text) > _LONGEST:
        return text
    with suppress(ValueError):
        return int(text, 0)
    with suppress(ValueError):
        return float(text.lower().replace(".nan", "nan").replace(".inf", "inf"))
    return text


def _explain(schema: type[BaseModel], problem: Any) -> str:
    where = ".".join(str(part) for part in problem["loc"] if part != "[key]")[:_LONGEST]
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting `{where}`. The nearest valid one is `{_nearest(where, _keys(schema))}`."
    message = problem["msg"].removeprefix("Value error, ")
    message = message[0].lower() + message[1:]
    if isinstance(problem["input"], dict):
        return f"`{where or 'settings'}`: {message}."
    return f"`{where}` is {reprlib.repr(problem['input'])}: {message}."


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
