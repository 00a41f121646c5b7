import json
import signal
import socket
import subprocess

import httpx
import pytest
import tiny
from scripted import believing
from serving import running, service_for

from repotune.serve.exchange import MAX_BODY_BYTES

BODY = {"input_prefix": "x =", "input_suffix": "\n"}
ROUTES = ["/infill", "/completion", "/v1/completions", "/v1/chat/completions", "/api/generate"]


@pytest.fixture(scope="module")
def server():
    with running(service_for(believing("x = 1")), allow_hosts=["devbox"]) as client:
        yield client


def assert_error(response, status):
    assert response.status_code == status
    error, path = response.json()["error"], response.request.url.path
    if path.startswith("/api/"):
        assert isinstance(error, str)
    else:
        assert error["message"]
        assert error.keys() == {"message", "type", "code"} | ({"param"} if path.startswith("/v1/") else set())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8012"}, 200),
        ({"Host": "[::1]:8012"}, 200),
        ({"Host": "devbox"}, 200),
        ({"Host": "localhost:8012", "Origin": "http://localhost:8012"}, 200),
        ({"Host": "site.example:8012"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Host": "[bad"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Host": "localhost:8012", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(server, headers, status):
    assert server.post("/infill", json=BODY, headers=headers).status_code == status


def test_a_key_is_required_once_it_is_set():
    with running(service_for(believing("x = 1")), api_key="sesame") as client:
        for route in ROUTES:
            assert_error(client.post(route, json=BODY, headers={"Authorization": "Bearer wrong"}), 401)
        assert_error(client.get("/v1/models"), 401)
        assert client.post("/infill", json=BODY, headers={"Authorization": "Bearer sesame"}).json()["content"] == " 1"
        assert client.get("/health").status_code == 200


@pytest.mark.parametrize("route", ROUTES)
def test_bad_bodies_get_a_4xx_in_the_protocols_own_form(server, route):
    for content in (b"", b"{", b"\xff\xfe\xfd", b"[]", b'{"prompt": 7, "messages": 7}', b"[" * 100_000):
        assert_error(server.post(route, content=content), 400)
    assert_error(server.post(route, content=b" " * (MAX_BODY_BYTES + 1)), 413)
    assert_error(server.post(route, content=iter([b" " * MAX_BODY_BYTES, b" "])), 413)
    assert_error(server.get(route), 405)
    assert_error(server.post(route + "x"), 404)


def test_odd_but_valid_bodies_are_answered(server):
    odd = {"input_prefix": "\ud83d\0\nx =", "seed": 2**70, "temperature": None, "path": "\ud83d\0", "n_predict": 10**12}
    assert server.post("/infill", content=json.dumps(BODY | odd)).json()["content"] == " 1"
    assert_error(server.post("/completion", json={"prompt": [10**9]}), 400)


def test_a_crash_is_a_500_that_logs_no_code(caplog, capfd):
    completer = believing("x = 1")

    def crash(ids):
        raise ValueError(completer.engine.tokenizer.decode(ids))

    with running(service_for(completer)) as client:
        working, completer.engine.model.decoder.next_token = completer.engine.model.decoder.next_token, crash
        response = client.post("/infill", json=BODY | {"input_prefix": "private = "})
        assert_error(response, 500)
        completer.engine.model.decoder.next_token = working
        assert client.post("/infill", json=BODY).json()["content"] == " 1"
    logged = caplog.text + "".join(capfd.readouterr())
    assert "ValueError" in logged
    assert "private" not in logged + response.text


def test_a_port_in_use_is_one_line(cli, base):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, err = cli("serve", base, "--port", taken.getsockname()[1])
    assert (code, err.count("\n"), "is in use" in err) == (2, 1, True)


def test_the_command_serves_on_loopback_logs_nothing_and_stops_cleanly(base):
    with subprocess.Popen(tiny.command("serve", base, "--port", "0"), stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(word for word in process.stderr.readline().split() if word.startswith("http")).rstrip(".")
            assert address.startswith("http://127.0.0.1:")
            assert httpx.post(f"{address}/infill", json=BODY, trust_env=False, timeout=60).status_code == 200
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
