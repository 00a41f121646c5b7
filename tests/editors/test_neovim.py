"""Our plugin in a real Neovim, judged by what ends up in the buffer."""

import json
import shutil
import time

import pytest
import tiny
from importing import service_over
from in_neovim import drawn, line_after, said_after, status_of, wait_for_ghost, wait_for_lines
from scripted import believing, copying, weighing
from serving import running, service_for, wait_until

import repotune
from repotune.core.runs.activity import announced
from repotune.core.runs.usage import usage_tables

BLOCK = "if ready:\n    # go (now\n    start(engine)"
UNSURE = {"db.fetch()": 0.45, "db.find()": 0.35, "db.close()": 0.2}
FAR_CALL = ["def ship(crate):", "    pass", *[""] * 30, "ship('雪😀')"]
ACTION_TITLES = """
local params = vim.lsp.util.make_range_params(0, "utf-16")
params.context = { diagnostics = {} }
local _, reply = next(vim.lsp.buf_request_sync(0, "textDocument/codeAction", params, 60000))
return vim.tbl_map(function(action) return action.title end, reply.result)
"""
OTHER_SERVER = """
local answers = ...
vim.g.asked = {}
vim.lsp.start({ name = "other", cmd = function()
  local capabilities = { completionProvider = {}, typeDefinitionProvider = true, positionEncoding = "utf-8" }
  answers.initialize = { capabilities = capabilities }
  return {
    request = function(method, params, reply)
      vim.g.asked = vim.list_extend(vim.g.asked, params and params.position and { params.position.character } or {})
      if answers[method] then vim.schedule(function() reply(nil, answers[method]) end) end
      return true, 1
    end,
    notify = function() end, is_closing = function() return false end, terminate = function() end,
  }
end })
"""


@pytest.fixture
def editing(neovim, language_server, cli, project):
    """Return a function that opens a file with our plugin, over a service. No test may leave an error on screen."""
    editors = []

    def start(service, lines=("",), configuration="", file=project / "a.py"):
        if lines:
            file.write_text("\n".join(lines) + "\n")
        command = json.dumps(json.dumps({"command": language_server(service)}))
        options = f"vim.g.repotune = vim.json.decode({command})\n"
        editors.append(neovim(cli("setup", "neovim")[1] + options + configuration, file))
        wait_until(lambda: status_of(editors[-1]) not in ("", "repotune: Starting"))
        return editors[-1]

    yield start
    assert [editor.vvars["errmsg"] for editor in editors] == [""] * len(editors)


def believer(text):
    return service_for(believing(text))


def editor_of_edits():
    return service_for(copying(), threshold=0.99)


def counts(service):
    return {name: value for row in usage_tables(service.usage.read())["day"] for name, value in row.items()}


def test_tab_accepts_within_brackets(editing):
    editor = editing(believer("print('雪', len(x))"), ["print('雪', )"])
    editor.input("$i")
    wait_for_ghost(editor, "len(x)")
    assert line_after(editor, "<Tab>", 0) == "print('雪', len(x))"


def test_typing_through_a_suggestion_keeps_the_rest_and_a_wrong_key_drops_it(editing):
    editor = editing(service_for(weighing({"import test from 'node:test';": 1}), threshold=0.5))
    editor.input("iimport test ")
    wait_for_ghost(editor, "from 'node:test';")
    assert line_after(editor, "fro<Tab>", 0) == "import test from 'node:test';"
    editor.input("<CR>import test ")
    wait_for_ghost(editor, "from 'node:test';")
    editor.input("x<Tab>")
    wait_for_lines(editor, ["import test from 'node:test';", "import test x   "])


def test_a_block_goes_in_as_it_was_shown_and_is_part_of_the_insertion(editing):
    editor = editing(believer(BLOCK), ["x = 1"], "vim.keymap.set('i', '(', '()<Left>')")
    editor.command("setlocal formatoptions+=ro")
    editor.input("oif r")
    wait_for_ghost(editor, BLOCK[4:])
    editor.input("<Tab>;<Esc>")
    block = (BLOCK + ";").split("\n")
    wait_for_lines(editor, ["x = 1", *block])
    editor.input("gg.")
    wait_for_lines(editor, ["x = 1", *block, *block])
    editor.input("uu")
    wait_for_lines(editor, ["x = 1"])


def test_dot_repeats_what_was_accepted_after_a_cursor_key(editing):
    editor = editing(believer("print(value)"), ["print()", "ab"])
    editor.input("A<Left>")
    wait_for_ghost(editor, "value")
    editor.input("<Tab><Esc>j0.")
    wait_for_lines(editor, ["print(value)", "valueab"])


def test_going_on_to_the_alternatives_shows_the_second_and_counts_one_offer(editing):
    service = service_for(weighing({"db.fetch()": 0.8, "db.close()": 0.2}), threshold=0.6)
    editor = editing(service, ["db."])
    editor.input("A")
    wait_for_ghost(editor, "fetch()")
    editor.input("<M-]>")
    wait_for_ghost(editor, "close() (2/2)")
    assert line_after(editor, "<Tab><Esc>", 0) == "db.close()"
    wait_until(lambda: counts(service).get("accepted"))
    assert counts(service)["shown"] == 1


def test_a_word_and_a_line_are_accepted_alone(editing):
    editor = editing(believer(BLOCK))
    editor.input("iif ")
    wait_for_ghost(editor, BLOCK[3:])  # the lines arrive one by one, and taking all that has arrived asks anew
    assert line_after(editor, "<M-Right>", 0) == "if ready"
    assert line_after(editor, "<M-C-Right>", 0) == "if ready:"
    editor.input("<M-C-Right>")
    wait_for_lines(editor, ["if ready:", "    # go (now"])
    wait_until(lambda: drawn(editor) == "\n    start(engine)")


def test_an_unsure_model_is_asked_by_hand_and_its_alternatives_go_round(editing):
    editor = editing(service_for(weighing(UNSURE), threshold=0.7), ["db."])
    editor.input("A")
    wait_until(lambda: "the threshold is 70%" in said_after(editor, "RepotuneWhy"))
    editor.input("<M-Bslash>")
    wait_for_ghost(editor, "fetch() (1/3)")
    editor.input("<M-]><M-]><M-]><M-[>")
    wait_for_ghost(editor, "close() (3/3)")
    assert line_after(editor, "<Tab>", 0) == "db.close()"


@pytest.mark.parametrize("folder", [".", ".."], ids=["in the workspace", "outside it"])
def test_another_server_gives_names_and_a_definition(editing, project, monkeypatch, folder):
    file = (project / folder / "db.py").resolve()
    monkeypatch.setattr("repotune.serve.plugins.other_servers.DEADLINE_SECONDS", 30)
    file.write_text("import os\nclass Db:\n    def find(self): ...\n")
    service = service_for(weighing({"雪 = " + text: chance for text, chance in UNSURE.items()}), threshold=0.7)
    cursors = []
    fill = service.fill
    service.fill = lambda cursor, limits: cursors.append(cursor) or fill(cursor, limits)
    editor = editing(service, ["雪 = db."])
    start = {"line": 1, "character": 0}
    answers = {
        "textDocument/completion": {"items": [{"label": "find", "kind": 2}, {"label": "fetch", "kind": 1}]},
        "textDocument/typeDefinition": {"uri": file.as_uri(), "range": {"start": start, "end": start}},
    }
    editor.exec_lua(OTHER_SERVER, answers)
    wait_until(lambda: editor.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 })") == 2)
    editor.input("A")
    wait_for_ghost(editor, "find()")
    assert sorted(editor.vars["asked"]) == [7, 9]  # in that server's own units
    expected = ["class Db:\n    def find(self): ...\n"] if folder == "." else []
    assert [sent.text for sent in cursors[-1].files] == expected


def test_a_server_that_never_answers_does_not_hold_the_suggestion_back(editing, monkeypatch):
    monkeypatch.setattr("repotune.serve.plugins.other_servers._GIVING_UP_SECONDS", 600)
    editor = editing(believer("db.fetch()"), ["db."], "vim.defer_fn = function() end")
    editor.exec_lua(OTHER_SERVER, {"none": True})
    wait_until(lambda: editor.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 })") == 2)
    editor.input("A")
    wait_for_ghost(editor, "fetch()")
    assert editor.vars["asked"]


def test_tab_adds_the_import_and_typing_goes_on_where_it_was(editing, tmp_path):
    project = tmp_path / "shop"
    tiny.commit(project, {"a.py": '"""Doc 🙂."""\n\nx = 1\n', "b.py": "from pathlib import Path\n\nHERE = Path()\n"})
    editor = editing(service_over(project, "y = Path(x)"), None, file=project / "a.py")
    editor.input("Goy = ")
    wait_for_ghost(editor, "Path(x)")
    editor.input("<M-Right>")
    wait_until(lambda: len(editor.current.buffer) > 4)
    wait_for_ghost(editor, "(x)")
    editor.input("<Tab>.name<Esc>")
    wait_for_lines(editor, ['"""Doc 🙂."""', "", "from pathlib import Path", "", "x = 1", "y = Path(x).name"])
    editor.input("u")
    wait_for_lines(editor, ['"""Doc 🙂."""', "", "x = 1"])


def test_a_file_with_crlf_gets_no_stray_returns(editing, project):
    (project / "a.py").write_bytes(b"x = 1\r\n")
    editor = editing(believer(BLOCK), None)
    editor.input("oif r")
    wait_for_ghost(editor, BLOCK[4:])
    editor.input("<Tab><Esc>")
    wait_for_lines(editor, ["x = 1", *BLOCK.split("\n")])


@pytest.mark.parametrize("leaving", ["<Esc>", ""], ids=["in normal mode", "in insert mode"])
def test_the_next_edit_comes_unasked_and_is_one_undo_step(editing, leaving):
    editor = editing(editor_of_edits(), FAR_CALL)
    editor.input("f)i, dock" + leaving)
    wait_until(lambda: "to the edit at line 33" in drawn(editor))
    typed = ["def ship(crate, dock):", *FAR_CALL[1:]]
    editor.input("<Tab>")
    wait_until(lambda: "to apply" in drawn(editor))
    assert (editor.current.window.cursor[0], editor.current.buffer[:]) == (33, typed)
    editor.input("<Tab>")
    wait_for_lines(editor, [*typed[:-1], "ship('雪😀', dock)"])
    editor.input("<Esc>u")
    wait_for_lines(editor, typed)
    time.sleep(0.8)
    assert drawn(editor) == ""


def test_escape_dismisses_the_next_edit_and_gives_tab_back_to_the_jump_list(editing):
    editor = editing(editor_of_edits(), FAR_CALL)
    editor.input("10G<C-o>f)i, dock<Esc>")
    wait_until(lambda: "to the edit" in drawn(editor))
    editor.input("<Esc><Tab>")
    wait_until(lambda: editor.current.window.cursor[0] == 10)
    assert drawn(editor) == ""


@pytest.mark.parametrize(("first_keys", "then"), [("Vj", ">"), ("jI", "<Tab>")])
def test_selecting_or_indenting_dismisses_the_next_edit(editing, first_keys, then):
    editor = editing(editor_of_edits(), FAR_CALL)
    editor.input("f)i, dock<Esc>")
    wait_until(lambda: "to the edit" in drawn(editor))
    editor.input(first_keys)
    wait_until(lambda: drawn(editor) == "")
    assert line_after(editor, then, 1) == "        pass"


def test_it_outlasts_a_plugin_manager_that_sets_the_runtime_path_anew(editing):
    editor = editing(believer("total = 10"), ["total"], "vim.o.runtimepath = vim.env.VIMRUNTIME")
    editor.input("A")
    wait_for_ghost(editor, " = 10")


@pytest.mark.parametrize("scope", ["{}", "{ buffer = 0 }"])
def test_the_users_own_tab_works_whenever_nothing_is_shown(editing, scope):
    editor = editing(believer("total = 10"))
    editor.exec_lua(
        f"vim.keymap.set('i', '<Tab>', function() vim.api.nvim_put({{'!'}}, 'c', false, true) end, {scope})"
    )
    editor.input("itotal")
    wait_for_ghost(editor, " = 10")
    editor.input("<Tab><Tab><CR>total")
    wait_for_ghost(editor, " = 10")
    editor.input("<C-]><Tab>")
    wait_for_lines(editor, ["total = 10!", "total!"])


def test_tab_indents_where_the_suggestion_starts_further_in(editing):
    editor = editing(believer("    return x"), ["def f(x):", ""])
    editor.input("Gi")
    wait_for_ghost(editor, "    return x")
    assert line_after(editor, "<Tab>", 1) == "    "
    wait_for_ghost(editor, "return x")
    assert line_after(editor, "<Tab>", 1) == "    return x"


def test_tab_jumps_in_a_snippet(editing):
    editor = editing(believer("call(first_argument, b)"))
    editor.input("i")
    wait_for_ghost(editor, "call(")
    editor.exec_lua("vim.snippet.expand('call($1, $2)$0')")
    line_after(editor, "fi", 0)
    time.sleep(0.3)
    editor.input("<Tab>")
    wait_until(lambda: editor.current.window.cursor[1] > len("call(fi"))
    assert line_after(editor, "x", 0) == "call(fi, x)"


def test_the_completion_menu_and_omnifunc_stay_the_users(editing):
    tab = "vim.cmd([[inoremap <expr> <Tab> pumvisible() ? '<C-n>' : '<Tab>']])"
    editor = editing(believer("totem_pole = 10"), ["total totally", ""], tab)
    assert "lsp" not in editor.current.buffer.options["omnifunc"]
    editor.input("Gitot")
    wait_for_ghost(editor, "em_pole")
    assert line_after(editor, "<C-n>", 1) == "total"
    wait_until(lambda: drawn(editor) == "")
    assert line_after(editor, "<Tab>", 1) == "totally"


def test_a_macro_replays_as_it_was_recorded(editing):
    editor = editing(believer("total = 10"), ["x"])
    line_after(editor, "qqototal", 1)
    time.sleep(0.3)
    editor.input("<Tab>1<Esc>q@q")
    wait_for_lines(editor, ["x", "total   1", "total   1"])


def test_neovims_own_ghost_text_does_not_double_ours(editing):
    editor = editing(believer("total = 10"), configuration="vim.lsp.inline_completion.enable()")
    editor.input("itotal")
    wait_for_ghost(editor, " = 10")
    time.sleep(0.5)
    assert drawn(editor) == " = 10"


def test_the_counts_are_those_of_the_buffer(editing, monkeypatch):
    monkeypatch.setattr("repotune.serve.plugins.reports.SECONDS_TO_CHECK", 3)
    service = service_for(weighing({"total = price * count": 1}), threshold=0.5)
    editor = editing(service, [line for number in range(5) for line in ("total", f"# {number}")])
    fates = ["<Tab>", "<M-Right><M-Right>", " = price * count", "<M-Right> <Tab>", "<Tab><Esc>u<C-r>u"]
    for number, keys in enumerate(fates):
        editor.input(f"{2 * number + 1}GA")
        wait_for_ghost(editor, " = price * count")
        editor.input(keys + "<Esc>")
        wait_until(lambda: drawn(editor, "repotune.suggestion") == "")
    whole = "total = price * count"
    wait_until(lambda: editor.current.buffer[:][::2] == [whole, "total = price", whole, whole, "total"])
    wait_until(lambda: counts(service).get("checked") == 4)
    saved = 15 + (1 + 5) + (1 + 12) + 15
    expected = {"shown": 5, "accepted": 3, "partly_accepted": 1, "kept": 3, "characters": saved}
    assert counts(service).items() >= expected.items()


@pytest.mark.parametrize(("scope", "said"), [("", "off until"), ("language", "off for python"), ("folder", "off in /")])
def test_it_is_turned_off_and_on(editing, scope, said):
    editor = editing(believer("total = 10"), ["total"])
    assert "repotune: scripted" in editor.api.eval_statusline(editor.options["statusline"], {"maxwidth": 300})["str"]
    assert said in said_after(editor, f"RepotuneOff {scope}")
    editor.input("A")
    assert (said in said_after(editor, "RepotuneWhy"), status_of(editor), drawn(editor)) == (True, "repotune: Off", "")
    editor.input("<Esc>")
    said_after(editor, "RepotuneOn")
    editor.input("A")
    wait_for_ghost(editor, " = 10")


def test_training_runs_in_a_terminal_and_the_cursor_stays_in_the_file(editing, trainable):
    editor = editing(believer("x"))
    editor.command("RepotuneTrain")
    wait_until(trainable.exists)
    assert [window.buffer.options["buftype"] for window in editor.windows] == ["", "terminal"]
    assert editor.current.buffer.name.endswith("a.py")


def test_it_says_why_it_leaves_a_file_alone(editing, project):
    editor = editing(believer("A=12"), ["A=1"], file=project / ".env")
    wait_until(lambda: "holds credentials" in said_after(editor, "RepotuneWhy"))


def test_the_help_and_the_health_check_are_there(editing):
    editor = editing(believer("x"))
    editor.command("checkhealth repotune")
    wait_until(lambda: any("Ready, with scripted." in line for line in editor.current.buffer))
    editor.command("help <Plug>(repotune-accept-word)")
    assert "Accept a word" in editor.current.line


def test_without_repotune_it_says_so_once_and_typing_goes_on(neovim, cli, project):
    editor = neovim(cli("setup", "neovim")[1] + "vim.g.repotune = { command = { 'no-repotune' } }", project / "a.py")
    assert "no-repotune cannot be run" in said_after(editor, "RepotuneWhy")
    assert (status_of(editor), line_after(editor, "i<Tab>", 0)) == ("repotune: Failed", "    x = [1]")


def test_one_command_installs_it_for_a_team_server_and_another_removes_it(neovim, cli, home, project):
    with running(believer("print(len(x))"), "made-up-key") as server:
        assert cli("setup", "neovim", "--install", "--server", server.base_url, "--api-key", "made-up-key")[0] == 0
        [loader] = home.rglob("repotune.lua")
        assert "made-up-key" not in loader.read_text()
        editor = neovim(None, project / "a.py")
        editor.input("j$i")
        wait_for_ghost(editor, "len(x)")
        assert line_after(editor, "<Tab>", 1) == "print(len(x))"
        assert "team server's" in said_after(editor, "RepotuneTrain")
        editor.input("<Esc>")
        editor.command("RepotuneRestart")
        wait_until(lambda: "team server" in cli("stats")[1])
    assert json.loads(cli("stats", "--json")[1])["day"][0]["accepted"] == 1
    assert cli("setup", "neovim", "--uninstall")[0] == 0
    assert not loader.exists() and not list(home.rglob("key"))
    assert neovim(None, project / "a.py").funcs.exists(":RepotuneWhy") == 0


def test_it_takes_up_a_run_that_is_fitted_meanwhile_and_follows_a_rename(neovim, cli, base, quick, repo, tmp_path):
    project = shutil.copytree(repo, tmp_path / "app", ignore=shutil.ignore_patterns(".git"))
    tiny.commit(project, {"ship.py": "def zq_ship(count):\n    return count\n", "dock.py": "print(ship.zq_ship(3))\n"})
    assert cli("setup", "neovim", "--install", "--base", base)[0] == 0
    editor = neovim(None, project / "ship.py")
    wait_until(lambda: status_of(editor) == f"repotune: {base.name}")
    assert "no report yet" in said_after(editor, "RepotuneReport")

    with announced([project]):  # so that the editor cannot miss so short a fit
        wait_until(lambda: "Preparing" in status_of(editor))
        repotune.fit(project, quick(train={"steps": 1}, eval={"holes": 1}), base=base, out=tmp_path / "its-run")
    wait_until(lambda: status_of(editor) == "repotune: its-run")
    editor.exec_lua("vim.ui.open = function(path) vim.g.opened = path end")
    said_after(editor, "RepotuneReport")
    assert editor.vars["opened"] == str(tmp_path / "its-run/generations/1/report.html")

    line_after(editor, "wcwzq_send<Esc>", 0)
    title = "Next place, dock.py:1: rename to zq_send in print(ship.zq_ship(3))"
    wait_until(lambda: editor.exec_lua(ACTION_TITLES) == [title])
    editor.exec_lua("vim.lsp.buf.code_action({ apply = true })")
    wait_until(lambda: editor.current.buffer.name.endswith("dock.py"))
    assert editor.current.buffer[:] == ["print(ship.zq_send(3))"]
