import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
from scripted import believing
from serving import running, service_for

from repotune import ConfigError
from repotune.serve.formatted import Cursor
from repotune.serve.remote_suggester import RemoteSuggester
from repotune.serve.workspace import why_left_alone


@pytest.mark.parametrize(
    ("file", "cause"),
    [("/app/.env.local", "credentials"), ("/app/.git/COMMIT_EDITMSG", "Commit"), ("/apple/a.py", "outside")],
)
def test_files_that_are_left_alone(file, cause):
    assert cause in why_left_alone(Path(file), [Path("/app")])
    assert why_left_alone(Path("/app/env.py"), [Path("/app")]) is None
    assert why_left_alone(Path("/apple/a.py"), []) is None


def test_the_thin_client_passes_on_why_there_is_nothing():
    def ask(address, key):
        return asyncio.run(RemoteSuggester(str(address), key).suggest(Cursor("total", "\n")))

    service = service_for(believing("total = 10", certainty=3), threshold=0.9)
    with running(service, "made-up") as client:
        assert "the threshold is 90%" in ask(client.base_url, "made-up").why_silent
        with pytest.raises(ConfigError, match="key is missing or wrong"):
            ask(client.base_url, None)
    with pytest.raises(ConfigError, match="Start `repotune serve`"):
        ask(f"127.0.0.1:{tiny.free_port()}", None)


def test_the_thin_client_does_not_import_torch():
    modules = "repotune.cli, repotune.serve.protocols.lsp, repotune.serve.remote_suggester"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)
