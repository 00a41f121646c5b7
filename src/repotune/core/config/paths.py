"""Paths as people write them."""

import os
from pathlib import Path
from typing import TypeVar, cast

Name = TypeVar("Name", bound=str | Path)


def expand_home(name: Name) -> Name:
    """Expand a leading `~`, which a shell leaves alone in configs, in quotes and in `--out=~/x`."""
    if "\0" in str(name):
        return name
    expanded = os.path.expanduser(str(name))  # noqa: PTH111 - Path's raises for an unknown user
    return cast(Name, Path(expanded) if isinstance(name, Path) else expanded)
