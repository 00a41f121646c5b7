"""`setup --install` and `--uninstall`."""

from typing import Protocol

from repotune.app.editors import installs
from repotune.app.editors.installs import PluginInstall
from repotune.app.editors.jetbrains import JetBrainsPlugin
from repotune.app.editors.neovim import NeovimPlugin
from repotune.app.editors.vscode import VsCodePlugin
from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.model.folders import locate
from repotune.core.runs.bases import CHOOSE_A_BASE, base_name
from repotune.errors import ConfigError


class Plugin(Protocol):
    title: str

    def find(self, program: str | None) -> str:
        """Return the editor's program, or raise an error if the plugin cannot go there."""

    def install(self, install: PluginInstall) -> str:
        """Install the plugin, and return what the user is to do next."""

    def uninstall(self, program: str) -> None: ...

    def digest(self) -> str:
        """Return the digest of the files that an install would copy today."""

    def fault(self, install: PluginInstall) -> str | None:
        """Return what is wrong with an earlier install, if anything is."""


PLUGINS: dict[str, Plugin] = {"vscode": VsCodePlugin(), "neovim": NeovimPlugin(), "jetbrains": JetBrainsPlugin()}


def plan_install(editor: str, program: str | None, asked: PluginInstall, api_key: str | None) -> PluginInstall:
    """Return the whole install, having made sure of the editor. The key goes into no file of the editor's."""
    plugin = _plugin_of(editor)
    key_arguments = ["--api-key-file", str(installs.key_file(editor))] if api_key else []
    arguments = [*asked.arguments, *key_arguments]
    return asked.model_copy(update={"arguments": arguments, "program": plugin.find(program), "digest": plugin.digest()})


def prepare_base(base: str | None) -> None:
    """Choose, download and pack the base now, where its progress and any failure can be seen."""
    from repotune.app.serving.loading import open_model

    settings = Settings()
    name = base_name(base, settings.device)
    locate(name, CHOOSE_A_BASE)
    open_model(name, settings)


def install_plugin(editor: str, install: PluginInstall, api_key: str | None) -> str:
    next_step = PLUGINS[editor].install(install)
    installs.record(editor, install, api_key)
    return next_step


def uninstall_plugin(editor: str, program: str | None) -> str:
    plugin = _plugin_of(editor)
    install = installs.recorded(editor)
    if install is None and program is None:
        return f"`repotune setup` has installed nothing for {plugin.title}."
    try:
        plugin.uninstall(program or (install.program if install else ""))
    except ConfigError as error:
        raise ConfigError(f"The record and any key are removed, but the plugin is not. {error}") from None
    finally:
        storage.remove(installs.folder_of(editor))
    return f"Removed what was installed for {plugin.title}. Your runs, models and counts stay."


def _plugin_of(editor: str) -> Plugin:
    if editor not in PLUGINS:
        raise ConfigError(f"There is no plugin for {editor}. `repotune setup {editor}` prints what to paste there.")
    return PLUGINS[editor]
