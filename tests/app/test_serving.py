import signal
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import httpx
import pytest
import tiny
from scripted import believing
from serving import running, service_for, wait_until

from repotune import Settings
from repotune.app.serving.loading import open_model


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_repository_is_served_with_no_run_until_it_is_stopped(undecided, tmp_path, stop):
    root = tiny.write_files(tmp_path, {"ship.py": "def zq_ship_crates(count):\n    return count\n"})
    port = tiny.free_port()
    command = tiny.command("serve", "--repo", root, "--base", undecided, "--port", port, "--threshold", "0")
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # background jobs inherit it ignored

    def knows_the_name():
        with suppress(httpx.TransportError):
            asked = {"input_prefix": "total = zq_ship", "input_suffix": "\n"}
            reply = httpx.post(f"http://127.0.0.1:{port}/infill", json=asked, trust_env=False, timeout=60)
            return reply.json()["content"].startswith("_crates(")

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **restore) as process:
        try:
            wait_until(knows_the_name)
        finally:
            process.send_signal(stop)
        assert process.wait(60) == 0
        assert "Watching 1 file" in process.stderr.read()


def test_a_base_heeds_the_prompt_settings_and_a_run_keeps_its_lengths(undecided, fitted):
    def layout_of(model, settings):
        return open_model(model, settings).completer.builder.layout

    asked = Settings(prompt={"prefix_tokens": 24, "suffix_tokens": 0, "blend": False})
    plain = layout_of(undecided, Settings())
    bare = layout_of(undecided, asked)
    assert (bare.prefix_tokens, bare.blend) == (24, False) and plain.prefix_tokens > 24 and plain.blend
    own = layout_of(fitted.folder, Settings())
    tuned = layout_of(fitted.folder, asked)
    assert tuned == replace(own, blend=False) and own.prefix_tokens != 24


def test_while_the_model_loads_health_says_so_and_other_requests_wait():
    service = service_for(believing("total = 10"))
    loading = Future()
    with running(service, loading=loading) as client, ThreadPoolExecutor(1) as pool:
        reply = pool.submit(client.post, "/infill", json={"input_prefix": "total", "input_suffix": ""})
        health = client.get("/health")
        assert (health.status_code, health.json()["error"]["message"]) == (503, "Loading the model.")
        loading.set_result(service)
        assert (reply.result().json()["content"], client.get("/health").status_code) == (" = 10", 200)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("serve --port 0", "--repo PATH"),
        ("lsp ./nothing", "neither a folder nor a hub name"),
        ("lsp a --server localhost:1", "own model"),
        ("lsp --server ftp://a", "no address"),
        ("serve --repo nowhere --port 0", "does not exist"),
        ("serve a --base b", "one or the other"),
        ("serve --repo . --base ./nothing --port 0", "neither a folder nor a hub name"),
    ],
)
def test_a_mistake_ends_the_server_with_one_message(cli, arguments, message):
    code, _, error = cli(*arguments.split())
    assert code == 2 and message in error
