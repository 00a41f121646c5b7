"""Cancelling and queueing, with a model that takes a step only when the test lets it."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from scripted import believing
from serving import running, service_for, wait_until

LINE = "total = database.fetch(user, 1234567890)"


class Gate:
    def __init__(self, decoder):
        self.steps, self.opened, self._forward = 0, threading.Event(), decoder.forward
        decoder.forward = self.forward

    def forward(self, feeds):
        self.steps += 1
        assert self.opened.wait(60)
        return self._forward(feeds)


@contextmanager
def gated(queue=16):
    completer = believing(LINE)
    gate, service = Gate(completer.engine.model.decoder), service_for(completer, queue)
    with running(service) as client, ThreadPoolExecutor(8) as pool:
        try:
            yield client, pool, gate, service.worker
        finally:
            gate.opened.set()


def body(typed, suffix="\n", **more):
    return {"input_prefix": LINE[:typed], "input_suffix": suffix, **more}


@pytest.mark.parametrize("stream", [False, True])
def test_ten_requests_with_the_first_nine_dropped(stream):
    with gated() as (client, _, gate, worker):
        for number in range(9):
            data = json.dumps(body(1, f"\n# {number}", stream=stream)).encode()
            with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
                connection.sendall(
                    b"POST /infill HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(data) + data
                )
                wait_until(lambda: gate.steps)
                time.sleep(0.03)
        wait_until(lambda: worker._running[0].cancelled and not worker._waiting)
        gate.opened.set()
        wait_until(lambda: worker.is_idle)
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
    with gated() as (client, pool, gate, worker):
        first = pool.submit(client.post, "/infill", json=body(2), headers=headers)
        wait_until(lambda: gate.steps)
        second = pool.submit(client.post, "/infill", json=newer, headers=headers)
        wait_until(lambda: worker._waiting)
        gate.opened.set()
        assert first.result().json()["content"] == ("" if cancels else LINE[2:])
        assert newer["input_prefix"] + second.result().json()["content"] + newer["input_suffix"].split("\n")[0] == LINE


@pytest.mark.parametrize("typed", [0, 2])
def test_a_warm_up_that_arrives_late_does_not_cancel_the_request(typed):
    with gated() as (client, pool, gate, worker):
        asked = pool.submit(client.post, "/infill", json=body(2), headers={"X-Client-Id": "a"})
        wait_until(lambda: gate.steps)
        pool.submit(client.post, "/infill", json=body(typed, n_predict=0), headers={"X-Client-Id": "a"})
        wait_until(lambda: worker._waiting)
        gate.opened.set()
        assert asked.result().json()["content"] == LINE[2:]


def test_a_full_queue_answers_503_at_once_and_the_rest_get_their_own_answers():
    with gated(queue=2) as (client, pool, gate, worker):
        replies = {}
        for typed in (1, 2, 3):
            replies[typed] = pool.submit(client.post, "/infill", json=body(typed, f"\n# {typed}"))
            wait_until(lambda: gate.steps and len(worker._waiting) == len(replies) - 1)
        refused = client.post("/infill", json=body(4))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        gate.opened.set()
        assert all(reply.result().json()["content"] == LINE[typed:] for typed, reply in replies.items())
