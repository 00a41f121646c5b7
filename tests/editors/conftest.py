"""Real editors are set up with what `repotune setup` prints, and run against a server whose model is scripted."""

import os
import shutil
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pynvim
import pytest
from importing import service_over
from scripted import believing
from serving import editor_server, listening, running, service_for

from repotune.serve.daemon import client

KEY = "made-up-key"
OF_OTHER_TESTS = shutil.ignore_patterns("daemon-*", "usage.sqlite*", "runs")


@pytest.fixture
def configure(cli, home):
    """Yield a function that starts a server which believes in `line`, and returns the editor's configuration."""
    with ExitStack() as held:

        def start(editor, line, indexed=None):
            service = service_over(indexed, line) if indexed else service_for(believing(line))
            server = held.enter_context(running(service, KEY))
            code, configuration, _ = cli("setup", editor, "--server", server.base_url, "--api-key", KEY)
            assert code == 0
            return configuration

        yield start


@pytest.fixture
def language_server(home):
    """Yield a function that awaits one editor for a service, and returns the command that stands in for repotune."""
    with ExitStack() as held:

        def start(service):
            held.enter_context(closing(service))
            port = held.enter_context(listening(editor_server(service)))
            return [sys.executable, "-I", "-S", str(Path(__file__).with_name("bridge.py")), str(port)]

        yield start


@pytest.fixture
def trainable(monkeypatch, tmp_path):
    """Have a test's server answer with a brief command in place of `fit`. Return the report that this writes."""
    report = tmp_path / "the report's; $HOME.html"
    writing = "import pathlib, sys; pathlib.Path(sys.argv[1]).write_text('<h1>It helped</h1>')"
    commands = "repotune.serve.plugins.commands"
    monkeypatch.setattr(f"{commands}._own_choice", lambda server: None)
    monkeypatch.setattr(f"{commands}.training_command", lambda choice: [sys.executable, "-c", writing, str(report)])
    monkeypatch.setattr(f"{commands}.report_page", lambda choice: report)
    return report


@pytest.fixture
def neovim(program, home):
    """Yield a function that starts Neovim on a file. Without a configuration, it reads only the home folder."""
    with ExitStack() as held:

        def start(configuration, file, name="init.lua", plugin=None):
            (home / name).write_text(configuration or "")
            loading = ["--cmd", f"set runtimepath+={plugin}"] if plugin else []
            command = [program("nvim"), "--embed", "--headless", "-n", "-i", "NONE", "-u", str(home / name), *loading]
            editor = pynvim.attach("child", argv=command)
            held.callback(editor.close)
            held.enter_context(suppress(EOFError, OSError))
            held.callback(editor.command, "qall!")
            editor.command(f"edit {editor.funcs.fnameescape(str(file))}")
            return editor

        yield start


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Return an empty home folder, so that no editor reads or writes the user's."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    state = shutil.copytree(os.environ["XDG_STATE_HOME"], folder / "state", ignore=OF_OTHER_TESTS)
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    yield folder
    client.stop()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/a.py").write_text("x = [1]\nprint()\n")
    return tmp_path / "project"


@pytest.fixture
def plugin():
    def find(name):
        folder = Path(os.environ.get("REPOTUNE_PLUGINS", ""), name)
        if not folder.is_dir():
            pytest.skip(f"needs a checkout of {name} in PLUGINS")
        return folder.resolve()

    return find
