"""Our extension in code-server, which runs it as a remote connection does, judged by the buffer."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import tiny
from importing import service_over
from in_vscode import QUIET, Window, code_server, own_node, write_settings
from playwright.sync_api import sync_playwright
from scripted import believing, copying, weighing
from serving import editor_server, listening, running, service_for

from repotune.core.runs.usage import usage_tables

BLOCK = "if ready:\n    # go (now\n    start(engine)"
UNSURE = {"db.fetch()": 0.45, "db.find()": 0.35, "db.close()": 0.2}
FAR_CALL = "def ship(crate):\n    pass\n" + "\n" * 25 + "ship('雪😀')\n"
NUMBERS = count()


def setup(*arguments):
    done = subprocess.run(tiny.command("setup", "vscode", *arguments), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def window(program, tmp_path_factory):
    """One window serves all tests. The extension is installed for a team's server, and waits to be trusted."""
    home = tmp_path_factory.mktemp("home")
    folder = tmp_path_factory.mktemp("shop")
    tiny.commit(folder, {"b.py": "from pathlib import Path\n\nHERE = Path()\n", "team.py": "print(l"})
    snippet = {"call": {"prefix": "zcall", "body": "call($1, $2)$0"}}
    tiny.write_files(folder, {".vscode/own.code-snippets": json.dumps(snippet)})
    editor = program("code-server")
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with ExitStack() as held:
        patch = held.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("HOME", str(home))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("PATH", own_node(editor))
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "VSCODE_IPC_HOOK_CLI"):
            patch.delenv(name, raising=False)
        team = held.enter_context(running(service_for(believing("print(len(x))")), "made-up-key"))
        setup("--install", "--program", editor, "--server", team.base_url, "--api-key", "made-up-key")
        write_settings(home, QUIET)

        playwright = held.enter_context(sync_playwright())
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page()
        with code_server(editor, page, folder):
            opened = Window(page, folder)
            opened.team = team
            opened.wait_for_status("repotune: Restricted")
            opened.run("Workspaces: Manage Workspace Trust")
            page.get_by_role("button", name="Trust", exact=False).filter(has_text="Trust").last.click()
            opened.wait_for_status("repotune: 127.0.0.1")
            page.locator(".monaco-modal-editor-block .codicon-close").last.click()
            yield opened

        setup("--uninstall")
        assert "repotune" not in subprocess.check_output([editor, "--list-extensions"], text=True)
        assert not list(home.glob("state/**/key"))


@pytest.fixture
def editing(window, tmp_path):
    """Yield a function that connects the window to a service, and opens a new file at its end."""
    with ExitStack() as held:

        def start(service, text="", extension="py"):
            name = f"model{next(NUMBERS)}"
            service.switch_to(replace(service.model, name=name))
            held.enter_context(closing(service))
            port = held.enter_context(listening(editor_server(service)))
            command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("bridge.py")), str(port)]
            write_settings(Path.home(), {"repotune.command": command}, "Machine")
            window.wait_for_status(name)
            window.open(f"{name}.{extension}", text)
            return window

        yield start
        window.page.screenshot(path=tmp_path / "last.png")
        window.press("Escape", "Escape")
        window.run("View: Close All Editors")


def believer(text):
    return service_for(believing(text))


def test_the_installed_extension_asks_the_team_server_with_its_key(window):
    write_settings(Path.home(), {}, "Machine")
    window.wait_for_status("repotune: 127.0.0.1")
    window.open("team.py")
    window.type("e")
    window.wait_for_ghost("n(x))")
    window.press("Tab")
    window.wait_for_text("print(len(x))")


def test_a_key_is_stored_for_the_server_that_the_settings_name(window):
    write_settings(Path.home(), {"repotune.server": str(window.team.base_url)}, "Machine")
    window.wait_for_status("repotune: Failed")
    assert "key is missing" in window.status.get_attribute("aria-label")
    window.run("repotune: Set the Team Server's Key")
    window.page.locator(".quick-input-box input[type=password]").fill("made-up-key")
    window.press("Enter")
    window.wait_for_status("repotune: 127.0.0.1")
    window.run("repotune: Train on This Repository")
    window.page.locator(".notification-list-item-message", has_text="team server's").wait_for()


def test_a_block_is_accepted_by_word_by_line_and_whole_and_undone(editing):
    window = editing(believer(BLOCK))
    window.type("if ")
    window.wait_for_ghost("ready:")
    window.press("Control+ArrowRight")
    window.wait_for_text("if ready")
    window.press("Control+Alt+ArrowRight", "Control+Alt+ArrowRight")
    window.wait_until(lambda: window.text().rstrip() == "if ready:\n    # go (now")
    before = window.text()
    window.press("Tab")
    window.wait_until(lambda: window.text() != before)
    if window.text() != BLOCK:  # VS Code's Tab takes the indentation first
        before = window.text()
        window.press("Tab")
    window.wait_for_text(BLOCK)
    window.press("Control+z")
    window.wait_for_text(before)


def test_an_unsure_model_says_why_and_is_asked_by_hand(editing):
    window = editing(service_for(weighing(UNSURE), threshold=0.7))
    window.type("db.")
    window.wait_until(lambda: "the threshold is 70%" in window.status.get_attribute("aria-label"))
    window.press("Escape", "Alt+\\")
    window.wait_for_ghost("fetch()")
    window.press("Alt+]")
    window.wait_for_ghost("find()")
    window.press("Tab")
    window.wait_for_text("db.find()")


def test_typescripts_own_server_gives_the_names(editing, monkeypatch):
    monkeypatch.setattr("repotune.serve.plugins.other_servers.DEADLINE_SECONDS", 30)
    monkeypatch.setattr("repotune.serve.plugins.other_servers._GIVING_UP_SECONDS", 30)
    above = "const db = { find() {} };\n"
    window = editing(service_for(weighing(UNSURE), threshold=0.7), above, "ts")
    window.page.locator(".statusbar-item .codicon-bracket").wait_for(timeout=60_000)  # TypeScript is ready
    window.type("db.")
    window.wait_for_ghost("find()")
    window.press("Tab")
    window.wait_for_text(above + "db.find()")


def test_tab_adds_the_import(editing, window):
    editing(service_over(window.folder, "y = Path(x)"), '"""Doc 🙂."""\n\nx = 1\n')
    window.type("y = ")
    window.wait_for_ghost("Path(x)")
    window.press("Tab")
    window.wait_until(lambda: "import" in window.text())
    window.type(".name")
    window.wait_for_text('"""Doc 🙂."""\n\nfrom pathlib import Path\n\nx = 1\ny = Path(x).name')


def test_the_next_edit_comes_unasked_and_is_one_undo_step(editing):
    window = editing(service_for(copying(), threshold=0.99), FAR_CALL)
    window.press("Control+Home", "End", "ArrowLeft", "ArrowLeft")
    window.type(", dock")
    window.wait_until(lambda: "Tab to the edit at line 28" in window.hint())
    typed = FAR_CALL.replace("crate", "crate, dock")
    window.press("Tab")
    window.wait_until(lambda: "Tab to apply" in window.hint())
    window.wait_for_text(typed)
    window.press("Tab")
    window.wait_for_text(typed.replace("')", "', dock)"))
    window.press("Control+z")
    window.wait_for_text(typed)
    window.page.wait_for_timeout(800)
    assert "Tab" not in window.hint()


def test_tab_jumps_in_a_snippet(editing):
    window = editing(believer("call(first_argument, b)"))
    window.run("Snippets: Insert Snippet")
    window.choose("zcall")
    window.wait_for_text("call(, )")
    window.type("fi")
    window.page.wait_for_timeout(500)
    window.press("Tab")
    window.type("x")
    window.wait_for_text("call(fi, x)")


def test_tab_takes_the_menus_entry_while_the_menu_is_open(editing):
    window = editing(believer("totem_pole = 10"), "totally\n")
    window.type("tot")
    window.wait_for_ghost("em_pole")
    window.press("Control+Space")
    window.page.locator(".suggest-widget .monaco-list-row", has_text="totally").wait_for()
    window.press("Tab")
    window.wait_for_text("totally\ntotally")


def test_several_cursors_get_nothing_and_keep_their_tab(editing):
    window = editing(believer("total = 10"), "tota\ntota")
    window.press("Shift+Alt+ArrowUp")
    window.type("l")
    window.page.wait_for_timeout(500)
    window.press("Tab")
    window.wait_for_text("total   \ntotal   ")


def test_an_input_method_composes_undisturbed(editing):
    window = editing(service_for(weighing({"name = 'snow'": 1}), threshold=0.5))
    window.type("name = ")
    window.wait_for_ghost("'snow'")
    session = window.page.context.new_cdp_session(window.page)
    for text in ("y", "ゆ", "ゆき"):
        session.send("Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)})
        window.page.wait_for_timeout(200)
    session.send("Input.insertText", {"text": "雪"})
    window.wait_for_text("name = 雪")


def test_the_counts_are_those_of_the_buffer(editing, monkeypatch):
    monkeypatch.setattr("repotune.serve.plugins.reports.SECONDS_TO_CHECK", 3)
    service = service_for(weighing({"total = price * count": 1}), threshold=0.5)
    window = editing(service, "total =\n" * 4, "txt")
    for line, keys in enumerate([["Tab"], ["Control+ArrowRight"], "price * count", ["Tab"]]):
        window.press("Control+Home", *["ArrowDown"] * line, "End", "Space")
        window.wait_for_ghost("price * count")
        window.type(keys) if isinstance(keys, str) else window.press(*keys)
        window.wait_until(lambda line=line: "price" in window.text().split("\n")[line])
        window.press("Escape")
    window.press("Control+z")
    whole = "total = price * count\n"
    window.wait_for_text(f"{whole}total = price\n{whole}total = \n")
    window.wait_for_ghost("price * count")

    def counts():
        rows = usage_tables(service.usage.read())["language"]
        return next(row for row in rows if row["language"] == "text")

    window.wait_until(lambda: counts().get("checked") == 3)
    expected = {"shown": 5, "accepted": 2, "partly_accepted": 1, "kept": 2, "characters": 12 + 4 + 12}
    assert counts().items() >= expected.items()


def test_the_status_item_turns_a_language_off_and_on(editing):
    window = editing(believer("total = 10"), "tot")
    window.status.click()
    window.choose("Turn off for python")
    window.wait_for_status("repotune: Off")
    window.type("a")
    window.page.wait_for_timeout(500)
    assert (window.ghost(), "off for python" in window.status.get_attribute("aria-label")) == ("", True)
    window.status.click()
    window.choose("Turn on")
    window.wait_for_status("repotune: model")
    window.type("l")
    window.wait_for_ghost(" = 10")


def test_training_runs_as_a_task_and_the_report_opens_in_the_editor(editing, trainable):
    window = editing(believer("x"))
    window.run("repotune: Train on This Repository")
    window.wait_until(trainable.exists)
    window.run("repotune: Open the Report")
    window.page.frame_locator("iframe.webview").frame_locator("#active-frame").get_by_text("It helped").wait_for()
