"""What all commands have in common: help in plain words, and `~` in every path."""

from pathlib import Path
from typing import Any, get_args, get_type_hints

from typer.core import TyperCommand

from repotune.core.config.paths import expand_home

_WORDS = {Path: "PATH", int: "N", float: "NUMBER", str: "TEXT"}
_MAY_BE_PATHS = {"model": "MODEL", "base": "MODEL", "tokenizer": "PATH", "place": "FILE:LINE:COL", "data": "PATH"}
"""Parameters that are strings, since they can also be hub names or hold more than a path."""


class Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        for name, value in ctx.params.items():
            if value and (name in _MAY_BE_PATHS or self._type_of(name) is Path):
                several = isinstance(value, list | tuple)
                ctx.params[name] = [expand_home(path) for path in value] if several else expand_home(value)
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(argument.metavar) for argument in self._parameters(ctx, "argument"))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """typer's own would show each parameter's Python type."""
        arguments = [(argument.metavar, argument.help) for argument in self._parameters(ctx, "argument")]
        options = [
            (self._spelled(option), option.get_help_record(ctx)[1]) for option in self._parameters(ctx, "option")
        ]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _parameters(self, ctx: Any, kind: str) -> list[Any]:
        parameters: list[Any] = self.get_params(ctx)
        return [parameter for parameter in parameters if parameter.param_type_name == kind and not parameter.hidden]

    def _spelled(self, option: Any) -> str:
        flags = ", ".join(sorted([*option.opts, *option.secondary_opts], key=len))
        if option.is_flag:
            return flags
        return f"{flags} {option.metavar or _MAY_BE_PATHS.get(option.name) or _WORDS[self._type_of(option.name)]}"

    def _type_of(self, name: str) -> Any:
        """Of one value: `Path` for `list[Path] | None`."""
        hint = get_type_hints(self.callback)[name]
        while get_args(hint):
            hint = get_args(hint)[0]
        return hint
