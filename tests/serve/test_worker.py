"""Cancelling and queueing, with a model that takes a step only when the test lets it."""

import json
import socket
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import pytest
from scripted import believing, rewriting
from serving import logged, running, service_for, wait_until

import repotune
from repotune.app.serving import services
from repotune.core.runs.open_model import OpenModel

LINE = "total = database.fetch(user, 1234567890)"


class Gate:
    def __init__(self, decoder):
        self.decoder = decoder
        self.steps = 0
        self.opened = threading.Event()
        self.let_pass = decoder.forward
        decoder.forward = self.forward

    def forward(self, feeds):
        self.steps += 1
        assert self.opened.wait(60)
        return self.let_pass(feeds)


@contextmanager
def gated(queue=16):
    completer = believing(LINE)
    gate = Gate(completer.engine.model.decoder)
    service = service_for(completer, queue)
    with running(service) as client, ThreadPoolExecutor(8) as pool:
        try:
            yield client, pool, gate, service.worker.scheduler
        finally:
            gate.opened.set()


def body(typed, suffix="\n", **more):
    return {"input_prefix": LINE[:typed], "input_suffix": suffix, **more}


@pytest.mark.parametrize("stream", [False, True])
def test_ten_requests_with_the_first_nine_dropped(stream):
    with gated() as (client, _, gate, scheduler):
        for number in range(9):
            data = json.dumps(body(1, f"\n# {number}", stream=stream)).encode()
            with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
                connection.sendall(
                    b"POST /infill HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(data) + data
                )
                wait_until(lambda: gate.steps)
                time.sleep(0.03)
        wait_until(lambda: scheduler.running[0].is_cancelled and not scheduler.waiting)
        gate.opened.set()
        wait_until(lambda: scheduler.is_idle)
        assert gate.steps == 1  # the one that was under way
        reply = client.post("/infill", json=body(1, "\n# 0")).json()
        assert reply["content"] == LINE[1:]
        assert reply["timings"]["cache_n"] > 0


@pytest.mark.parametrize(
    ("newer", "headers", "cancels"),
    [
        (body(3), {}, True),
        (body(3, ")\n"), {}, True),
        (body(2), {}, False),  # minuet asks the same three times at once
        (body(3, "\n# another file"), {}, False),
        (body(3, "\n# another file"), {"X-Client-Id": "a"}, True),
    ],
)
def test_a_newer_request_cancels_only_its_own_clients_older_one(newer, headers, cancels):
    with gated() as (client, pool, gate, scheduler):
        first = pool.submit(client.post, "/infill", json=body(2), headers=headers)
        wait_until(lambda: gate.steps)
        second = pool.submit(client.post, "/infill", json=newer, headers=headers)
        wait_until(lambda: scheduler.waiting)
        gate.opened.set()
        assert first.result().json()["content"] == ("" if cancels else LINE[2:])
        assert newer["input_prefix"] + second.result().json()["content"] + newer["input_suffix"].split("\n")[0] == LINE


@pytest.mark.parametrize("typed", [0, 2])
def test_a_warm_up_that_arrives_late_does_not_cancel_the_request(typed):
    with gated() as (client, pool, gate, scheduler):
        asked = pool.submit(client.post, "/infill", json=body(2), headers={"X-Client-Id": "a"})
        wait_until(lambda: gate.steps)
        pool.submit(client.post, "/infill", json=body(typed, n_predict=0), headers={"X-Client-Id": "a"})
        wait_until(lambda: scheduler.waiting)
        gate.opened.set()
        assert asked.result().json()["content"] == LINE[2:]


def test_a_full_queue_answers_503_at_once_and_the_rest_get_their_own_answers():
    with gated(queue=2) as (client, pool, gate, scheduler):
        replies = {}
        for typed in (1, 2, 3):
            replies[typed] = pool.submit(client.post, "/infill", json=body(typed, f"\n# {typed}"))
            wait_until(lambda: gate.steps and len(scheduler.waiting) == len(replies) - 1)
        refused = client.post("/infill", json=body(4))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        gate.opened.set()
        assert all(reply.result().json()["content"] == LINE[typed:] for typed, reply in replies.items())


def test_requests_that_outlast_the_stop_get_a_503_or_an_error_event(monkeypatch):
    monkeypatch.setattr("repotune.serve.connections._GRACE_SECONDS", 0)
    with gated() as (client, pool, gate, scheduler), logged() as lines:
        decoder = gate.decoder
        decoder.forward = lambda feeds: (gate.forward if len(feeds[0].cache.ids) > 4 else gate.let_pass)(feeds)
        decoder.next_token = lambda ids: 70
        with client.stream("POST", "/completion", json={"prompt": [5], "temperature": 0, "stream": True}) as streamed:
            wait_until(lambda: gate.steps)
            waiting = pool.submit(client.post, "/api/generate", json={"prompt": "a"})
            wait_until(lambda: scheduler.waiting)
            client.server.should_exit = True
            first, *_, last = [json.loads(line.removeprefix("data: ")) for line in streamed.iter_lines() if line]
        assert first["content"] and last["error"]["code"] == waiting.result().status_code == 503
        assert "is stopping" in waiting.result().json()["error"]
    assert lines == []


def test_a_request_that_waits_for_the_model_gets_a_503_at_the_stop(monkeypatch):
    monkeypatch.setattr("repotune.serve.connections._GRACE_SECONDS", 0)
    loading = Future()
    loading.set_running_or_notify_cancel()
    with running(service_for(believing(LINE)), loading=loading) as client, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(client.post, "/infill", json=body(2))
        wait_until(lambda: client.server.server_state.tasks)
        client.server.should_exit = True
        assert waiting.result().json()["error"]["code"] == 503


def test_a_model_is_loaded_onto_a_gpu_between_steps_and_a_failed_load_does_not_end_the_following(monkeypatch):
    reason = SimpleNamespace(reason="")
    pointers = (SimpleNamespace(choice=reason, answers_like=lambda loaded: len(loads) == 2) for _ in count())
    new = OpenModel("tuned", believing(LINE))
    loads = []

    def load(*_):
        loads.append(threading.current_thread().name)
        if len(loads) == 1:
            raise RuntimeError("CUDA out of memory")
        return new

    monkeypatch.setattr(services, "_SECONDS_BETWEEN_LOOKS", 0.001)
    monkeypatch.setattr(services, "serving_of", lambda name: next(pointers))
    monkeypatch.setattr(services, "serving_device", lambda name: "cuda")
    monkeypatch.setattr(services, "_load", load)
    monkeypatch.setattr(services, "_corpus_rules", lambda serving, asked: asked)
    service = service_for(believing(LINE))
    settings = repotune.Settings()
    tree = services._WorkingTrees([], settings.corpus, starts_from_the_run=True)
    arguments = (services.Served("run"), settings, None, [(service, tree)], services.Host(service.worker))
    with running(service), logged() as lines:
        following = threading.Thread(target=services._follow_pointer, args=arguments)
        following.start()
        wait_until(lambda: len(lines) > 1 or service.model.name == new.name or not following.is_alive())
    following.join()
    assert loads == ["engine", "engine"] and "CUDA out of memory" in lines[0]
    assert service.model.name == new.name


def test_a_switch_takes_up_the_new_runs_rules(base, repo):
    service = services.load_service(services.Served(str(base), [repo]), repotune.Settings())
    wait_until(service.watcher.ready.is_set)
    assert "app/module_1.py" in service.model.index.paths
    stricter = repotune.Settings(corpus={"exclude": ["module_1.py"]}).corpus
    services._switch(service, services._WorkingTrees([repo], stricter, True), repotune.load(base))
    wait_until(service.watcher.ready.is_set)
    assert len(service.model.index.paths) == 23 and "app/module_1.py" not in service.model.index.paths
    service.close()


def test_a_request_ends_on_its_own_model_while_another_with_more_markers_answers_later_ones():
    old = believing(LINE)
    new = rewriting(lambda region, _: region.replace("1", "2"))
    gate = Gate(old.engine.model.decoder)
    service = service_for(old)
    with running(service) as client, ThreadPoolExecutor(2) as pool:
        under_way = pool.submit(client.post, "/infill", json=body(2))
        wait_until(lambda: gate.steps)
        service.switch_to(OpenModel("tuned", new))
        later = pool.submit(client.post, "/edit", json={"input_prefix": "a = 0\nb = ", "input_suffix": "1\n"})
        wait_until(lambda: service.worker.scheduler.waiting)
        gate.opened.set()
        assert under_way.result().json()["content"] == LINE[2:]
        assert later.result().json()["edit"]["new"] == "b = 2\n"
