"""Which model and which working trees a server takes, from its arguments or from an editor's workspace."""

from collections.abc import Sequence
from pathlib import Path

from repotune.app.serving.services import Served
from repotune.core.config.sections import CorpusSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.git import Git
from repotune.core.corpus.roots import resolve_roots
from repotune.core.progress import log
from repotune.core.runs.bases import base_name
from repotune.core.runs.registry import run_for
from repotune.errors import ConfigError


def for_workspace(folders: Sequence[Path], settings: Settings) -> Served:
    """Choose the workspace's run, or else the base. A folder that is no project, like a home folder, is not indexed."""
    for folder in folders:
        if found := run_for(folder):
            log.info("Using the run %s.", found.folder)
            return Served(str(found.folder), found.repositories, is_personal=True)
    projects = [folder for folder in folders if folder.is_dir() and not Git(folder).lack()]
    return Served(base_name(settings.base, settings.device), projects, is_personal=True)


def model_name(name: str | None, repositories: Sequence[Path], settings: Settings) -> str:
    if name is None and not (repositories or settings.base):
        raise ConfigError("Name a repository with --repo PATH, or a MODEL, or both.")
    if repositories:  # before a base is downloaded for nothing
        resolve_roots(repositories, CorpusSettings())
    return name or base_name(settings.base, settings.device)
