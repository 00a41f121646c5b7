"""The real tabby-agent tells its plugin whether the server took the key."""

import json
import subprocess

import pytest
import tiny


@pytest.mark.parametrize(("key", "status"), [("made-up-key", "ready"), ("another-key", "unauthorized")])
def test_the_status_that_a_plugin_shows(configure, program, home, key, status):
    configuration = configure("jetbrains", "x = 1").replace("made-up-key", key)
    tiny.write_files(home, {".tabby-client/agent/config.toml": configuration})
    with subprocess.Popen(program("tabby-agent"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as agent:
        try:
            print(json.dumps([1, {"func": "initialize", "args": [{}]}]), file=agent.stdin, flush=True)
            events = (json.loads(line)[1] for line in agent.stdout)
            statuses = (event["status"] for event in events if isinstance(event, dict) and "status" in event)
            assert next(statuses) == status
        finally:
            agent.kill()
