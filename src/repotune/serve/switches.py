"""Where and when the user wants no suggestions. All of that user's editors share these switches."""

import time
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from repotune.core import storage
from repotune.core.migrations import formats
from repotune.core.privacy import make_private_folder
from repotune.errors import StorageError

_HOUR_SECONDS = 3600
_NEOVIMS_NAMES = {
    "sh": "shellscript",
    "bash": "shellscript",
    "cs": "csharp",
    "tex": "latex",
    "make": "makefile",
    "text": "plaintext",
    "ps1": "powershell",
}


class Switches(BaseModel):
    model_config = ConfigDict(frozen=True)

    languages: frozenset[str] = frozenset()
    """The languages that are off, as LSP names them."""
    folders: frozenset[Path] = frozenset()
    off_until: float = 0.0

    def why_off(self, file: Path | None, language: str | None) -> str | None:
        """Return a sentence that names the switch which silences a file, if any does."""
        if time.time() < self.off_until:
            return f"Suggestions are off until {time.strftime('%H:%M', time.localtime(self.off_until))}."
        if _lsp_name(language) in self.languages:
            return f"Suggestions are off for {language}."
        if folders := self._folders_around(file):
            return f"Suggestions are off in {min(folders)}."
        return None

    def off_for_an_hour(self) -> "Switches":
        return self.model_copy(update={"off_until": time.time() + _HOUR_SECONDS})

    def off_for(self, language: str) -> "Switches":
        return self.model_copy(update={"languages": self.languages | {_lsp_name(language)}})

    def off_in(self, folder: Path) -> "Switches":
        return self.model_copy(update={"folders": self.folders | {folder.resolve()}})

    def on_for(self, file: Path | None, language: str | None) -> "Switches":
        """Return these switches without any that silences a file."""
        languages = self.languages - {_lsp_name(language)}
        return Switches(languages=languages, folders=self.folders - self._folders_around(file))

    def _folders_around(self, file: Path | None) -> set[Path]:
        if file is None or not self.folders or "\0" in str(file):
            return set()
        paths = {file, file.resolve()}
        return {folder for folder in self.folders if any(path.is_relative_to(folder) for path in paths)}


def _lsp_name(language: str | None) -> str | None:
    return _NEOVIMS_NAMES.get(language or "", language)


class SwitchFile:
    """The stored switches, which are read again whenever any editor has changed them."""

    def __init__(self) -> None:
        self.path = platformdirs.user_state_path("repotune") / "switches.json"
        self._stamp: tuple[int, int] | None = None
        self._switches = Switches()

    def read(self) -> Switches:
        """A damaged file is an error, since it may have kept a folder's code from a server."""
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return Switches()
        except OSError as error:
            raise StorageError(f"Could not read {self.path}: {error.strerror}. Check its permissions.") from None
        stamp = (status.st_ino, status.st_mtime_ns)
        if stamp != self._stamp:
            self._switches = formats.SWITCHES.read_as(Switches, self.path, "Delete it.")
            self._stamp = stamp
        return self._switches

    def change(self, changed: Callable[[Switches], Switches]) -> None:
        with storage.writing(self.path):
            make_private_folder(self.path.parent)
            with FileLock(self.path.with_suffix(".lock")):
                formats.SWITCHES.write(self.path, changed(self.read()).model_dump(mode="json"))
        self._stamp = None
