import json
import signal
import socket
import subprocess

import httpx
import pytest
import tiny
from scripted import believing
from serving import running, service_for, wait_until

from repotune.serve.exchange import MAX_BODY_BYTES

BODY = {"input_prefix": "x =", "input_suffix": "\n"}
ROUTES = ["/infill", "/completion", "/v1/completions", "/v1/chat/completions", "/api/generate"]


@pytest.fixture(scope="module")
def server():
    with running(service_for(believing("x = 1")), allow_hosts=["devbox"]) as client:
        yield client


def assert_error(response, status):
    assert response.status_code == status
    error = response.json()["error"]
    path = response.request.url.path
    if path.startswith("/api/"):
        assert isinstance(error, str)
    else:
        assert error["message"]
        fields = {"message", "type", "code"}
        if path.startswith("/v1/"):
            fields.add("param")
        assert error.keys() == fields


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
        for headers in ({}, {"Authorization": "Bearer wrong"}):  # only this makes Tabby's agent say "unauthorized"
            assert_error(client.get("/v1/health", headers=headers), 401)


def test_an_editors_own_origin_can_be_allowed_with_its_preflight(server):
    preflight = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,x-client-id"}
    assert "--allow-origin" in server.post("/infill", json=BODY, headers={"Origin": "vscode-webview://abc123"}).text
    origins = ["vscode-webview://*", "vscode-file://vscode-app"]
    with running(service_for(believing("x = 1")), api_key="sesame", allow_origins=origins) as client:
        for origin in ("vscode-webview://abc123", "vscode-file://vscode-app"):
            asked = client.options("/infill", headers={"Origin": origin, **preflight})
            assert asked.headers["access-control-allow-headers"] == "authorization,x-client-id"
            refused = client.post("/infill", json=BODY, headers={"Origin": origin})
            answered = client.post("/infill", json=BODY, headers={"Origin": origin, "X-Api-Key": "sesame"})
            assert [reply.status_code for reply in (asked, refused, answered)] == [200, 401, 200]
            assert {reply.headers["access-control-allow-origin"] for reply in (asked, refused, answered)} == {origin}
        for origin in ("https://site.example", "null", "vscode-file://other", "https://vscode-webview://a"):
            refused = client.options("/infill", headers={"Origin": origin, **preflight})
            assert (refused.status_code, refused.headers.get("access-control-allow-origin")) == (403, None)


@pytest.mark.parametrize("origin", ["*", "null", "*://*", "HTTPS://*", "http://localhost:3000", "file://*", "h*://a"])
def test_no_web_pages_origin_can_be_allowed(cli, base, origin):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, err = cli("serve", base, "--allow-origin", origin, "--port", taken.getsockname()[1])
    assert (code, "no editor's own origin" in err) == (2, True)


def test_headers_and_nesting_have_limits(server):
    assert server.post("/infill", json=BODY, headers={"Cookie": "x" * 30_000}).status_code == 200
    assert_error(server.post("/infill", json=BODY, headers={"Cookie": "x" * 33_000}), 431)
    for depth, status in ((63, 200), (64, 400), (500_000, 400)):
        body = json.dumps(BODY)[:-1] + ', "more": ' + "[" * depth + "]" * depth + "}"
        response = server.post("/infill", content=body)
        assert (response.status_code, "nests more than 64" in response.text) == (status, status == 400)


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        (b"", b""),
        (b"GET /health HTTP/1.1\r\nHo", b""),
        (b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\nGET /hea", b"HTTP/1.1 200"),
        (b"POST /infill HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{", b"HTTP/1.1 408"),
    ],
    ids=["nothing", "half a head", "half a second request", "half a body"],
)
def test_a_connection_that_falls_silent_is_closed(server, monkeypatch, sent, reply):
    monkeypatch.setattr("repotune.serve.connections._SILENT_SECONDS", 0.1)
    monkeypatch.setattr("repotune.serve.exchange._BODY_SECONDS", 0.1)
    monkeypatch.setattr(server.server.config, "timeout_keep_alive", 600)
    with socket.create_connection(("127.0.0.1", server.base_url.port), timeout=20) as connection:
        connection.sendall(sent)
        with connection.makefile("rb") as received:
            assert received.read()[:12] == reply


def test_connections_past_the_limit_get_503(monkeypatch):
    monkeypatch.setattr("repotune.serve.web._MAX_CONNECTIONS", 2)
    with running(service_for(believing("x = 1"))) as client:
        connections = client.server.server_state.connections
        with socket.create_connection(("127.0.0.1", client.base_url.port)):
            wait_until(lambda: connections)
            assert client.get("/health").status_code == 503
        wait_until(lambda: not connections)
        assert client.get("/health").status_code == 200


def test_a_default_base_that_cannot_be_downloaded_names_the_flag_and_a_small_model(cli, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("offline")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    code, _, err = cli("serve", "--repo", tiny.write_files(tmp_path, {"a.py": "x = 1\n"}), "--port", 0)
    assert code == 2 and "--base" in err and "SmolLM2-135M" in err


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
        decoder = completer.engine.model.decoder
        working = decoder.next_token
        decoder.next_token = crash
        response = client.post("/infill", json=BODY | {"input_prefix": "private = "})
        assert_error(response, 500)
        decoder.next_token = working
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
            announcement = next(line for line in process.stderr if not line.startswith("Packing"))
            address = next(word for word in announcement.split() if word.startswith("http")).rstrip(".")
            assert address.startswith("http://127.0.0.1:")
            assert httpx.post(f"{address}/infill", json=BODY, trust_env=False, timeout=60).status_code == 200
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
