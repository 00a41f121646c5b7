"""This test drives VS Code, as code-server in a real browser, with llama.vscode."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import tiny
from serving import wait_until

pytestmark = pytest.mark.editors


def test_its_own_trimming_leaves_the_brackets_whole(configure, program, plugin, home, project, page):
    quiet = {"workbench.startupEditor": "none", "files.autoSave": "afterDelay", "editor.quickSuggestions": False}
    quiet |= {"extensions.autoCheckUpdates": False, "extensions.autoUpdate": False, "chat.disableAIFeatures": True}
    quiet |= {"telemetry.telemetryLevel": "off", "git.enabled": False}
    settings = json.loads(configure("vscode", "print(len(x))")) | quiet
    tiny.write_files(home, {"data/User/settings.json": json.dumps(settings)})
    (home / "extensions").mkdir()
    (home / "extensions/llama-vscode").symlink_to(plugin("llama.vscode"))
    address = f"127.0.0.1:{tiny.free_port()}"
    command = [program("code-server"), "--auth", "none", "--bind-addr", address, "--user-data-dir", home / "data"]
    command += ["--extensions-dir", home / "extensions"]
    command += ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/healthz", trust_env=False).is_success

    def shows_a_suggestion():
        page.keyboard.press("Control+l")  # the extension's key for asking
        page.wait_for_timeout(2000)
        return page.locator(".ghost-text-decoration, .ghost-text").count()

    own_node = {"PATH": os.pathsep.join([str(Path(command[0]).parent), os.environ["PATH"]])}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | own_node) as server:
        try:
            wait_until(is_up)
            page.route(lambda url: address not in url, lambda route: route.abort())
            page.goto(f"http://{address}/?folder={project}")
            page.get_by_role("treeitem", name="a.py").dblclick(timeout=90_000)
            page.get_by_role("tab", name="Information").wait_for(timeout=90_000)  # the extension's greeting
            page.get_by_role("tab", name="a.py").click()
            page.locator(".view-line", has_text="print").click(timeout=60_000)
            page.keyboard.press("End")
            page.keyboard.press("ArrowLeft")
            wait_until(shows_a_suggestion)
            page.keyboard.press("Tab")
            wait_until(lambda: "len" in (project / "a.py").read_text())
        finally:
            server.terminate()
    assert (project / "a.py").read_text() == "x = [1]\nprint(len(x))\n"
