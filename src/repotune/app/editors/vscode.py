"""VS Code gets the extension as a VSIX, which is packed here with the command that runs this repotune."""

import json
import shutil
import zipfile
from importlib.metadata import version
from pathlib import Path

from repotune.app.editors.installs import PluginInstall, make_folder, output_of
from repotune.core import storage
from repotune.errors import ConfigError
from repotune.serve.bundled import bundled

_ID = "repotune.repotune"
_PROGRAMS = (
    "code",
    "/Applications/Visual Studio Code.app/Contents/Resources/app/bin/code",  # a Mac has it off the PATH
    "code-insiders",
    "codium",
    "cursor",
    "code-server",
)
_MANIFEST = """<?xml version="1.0" encoding="utf-8"?>
<PackageManifest Version="2.0.0" xmlns="http://schemas.microsoft.com/developer/vsx-schema/2011">
  <Metadata>
    <Identity Language="en-US" Id="repotune" Version="{version}" Publisher="repotune"/>
    <DisplayName>repotune</DisplayName>
  </Metadata>
  <Installation><InstallationTarget Id="Microsoft.VisualStudio.Code"/></Installation>
  <Assets><Asset Type="Microsoft.VisualStudio.Code.Manifest" Path="extension/package.json"/></Assets>
</PackageManifest>
"""


class VsCodePlugin:
    title = "VS Code"

    def find(self, program: str | None) -> str:
        for name in [program] if program else _PROGRAMS:
            if found := shutil.which(name):
                return found
        raise ConfigError(
            f"{program or 'code'} is not on the PATH. Run this in VS Code's own terminal, or name the editor with "
            "--program."
        )

    def install(self, install: PluginInstall) -> str:
        file = make_folder("vscode") / "repotune.vsix"
        _pack(install, file)
        output_of([install.program, "--install-extension", str(file), "--force"])
        if not _is_listed(install.program):  # a remote window's `code` exits with 0 whatever has happened
            raise ConfigError(f"{install.program} has not taken the extension. In the editor, install it from {file}.")
        return f"Installed the extension with {install.program}. Open a repository there, or reload it, and type."

    def uninstall(self, program: str) -> None:
        if _is_listed(program):
            output_of([program, "--uninstall-extension", _ID])

    def digest(self) -> str:
        return storage.fingerprint([storage.file_digest(file) for file in _files()])

    def fault(self, install: PluginInstall) -> str | None:
        if not _is_listed(install.program):
            return f"{install.program} does not list the extension."
        return None if install.digest == self.digest() else "The extension is that of another version of repotune."


def _files() -> list[Path]:
    return sorted(bundled("vscode/package.json").parent.iterdir())


def _is_listed(program: str) -> bool:
    return _ID in output_of([program, "--list-extensions"]).split()


def _pack(install: PluginInstall, file: Path) -> None:
    number = version("repotune").partition("+")[0]
    contents = {source.name: source.read_bytes() for source in _files()}
    contents["package.json"] = json.dumps(json.loads(contents["package.json"]) | {"version": number}).encode()
    contents["install.json"] = install.model_dump_json(include={"command", "arguments"}).encode()
    with storage.atomic(file) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("extension.vsixmanifest", _MANIFEST.format(version=number))
        for name, content in contents.items():
            archive.writestr(f"extension/{name}", content)
