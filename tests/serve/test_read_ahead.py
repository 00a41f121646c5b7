"""Between keys, the server reads the prompt that the next line will have."""

import asyncio
from concurrent.futures import Future

import pytest
import tiny
from serving import running, wait_until

import repotune
from repotune.app.serving.front_ends import open_service
from repotune.serve.formatted import Cursor
from repotune.serve.local_suggester import LocalSuggester

ABOVE = tiny.source(50, 2) + "\n\ndef load_user(order, limit=3):\n    total = database.fetch(order, user_1)\n"
BELOW = "\n\n\n" + tiny.source(51, 1)


def finish_spare_work(service):
    wait_until(lambda: service.worker.scheduler.is_idle)


def ask(client, service, typed):
    asked = {"input_prefix": ABOVE + typed, "input_suffix": BELOW, "n_predict": 4}  # so that none is typed through
    reply = client.post("/infill", json=asked).json()
    finish_spare_work(service)
    return reply["content"], reply["timings"]["prompt_n"]


def test_a_new_line_finds_its_prompt_read_and_gets_the_same_answer(fitted):
    replies = {}
    for reads_ahead in (True, False):
        settings = repotune.Settings(serve={"read_ahead": reads_ahead, "threshold": 0})
        service = open_service(str(fitted.folder), [], settings)
        with running(service) as client:
            assert ask(client, service, "    if total is No")[0].startswith("ne:")
            replies[reads_ahead] = ask(client, service, "    if total is None:\n        rai")
    assert replies[True][0] == replies[False][0] != ""
    assert replies[True][1] < 10 and replies[False][1] > 50


@pytest.mark.parametrize("warmed", [True, False])
def test_a_cursor_that_has_moved_is_read_before_the_first_key(fitted, warmed):
    service = open_service(str(fitted.folder), [], repotune.Settings())
    with running(service) as client:
        if warmed:
            service.warm(Cursor(ABOVE + "    ", BELOW))
            finish_spare_work(service)
        assert (ask(client, service, "    i")[1] < 10) == warmed


def test_a_file_that_opens_while_the_model_loads_is_read_once_it_has(fitted):
    service = open_service(str(fitted.folder), [], repotune.Settings())
    loading = Future()

    async def open_file():
        asyncio.get_running_loop().call_soon(loading.set_result, service)
        await LocalSuggester(loading).warm(Cursor(ABOVE + "    ", BELOW))

    with running(service) as client:
        asyncio.run(open_file())
        finish_spare_work(service)
        assert ask(client, service, "    i")[1] < 10
