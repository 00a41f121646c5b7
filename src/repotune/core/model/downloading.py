"""A download from the hub, under our own progress bar, which an editor's status item can show too."""

import io
from pathlib import Path
from typing import Any

import huggingface_hub
from tqdm.auto import tqdm

from repotune.core.progress import bar

_MEGABYTE = 1_000_000


def download(name: str, patterns: list[str]) -> Path:
    with bar("Downloading", None) as advance:
        num_bytes = 0

        class Relayed(tqdm):
            """The hub keeps several bars: of files, of bytes that have come, and of bytes that are written."""

            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

            def display(self, msg: str | None = None, pos: int | None = None) -> None:
                nonlocal num_bytes
                if self.unit == "B" and self.total:
                    num_bytes = max(num_bytes, int(self.n))
                    advance(num_bytes // _MEGABYTE, "MB", total=max(num_bytes, int(self.total)) // _MEGABYTE)

        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns, tqdm_class=Relayed))
