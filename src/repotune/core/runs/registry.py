"""Which runs this user has made, so that one editor configuration finds the run for each project."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from repotune.core import storage
from repotune.core.corpus.git import Git
from repotune.core.privacy import restrict
from repotune.core.progress import log
from repotune.core.runs.run import Run
from repotune.errors import CorpusError, StorageError


@dataclass(frozen=True)
class ProjectRun:
    folder: Path
    repositories: list[Path]
    """The folders to index: the run's sources, as they lie in the workspace's own checkout."""


def register(run: Run) -> None:
    """Each run has a small file of its own, so that two fits never write the same one."""
    folder = run.folder.resolve()
    try:
        with storage.atomic(_registry() / storage.fingerprint(str(folder))[:32]) as scratch:
            scratch.write_bytes(os.fsencode(folder))
        restrict(_registry().parent)
    except StorageError as error:
        log.warning("`repotune lsp` will have to be told where this run is. %s", error)


def run_for(workspace: Path) -> ProjectRun | None:
    """Find the newest finished run of this folder, of one around it, or of a part of its git repository.

    Failing that, find one of another worktree or clone of that repository. The workspace's own `runs/` counts too.
    """
    workspace = workspace.resolve()
    runs = sorted(_servable_runs(workspace), key=lambda dated: dated[0], reverse=True)
    for _, folder, repositories in runs:
        if any(_overlaps(workspace, source) for source in repositories):
            return ProjectRun(folder, repositories)
    for _, folder, repositories in runs:
        twins = [_twin_in(workspace, source) for source in repositories]
        if any(twins):
            return ProjectRun(folder, [twin or source for twin, source in zip(twins, repositories, strict=True)])
    return None


def _servable_runs(workspace: Path) -> Iterator[tuple[float, Path, list[Path]]]:
    """Yield when each run's model was made, the run's folder, and its repositories."""
    registered = [Path(os.fsdecode(entry.read_bytes())) for entry in _registry().glob("[0-9a-f]*")]
    for folder in (*registered, *workspace.glob("runs/*")):
        with suppress(StorageError, OSError):
            generation = Run.open(folder).served
            if not generation.record.left_remote:
                yield (generation.model / "config.json").stat().st_mtime, folder, generation.repositories


def _overlaps(workspace: Path, source: Path) -> bool:
    if workspace.is_relative_to(source):
        return True
    return source.is_relative_to(workspace) and (workspace / ".git").exists()


def _twin_in(workspace: Path, source: Path) -> Path | None:
    """Return the folder that corresponds to `source`, if `workspace` is in another checkout of its repository."""
    try:
        ours = Git(workspace)
        theirs = Git(source)
        if ours.origins().isdisjoint(theirs.origins()):
            return None
        twin = ours.top / source.relative_to(theirs.top)
    except (CorpusError, ValueError):
        return None
    return twin if twin.is_dir() and _overlaps(workspace, twin) else None


def _registry() -> Path:
    return platformdirs.user_state_path("repotune") / "runs"
