"""What an editor calls a file: a path or a URI, from this machine or another, with either separator."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from repotune.core.corpus.rules import CREDENTIAL_FILE, CREDENTIAL_FOLDERS, name_reason
from repotune.core.corpus.text import normalize

NOTEBOOK_CELL = "vscode-notebook-cell"

_URI = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]+):(?://(?P<host>[^/?#]*))?(?P<path>[^?#]*)")
_DRIVE = re.compile(r"/?(?=[A-Za-z]:/)")
# Any other scheme shows an old copy, a diff, a log or the like.
_SCHEMES_OF_PRESENT_TEXT = {"", "file", "untitled", NOTEBOOK_CELL, "vscode-remote", "vscode-vfs", "vsls", "scp"}
_PLACEHOLDERS = {"", "tmp", "clipboard"}  # llama-server's name for a chunk that has none, and ours for Tabby's


@dataclass(frozen=True)
class EditorName:
    scheme: str
    """The URI's scheme in lower case, which is empty for a plain path."""
    path: str
    """The path with forward slashes. A URI's is decoded, and has no query or fragment."""
    from_windows: bool

    @classmethod
    def parse(cls, name: str) -> "EditorName":
        path = normalize(name)
        scheme = ""
        if uri := _URI.match(path):
            scheme = uri["scheme"].lower()
            path = unquote(uri["path"])
            if scheme == "file" and uri["host"] not in (None, "", "localhost"):
                path = f"//{uri['host']}{path}"
        if scheme == "git":  # VS Code may add this, so that no linter takes the old copy for source code
            path = path.removesuffix(".git")
        has_backslash = "\\" in path
        path = path.replace("\\", "/")
        drive = _DRIVE.match(path)
        if drive:
            path = path[drive.end() :]
        return cls(scheme, path, from_windows=has_backslash or drive is not None)

    @property
    def spellings(self) -> list[str]:
        """The paths that may be meant. Tabby's agent cuts a relative path from a URI, and leaves `%20` in it."""
        decoded = unquote(self.path).replace("\\", "/")
        return [self.path] if self.scheme or decoded == self.path else [self.path, decoded]

    @property
    def names_no_file(self) -> bool:
        return self.path in _PLACEHOLDERS or (self.scheme == "untitled" and "/" not in self.path)

    @property
    def shows_present_text(self) -> bool:
        return self.scheme in _SCHEMES_OF_PRESENT_TEXT

    @property
    def holds_credentials(self) -> bool:
        for path in self.spellings:
            *folders, file = path.lower().split("/")
            if name_reason(file) == CREDENTIAL_FILE or CREDENTIAL_FOLDERS.intersection(folders):
                return True
        return False
