"""Real editors are set up with what `repotune setup` prints, and run against a server whose model is scripted."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from importing import service_over
from scripted import believing
from serving import running, service_for

KEY = "made-up-key"


@pytest.fixture
def configure(cli):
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
def home(tmp_path, monkeypatch):
    """Return an empty home folder, so that no editor reads or writes the user's."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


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
