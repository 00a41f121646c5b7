"""Every command gives its help in plain words, and expands `~` in every path."""

from pathlib import Path
from typing import Any, get_args, get_type_hints

from typer.core import TyperCommand

from repotune.core.config.paths import expand_home

_METAVAR_BY_TYPE = {Path: "PATH", int: "N", float: "NUMBER", str: "TEXT"}
_PATH_LIKE_METAVARS = {"model": "MODEL", "base": "MODEL", "tokenizer": "PATH", "place": "FILE:LINE:COL", "data": "PATH"}
"""These parameters are strings, since they can also be hub names or hold more than a path."""


class Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        for name, value in ctx.params.items():
            if not value or not self._may_be_path(name):
                continue
            if isinstance(value, list | tuple):
                ctx.params[name] = [expand_home(path) for path in value]
            else:
                ctx.params[name] = expand_home(value)
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError:
            from repotune.core.extras import require_full_install

            require_full_install(f"`{ctx.command_path}`")
            raise

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        metavars = [str(argument.metavar) for argument in self._visible_parameters(ctx, "argument")]
        return ["[OPTIONS]", *metavars]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the arguments and options. typer's own list would show each parameter's Python type."""
        arguments = [(argument.metavar, argument.help) for argument in self._visible_parameters(ctx, "argument")]
        options = []
        for option in self._visible_parameters(ctx, "option"):
            _, help_text = option.get_help_record(ctx)
            options.append((self._usage_of(option), help_text))
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _visible_parameters(self, ctx: Any, kind: str) -> list[Any]:
        parameters: list[Any] = self.get_params(ctx)
        return [parameter for parameter in parameters if parameter.param_type_name == kind and not parameter.hidden]

    def _usage_of(self, option: Any) -> str:
        """Return an option as the help shows it, such as `-c, --config PATH`."""
        flags = ", ".join(sorted([*option.opts, *option.secondary_opts], key=len))
        if option.is_flag:
            return flags
        metavar = option.metavar or _PATH_LIKE_METAVARS.get(option.name)
        if not metavar:
            metavar = _METAVAR_BY_TYPE[self._value_type(option.name)]
        return f"{flags} {metavar}"

    def _may_be_path(self, name: str) -> bool:
        return name in _PATH_LIKE_METAVARS or self._value_type(name) is Path

    def _value_type(self, name: str) -> Any:
        """Return the type of one value of a parameter: `Path` for `list[Path] | None`."""
        hint = get_type_hints(self.callback)[name]
        while get_args(hint):
            hint = get_args(hint)[0]
        return hint
