"""VS Code, as code-server in a real browser."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import tiny
from serving import wait_until

QUIET = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "files.autoSave": "afterDelay",
    "files.autoSaveDelay": 50,
    "editor.quickSuggestions": False,
    "editor.suggestOnTriggerCharacters": False,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "chat.disableAIFeatures": True,
    "telemetry.telemetryLevel": "off",
    "git.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
    "typescript.disableAutomaticTypeAcquisition": True,
}
DATA = ".local/share/code-server"
_BUFFER = """() => [...document.querySelectorAll(".editor-instance .lines-content > .view-lines > .view-line")]
  .sort((one, other) => parseFloat(one.style.top) - parseFloat(other.style.top))
  .map(line => [...line.querySelectorAll("span > span:not([class*=ghost-text])")])
  .map(parts => parts.map(part => part.textContent).join(""))
  .join("\\n")"""


def own_node(program):
    """code-server runs only on the Node.js that was installed with it."""
    return os.pathsep.join([str(Path(program).parent), os.environ["PATH"]])


def write_settings(home, settings, scope="User"):
    tiny.write_files(home / DATA, {f"{scope}/settings.json": json.dumps(settings)})


@contextmanager
def code_server(program, page, folder, *flags):
    """Show a folder in the page. The data and the extensions are those in the home folder."""
    address = f"127.0.0.1:{tiny.free_port()}"
    command = [
        program,
        "--auth",
        "none",
        "--bind-addr",
        address,
        "--disable-telemetry",
        "--disable-update-check",
        *flags,
    ]

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/healthz", trust_env=False).is_success

    environment = os.environ | {"PATH": own_node(program), "EXTENSIONS_GALLERY": "{}"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment, start_new_session=True) as server:
        try:
            wait_until(is_up, 60)
            page.set_viewport_size({"width": 1280, "height": 900})
            page.route(lambda url: address not in url, lambda route: route.abort())
            page.goto(f"http://{address}/?folder={folder}")
            yield
        finally:
            page.close()
            os.killpg(server.pid, signal.SIGKILL)  # its extension host would wait hours for the page to return


class Window:
    def __init__(self, page, folder):
        self.page = page
        self.folder = folder
        self.status = page.locator("#repotune\\.repotune\\.status")

    def wait_until(self, condition):
        """The page's requests go on only while Playwright waits."""
        wait_until(lambda: condition() or self.page.wait_for_timeout(20))

    def run(self, command):
        self.press("F1")
        self.page.locator(".quick-input-box input").fill(">" + command)
        self.choose(command)

    def choose(self, label):
        self.page.locator(".quick-input-list .label-name").get_by_text(label, exact=True).first.click()

    def open(self, name, text=None):
        """Open a file, with the cursor at its end."""
        if text is not None:
            (self.folder / name).write_text(text)
        self.page.get_by_role("treeitem", name=name).first.dblclick()
        self.page.locator(f".monaco-editor.focused[data-uri$='/{name}']").wait_for()
        self.page.evaluate("new Promise(requestIdleCallback)")  # only then does VS Code set ghost text up
        self.press("Control+End")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text, delay=20)

    def text(self):
        """Return the buffer as it is drawn, without ghost text. All of it must be in view."""
        return self.page.evaluate(_BUFFER).replace("\xa0", " ")

    def ghost(self):
        parts = self.page.locator(".ghost-text-decoration, .ghost-text-decoration-preview, .ghost-text")
        return "".join(parts.all_text_contents()).replace("\xa0", " ")

    def hint(self):
        script = "spans => spans.map(span => getComputedStyle(span, '::after').content).join()"
        return self.page.locator(".view-line span[class*=ced-]").evaluate_all(script)

    def wait_for_ghost(self, text):
        self.wait_until(lambda: text in self.ghost())

    def wait_for_status(self, text):
        self.status.get_by_text(text).wait_for(timeout=90_000)

    def wait_for_text(self, text):
        try:
            self.wait_until(lambda: self.text() == text)
        finally:
            assert self.text() == text
