import json
import shlex
import socket

import pytest
import tiny
from llama import llama_server
from scripted import believing
from serving import running, service_for, wait_until

import repotune
from repotune.app.serving.services import Served, load_service
from repotune.core.engine.upstream import UpstreamEngine
from repotune.core.engine.upstream_link import Upstream, UpstreamError
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.serve.keys import AccessKey, read_keys

LINE = "total = database.fetch(user)"
KEYS = {"first": "made-up-key-1", "second": "made-up-key-2"}


@pytest.fixture(autouse=True)
def no_earlier_counts(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def ask(client, prefix, user="first", route="/infill"):
    body = {"input_prefix": prefix, "input_suffix": "\n", "path": "a.py"}
    return client.post(route, json=body, headers={"Authorization": f"Bearer {KEYS[user]}"})


def test_no_user_types_through_anothers_suggestion():
    with running(service_for(believing(LINE)), KEYS) as client:
        ask(client, "total")
        assert [ask(client, "total =", user).json()["typed_through"] for user in ("second", "first")] == [False, True]
        assert client.get("/metrics").status_code == client.get("/usage").status_code == 401


def test_a_plugins_prefetch_is_no_acceptance(monkeypatch):
    monkeypatch.setattr("repotune.serve.acceptance.monotonic", lambda: now)
    with running(service_for(believing(LINE))) as client:
        accepted = []
        for now, prefix in ((0, "total"), (0.01, LINE), (2, LINE)):  # noqa: B007
            ask(client, prefix)
            accepted.append(client.get("/usage").json()["generation"][0]["accepted"])
    assert accepted == [0, 0, 1]


def test_acceptance_is_read_from_the_next_request_and_shown(cli, page, monkeypatch):
    monkeypatch.setattr("repotune.serve.acceptance._QUICKEST_ACCEPTANCE", 0)
    with running(service_for(believing(LINE)), KEYS) as client:
        for prefix in ("total", "total =", LINE):  # two keys, and then Tab
            ask(client, prefix)
        for typed in range(len(LINE) - 3, len(LINE) + 1):  # all by hand
            ask(client, LINE[:typed], "second")
        metrics = client.get("/metrics", headers={"X-Api-Key": KEYS["first"]}).text
        assert "repotune_shown_total 2.0" in metrics and "repotune_request_seconds_count 7.0" in metrics
        page.goto(f"{client.base_url}/stats")
        page.fill("#key", KEYS["first"])
        page.keyboard.press("Enter")
        assert page.locator("tr", has_text="python").inner_text().split() == ["python", "2", "1", "50%", "20"]
    row = {"language": "python", "shown": 2, "accepted": 1, "characters": len(LINE) - len("total =") - 1}
    assert json.loads(cli("stats", "--json")[1])["language"] == [row] and "50%" in cli("stats")[1]


def test_tabbys_event_counts():
    with running(service_for(believing(LINE))) as client:
        name = client.post("/v1/completions", json={"segments": {"prefix": "total"}}).json()["id"]
        client.post("/v1/events", json={"type": "select", "completion_id": name})
        assert client.get("/usage").json()["generation"][0]["accepted"] == 1


def test_each_project_has_an_index_of_its_own(undecided, tmp_path):
    sources = {name: f"def zq_ship_{name}(count):\n    return count\n" for name in ("crates", "boxes")}
    projects = {name: tiny.write_files(tmp_path / name, {"ship.py": text}) for name, text in sources.items()}
    service = load_service(Served(str(undecided), (), projects), repotune.Settings(serve={"threshold": 0}))
    wait_until(lambda: all(project.watcher.ready.is_set() for project in service.projects.values()))
    with running(service, KEYS) as client:
        for name in projects:
            reply = ask(client, "total = zq_ship", route=f"/projects/{name}/infill")
            assert reply.json()["content"].startswith(f"_{name}(")
        assert client.get("/projects/boxes/health").is_success
        assert ask(client, "a", route="/projects/other/infill").status_code == 404


def test_the_file_of_keys(tmp_path):
    file = tmp_path / "keys"
    file.write_bytes("\ufeff# ours\r\nfirst: made-up-key-1\r\n\r\nsecond\tmade-up-key-2 # new".encode())
    assert read_keys(file) == [AccessKey(user, secret, frozenset(".")) for user, secret in KEYS.items()]
    mistakes = {"first short": "Line 1", "a made-up-key\nb made-up-key": "repeats", "# none": "no key"}
    for text, message in mistakes.items():
        file.write_text(text)
        with pytest.raises(repotune.ConfigError, match=message):
            read_keys(file)


def test_llama_server_as_the_upstream(fitted, base, program):
    command = shlex.join([program("llama-server"), "-m", str(fitted.folder / "model.gguf"), "--port", "8012"])
    above = "def load_user(order, limit=3):\n    total = database.fetch(order, user_1)\n"
    with llama_server(command) as theirs:
        upstream = Upstream(str(theirs.base_url).rstrip("/"))
        with pytest.raises(UpstreamError, match="another tokenizer"):
            UpstreamEngine(upstream, tiny.new_tokenizer(tiny.MARKERS[::-1]), 512)
        service = load_service(Served(str(fitted.folder), upstream=upstream), repotune.Settings(serve={"threshold": 0}))
        local = repotune.load(fitted.folder).completer
        local.builder.layout = service.model.completer.builder.layout
        cursor = (above + "    if total is No", "\n        pass\n")
        answer = service.model.completer.complete(*cursor)
        expected = local.complete(*cursor)
        assert answer.text == "ne:" and answer.confidence == pytest.approx(expected.confidence, abs=0.1)
    with running(service) as client:
        assert (ask(client, above).status_code, "does not answer" in ask(client, above).text) == (502, True)


def test_an_upstream_that_says_nothing(base):
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(UpstreamError, match=r"for 0\.1 seconds"):
        UpstreamEngine(Upstream(f"http://127.0.0.1:{mute.getsockname()[1]}", patience=0.1), Tokenizer.load(base), 512)
