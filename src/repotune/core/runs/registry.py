"""Which runs this user has made, so that one editor configuration finds the run for each project."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from repotune.core import storage
from repotune.core.progress import log
from repotune.core.runs.run import REPLACED, Run
from repotune.errors import StorageError


def register(run: Run) -> None:
    """One small file a run, so that two fits never write the same one."""
    folder = run.folder.resolve()
    try:
        with storage.atomic(_registry() / storage.fingerprint(str(folder))[:32]) as scratch:
            scratch.write_bytes(os.fsencode(folder))
    except StorageError as error:
        log.warning("`repotune lsp` will have to be told where this run is. %s", error)


def run_for(workspace: Path) -> Run | None:
    """The newest finished run of this folder, of one around it, or of a part of its git repository.

    Its own `runs/` is looked in too.
    """
    found, workspace = [], workspace.resolve()

    def is_related(source: Path) -> bool:
        return workspace.is_relative_to(source) or (source.is_relative_to(workspace) and (workspace / ".git").exists())

    for folder in (*_registered(), *workspace.glob("runs/*")):
        with suppress(StorageError, OSError):
            finished = Run.open(folder / REPLACED if Run.exists(folder / REPLACED) else folder)
            record = finished.record
            if any(map(is_related, map(Path, record.sources))) and record.evaluated and not record.left_remote:
                found.append(((finished.folder / "report.json").stat().st_mtime, Run.open(folder)))
    return max(found, key=lambda dated: dated[0])[1] if found else None


def _registered() -> Iterator[Path]:
    entries = _registry().glob("[0-9a-f]*")
    return (Path(os.fsdecode(entry.read_bytes())) for entry in entries)


def _registry() -> Path:
    return platformdirs.user_state_path("repotune") / "runs"
