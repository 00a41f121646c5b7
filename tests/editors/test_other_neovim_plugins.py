"""Other projects' plugins for Neovim, with the configurations that `repotune setup` prints."""

import pytest
from in_neovim import line_after, wait_for_ghost
from scripted import copying
from serving import editor_server, listening, service_for, wait_until

pytestmark = pytest.mark.editors

SIDEKICK = 'require("sidekick.nes")'
COPILOT_LSP = """
vim.lsp.config("repotune-copilot", { on_init = function(client)
  require("copilot-lsp.nes").lsp_on_init(client, vim.api.nvim_create_augroup("next-edits", {}))
end })
"""


def test_llama_vim(neovim, configure, project, plugin):
    editor = neovim(configure("vim", "print(len(x))"), project / "a.py", "init.vim", plugin("llama.vim"))
    editor.input("j$il")
    wait_for_ghost(editor, "en(x)")
    assert line_after(editor, "<Tab>", 1) == "print(len(x))"


def test_minuet(neovim, configure, project, plugin):
    editor = neovim(configure("minuet", "print(len(x))"), project / "a.py", plugin=plugin("minuet-ai.nvim"))
    editor.input("j$il")
    wait_for_ghost(editor, "en(x)")
    assert line_after(editor, "<A-a>", 1) == "print(len(x))"


@pytest.fixture
def next_edit_setup():
    """Return a configuration whose client is named for sidekick.nvim, of a server that has not learned edits."""
    service = service_for(copying())
    with listening(editor_server(service)) as port:
        yield f"""
        vim.lsp.config("repotune-copilot", {{ cmd = vim.lsp.rpc.connect("127.0.0.1", {port}) }})
        vim.lsp.enable("repotune-copilot")
        vim.lsp.inline_completion.enable()
        """
    service.close()


@pytest.mark.parametrize(
    ("name", "setup", "is_shown", "accept"),
    [
        ("sidekick.nvim", 'require("sidekick").setup()', SIDEKICK + ".have()", SIDEKICK + ".apply()"),
        ("copilot-lsp", COPILOT_LSP, "vim.b.nes_state ~= nil", 'require("copilot-lsp.nes").apply_pending_nes()'),
    ],
    ids=["sidekick.nvim", "copilot-lsp"],
)
def test_a_copilot_plugin_carries_a_new_parameter_to_a_call(
    plugin, next_edit_setup, neovim, project, name, setup, is_shown, accept
):
    (project / "a.py").write_text("def ship(crate):\n    pass\n" + "\n" * 30 + "ship('雪😀')\n")
    editor = neovim(next_edit_setup + setup, project / "a.py", plugin=plugin(name))
    # Neovim listens for keys a moment after the client has attached.
    wait_until(lambda: editor.api.get_autocmds({"event": "InsertEnter", "buffer": 0}))
    editor.input("f)i, dock<Esc>")
    wait_until(lambda: editor.exec_lua(f"return {is_shown}"))
    editor.exec_lua(accept)
    wait_until(lambda: editor.current.buffer[32:] == ["ship('雪😀', dock)"])
    assert editor.command_output("messages") == ""
