"""JetBrains editors get a template for the plugin LSP4IJ, which the user imports."""

import json
import subprocess

from repotune.app.editors.installs import PluginInstall, folder_of, make_folder
from repotune.core import storage


class JetBrainsPlugin:
    title = "JetBrains"

    def find(self, program: str | None) -> str:
        return ""

    def install(self, install: PluginInstall) -> str:
        # LSP4IJ splits the line itself, on any system, and knows only double quotes.
        line = subprocess.list2cmdline([*install.command, "lsp", *install.arguments])
        template = {
            "id": "repotune",
            "name": "repotune",
            "programArgs": {"default": line},
            "fileTypeMappings": [{"fileType": {"patterns": ["*"]}, "languageId": ""}],
        }
        folder = make_folder("jetbrains") / "template"
        storage.write_text(folder / "template.json", json.dumps(template, indent=2))
        return (
            "Install the plugin LSP4IJ, 0.20 or later. In its Language Servers window, add a new server, choose "
            f'"Import from custom template", and select {folder}.'
        )

    def uninstall(self, program: str) -> None:
        """The template goes with the record. The server that was made from it is deleted in LSP4IJ."""

    def digest(self) -> str:
        return ""

    def fault(self, install: PluginInstall) -> str | None:
        return None if (folder_of("jetbrains") / "template/template.json").is_file() else "The template is gone."
