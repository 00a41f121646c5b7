"""Neovim gets one small file, which loads the plugin from repotune's own package. So an upgrade renews both."""

import json
import shutil
from pathlib import Path

from repotune.app.editors.installs import PluginInstall, output_of
from repotune.core import storage
from repotune.errors import ConfigError
from repotune.serve.bundled import bundled

_QUESTION = "lua io.write(vim.fn.has('nvim-0.12'), vim.fn.stdpath('data'))"
_FIRST_LINE = "-- This loads repotune's plugin. See `:help repotune`.\n"


class NeovimPlugin:
    title = "Neovim"

    def find(self, program: str | None) -> str:
        found = shutil.which(program or "nvim")
        if found is None:
            raise ConfigError(f"{program or 'nvim'} is not on the PATH. Install Neovim, or name it with --program.")
        is_recent, _ = _ask(found)
        if not is_recent:
            raise ConfigError(f"{found} is older than Neovim 0.12. Upgrade it, or use `repotune setup vim`.")
        return found

    def install(self, install: PluginInstall) -> str:
        _, file = _ask(install.program)
        if file.exists() and not _is_ours(file):
            raise ConfigError(f"{file} is not repotune's own. Move it away, and run this again.")
        storage.write_text(file, loader(install))
        return f"Wrote {file}. Start Neovim in a repository and type. `:help repotune` has the keys."

    def uninstall(self, program: str) -> None:
        _, file = _ask(program)
        if _is_ours(file):
            file.unlink()

    def digest(self) -> str:
        return ""

    def fault(self, install: PluginInstall) -> str | None:
        _, file = _ask(install.program)
        if not _is_ours(file):
            return f"{file} is gone."
        return None if file.read_text("utf-8") == loader(install) else "It loads another install of repotune."


def loader(install: PluginInstall, api_key: str | None = None) -> str:
    """Return Lua that works in `init.lua` too. Lua reads JSON's strings."""

    def quoted(*texts: str) -> str:
        return ", ".join(json.dumps(text, ensure_ascii=False) for text in texts)

    key = f"  api_key = {quoted(api_key)},\n" if api_key else ""
    return f"""{_FIRST_LINE}vim.g.repotune_install = {{
  command = {{ {quoted(*install.command)} }},
  arguments = {{ {quoted(*install.arguments)} }},
{key}}}
local repotune_plugin = {quoted(str(bundled("neovim")))}
if vim.fn.isdirectory(repotune_plugin) == 1 then
  local function add_to_path()
    vim.opt.runtimepath:append(vim.fn.escape(repotune_plugin, ","))
  end
  add_to_path()
  dofile(repotune_plugin .. "/plugin/repotune.lua")
  -- A plugin manager may set the path anew.
  vim.api.nvim_create_autocmd({{ "BufReadPre", "BufNewFile", "VimEnter" }}, {{ once = true, callback = add_to_path }})
else
  vim.notify("repotune has gone. Set it up again, or remove it from " .. debug.getinfo(1).source:sub(2))
end
"""


def _ask(program: str) -> tuple[bool, Path]:
    """Return whether Neovim is recent enough, and the file's place. lazy.nvim would not load one from `pack/`."""
    answer = output_of([program, "--clean", "--headless", "-n", "-c", _QUESTION, "-c", "quit"])
    if answer[:1] not in ("0", "1"):
        raise ConfigError(f"{program} does not answer as Neovim does. Name Neovim with --program.")
    return answer[0] == "1", Path(answer[1:], "site", "plugin", "repotune.lua")


def _is_ours(file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(_FIRST_LINE.strip().encode())
