"""This test drives VS Code with llama.vscode."""

import json

import pytest
from in_vscode import DATA, QUIET, Window, code_server, write_settings

pytestmark = pytest.mark.editors


def test_its_own_trimming_leaves_the_brackets_whole(configure, program, plugin, home, project, page):
    write_settings(home, json.loads(configure("vscode", "print(len(x))")) | QUIET)
    (home / DATA / "extensions").mkdir()
    (home / DATA / "extensions/llama-vscode").symlink_to(plugin("llama.vscode"))
    window = Window(page, project)

    def shows_a_suggestion():
        window.press("Control+l")  # the extension's key for asking
        page.wait_for_timeout(2000)
        return window.ghost()

    with code_server(program("code-server"), page, project, "--disable-workspace-trust"):
        page.get_by_role("tab", name="Information").wait_for(timeout=90_000)  # the extension's greeting
        window.open("a.py")
        window.press("ArrowLeft", "ArrowLeft")
        window.wait_until(shows_a_suggestion)
        window.press("Tab")
        window.wait_for_text("x = [1]\nprint(len(x))\n")
