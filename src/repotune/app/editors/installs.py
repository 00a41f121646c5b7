"""What `setup --install` has done for each editor, so that it can be undone and `doctor` can check it."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import platformdirs
from pydantic import BaseModel

from repotune.core import storage
from repotune.core.migrations import formats
from repotune.core.privacy import make_private_folder, restrict
from repotune.core.shell import command_line
from repotune.errors import ConfigError

_PROGRAM_SECONDS = 120


class PluginInstall(BaseModel):
    command: list[str]
    """The command that runs repotune."""
    arguments: list[str]
    """The arguments of `repotune lsp`."""
    program: str = ""
    """The editor's own program."""
    digest: str = ""
    """The digest of the files that were copied into the editor, where there are any."""


def folder_of(editor: str) -> Path:
    """Return the private folder for an editor's record, its key and the files that it is to import."""
    return platformdirs.user_state_path("repotune") / "plugins" / editor


def key_file(editor: str) -> Path:
    return folder_of(editor) / "key"


def make_folder(editor: str) -> Path:
    folder = folder_of(editor)
    with storage.writing(folder):
        make_private_folder(folder.parent.parent)
        make_private_folder(folder)
    return folder


def record(editor: str, install: PluginInstall, api_key: str | None) -> None:
    formats.PLUGIN.write(make_folder(editor) / "install.json", install.model_dump())
    if api_key:
        storage.write_text(key_file(editor), api_key.strip())
    else:
        key_file(editor).unlink(missing_ok=True)
    restrict(folder_of(editor))


def recorded(editor: str) -> PluginInstall | None:
    file = folder_of(editor) / "install.json"
    hint = f"Delete it, and run `repotune setup {editor} --install` again."
    return formats.PLUGIN.read_as(PluginInstall, file, hint) if file.is_file() else None


def output_of(command: Sequence[str]) -> str:
    """Run an editor's program, and return what it has printed."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PROGRAM_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"`{command_line(*command)}` failed ({error}). Name the editor with --program.") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())
        raise ConfigError(f"`{command_line(*command)}` failed: {said}")
    return done.stdout
