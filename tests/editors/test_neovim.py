import shutil
import time
from contextlib import ExitStack, suppress

import pynvim
import pytest
import tiny
from scripted import copying
from serving import editor_server, listening, service_for, wait_until

import repotune

GHOST_TEXT = """
local shown = ""
for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true })) do
  for _, chunk in ipairs(mark[4].virt_text or {}) do shown = shown .. chunk[1] end
end
return shown
"""
ACTION_TITLES = """
local params = vim.lsp.util.make_range_params(0, "utf-8")
params.context = { diagnostics = {} }
local _, reply = next(vim.lsp.buf_request_sync(0, "textDocument/codeAction", params, 60000))
return vim.tbl_map(function(action) return action.title end, reply.result)
"""
SIDEKICK = 'require("sidekick.nes")'
COPILOT_LSP = """
vim.lsp.config("repotune-copilot", { on_init = function(client)
  require("copilot-lsp.nes").lsp_on_init(client, vim.api.nvim_create_augroup("next-edits", {}))
end })
"""


@pytest.fixture
def neovim(program, home):
    with ExitStack() as held:

        def start(configuration, file, name="init.lua", plugin=None):
            (home / name).write_text(configuration)
            loading = ["--cmd", f"set runtimepath+={plugin}"] if plugin else []
            command = [program("nvim"), "--embed", "--headless", "-n", "-i", "NONE", "-u", str(home / name), *loading]
            editor = pynvim.attach("child", argv=command)
            held.callback(editor.close)
            held.enter_context(suppress(EOFError, OSError))
            held.callback(editor.command, "qall!")
            editor.command(f"edit {editor.funcs.fnameescape(str(file))}")
            if "vim.lsp.enable" in configuration:
                # Neovim listens for keys a moment after the client has attached, and asks nothing for earlier ones.
                wait_until(lambda: editor.api.get_autocmds({"event": "InsertEnter", "buffer": 0}))
            return editor

        yield start


def wait_for_ghost(editor, text):
    wait_until(lambda: editor.exec_lua(GHOST_TEXT).startswith(text))


def line_after(editor, keys, number):
    before = editor.current.buffer.api.get_changedtick()
    editor.input(keys)
    wait_until(lambda: editor.current.buffer.api.get_changedtick() != before)
    return editor.current.buffer[number]


def why(editor):
    editor.command("messages clear | RepotuneWhy")
    wait_until(lambda: "repotune" in editor.command_output("messages"))
    return editor.command_output("messages")


def test_tab_accepts_within_brackets(neovim, configure, project):
    editor = neovim(configure("neovim", "print(len(x))"), project / "a.py")
    editor.input("j$i")
    wait_for_ghost(editor, "len(x)")
    assert line_after(editor, "<Tab>", 1) == "print(len(x))"


def test_tab_while_typing_does_not_repeat_what_was_typed(neovim, configure, project):
    editor = neovim(configure("neovim", "import test from 'node:test';"), project / "a.py")
    editor.input("oimport test ")
    wait_for_ghost(editor, "from 'node:test';")
    for key in "fro":
        line_after(editor, key, 1)
        time.sleep(0.1)
    assert line_after(editor, "<Tab>", 1) == "import test from 'node:test';"


def test_tab_adds_the_import_and_typing_goes_on_where_it_was(neovim, configure, tmp_path):
    project = tmp_path / "shop"
    tiny.commit(project, {"a.py": '"""Doc 🙂."""\n\nx = 1\n', "b.py": "from pathlib import Path\n\nHERE = Path()\n"})
    editor = neovim(configure("neovim", "y = Path(x)", project), project / "a.py")
    editor.input("Goy = ")
    wait_for_ghost(editor, "Path(x)")
    line_after(editor, "<Tab>", 0)
    editor.input(".name")
    wait_until(lambda: len(editor.current.buffer) > 4)
    line_after(editor, "[0]", 0)
    assert editor.current.buffer[:] == [
        '"""Doc 🙂."""',
        "",
        "from pathlib import Path",
        "",
        "x = 1",
        "y = Path(x).name[0]",
    ]


def test_it_says_why_it_leaves_a_file_alone(neovim, configure, project):
    (project / ".env").write_text("A=1\n")
    editor = neovim(configure("neovim", "A=12"), project / ".env")
    editor.input("A")
    wait_until(lambda: "holds credentials" in why(editor))


def test_with_no_arguments_it_finds_the_projects_run_and_follows_a_rename(neovim, cli, base, quick, repo, tmp_path):
    project = shutil.copytree(repo, tmp_path / "app")
    files = {"ship.py": "def zq_ship(count):\n    return count\n", "dock.py": "# zq_ship\nprint(ship.zq_ship(3))\n"}
    (tiny.write_files(project, files) / ".git").mkdir(exist_ok=True)
    repotune.fit(project, quick(train={"steps": 1}, eval={"holes": 1}), base=base, out=tmp_path / "its-run")
    watching = 'vim.api.nvim_create_autocmd("LspProgress", { callback = function() vim.g.said = vim.lsp.status() end })'
    editor = neovim(cli("setup", "neovim")[1] + watching, project / "ship.py")
    wait_until(lambda: "Ready, with its-run" in why(editor))
    assert "Loading the model" in editor.vars["said"]

    line_after(editor, "wcwzq_send<Esc>", 0)
    title = "Next place, dock.py:2: rename to zq_send in print(ship.zq_ship(3))"
    wait_until(lambda: editor.exec_lua(ACTION_TITLES) == [title])
    editor.exec_lua("vim.lsp.buf.code_action({ apply = true })")
    wait_until(lambda: editor.current.buffer.name.endswith("dock.py"))
    assert editor.current.buffer[:] == ["# zq_ship", "print(ship.zq_send(3))"]
    assert tuple(editor.current.window.cursor) == (2, 11)


@pytest.mark.editors
def test_llama_vim(neovim, configure, project, plugin):
    editor = neovim(configure("vim", "print(len(x))"), project / "a.py", "init.vim", plugin("llama.vim"))
    editor.input("j$il")
    wait_for_ghost(editor, "en(x)")
    assert line_after(editor, "<Tab>", 1) == "print(len(x))"


@pytest.mark.editors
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


@pytest.mark.editors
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
    editor.input("f)i, dock<Esc>")
    wait_until(lambda: editor.exec_lua(f"return {is_shown}"))
    editor.exec_lua(accept)
    wait_until(lambda: editor.current.buffer[32:] == ["ship('雪😀', dock)"])
    assert editor.command_output("messages") == ""
