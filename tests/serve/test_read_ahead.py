"""Between keys, the server reads the prompt that the next line will have."""

import asyncio
from concurrent.futures import Future

import pytest
import tiny
from lsprotocol import types
from pygls.workspace import Workspace
from serving import editor_server, running, wait_until

import repotune
from repotune.app.serving.front_ends import open_service
from repotune.core.corpus.document import Hole
from repotune.serve.formatted import Cursor
from repotune.serve.local_suggester import LocalSuggester

ABOVE = tiny.source(50, 2) + "\n\ndef load_user(order, limit=3):\n    total = database.fetch(order, user_1)\n"
BELOW = "\n\n\n" + tiny.source(51, 1)


def finish_spare_work(service):
    wait_until(lambda: service.worker.scheduler.is_idle)


def ask(client, service, typed, above=ABOVE):
    asked = {"input_prefix": above + typed, "input_suffix": BELOW, "n_predict": 4}  # so that none is typed through
    reply = client.post("/infill", json=asked).json()
    finish_spare_work(service)
    return reply["content"], reply["timings"]["prompt_n"]


@pytest.mark.parametrize("attention", ["blocks", "full"])
def test_a_new_line_finds_its_prompt_read_and_gets_the_same_answer(fitted, attention):
    """Behind one of these numbers of lines, the new line has a search of its own."""
    texts = {True: [], False: []}
    num_read = {True: [], False: []}
    for reads_ahead in (True, False):
        settings = repotune.Settings(attention=attention, serve={"read_ahead": reads_ahead, "threshold": 0})
        service = open_service(str(fitted.folder), [], settings)
        with running(service) as client:
            for count in range(6):
                above = "import os\n" * count + ABOVE[ABOVE.rindex("def ") :]
                assert ask(client, service, "    if total is No", above)[0].startswith("ne:")
                text, num_tokens = ask(client, service, "    if total is None:\n        rai", above)
                texts[reads_ahead].append(text)
                num_read[reads_ahead].append(num_tokens)
    assert texts[True] == texts[False] and all(texts[True])
    assert max(num_read[True]) < 10 and max(num_read[False]) > 50


def test_a_file_that_an_editor_opens_is_read_before_its_cursor_is_known(fitted):
    service = open_service(str(fitted.folder), [], repotune.Settings(attention="blocks"))
    server = editor_server(service)
    server.protocol._workspace = Workspace(None)
    document = types.TextDocumentItem("file:///app/new.py", "python", 1, ABOVE + BELOW)
    with running(service):
        server.protocol.fm.features[types.TEXT_DOCUMENT_DID_OPEN](types.DidOpenTextDocumentParams(document))
        finish_spare_work(service)
        prompt = service.model.completer.prompt(Hole.at_cursor(ABOVE + BELOW, "", "new.py"))
        [above] = [block.as_read for block in prompt.blocks if block.is_prefix]
        assert service.engine.caches.longest_shared(above) == len(above) > 30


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
