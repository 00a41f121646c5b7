"""The prompts are laid out as Zed's `zeta_prompt` crate and Continue's `InstinctProvider` lay them out."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from scripted import copying, rewriting
from serving import editor_server, listening, running, service_for, wait_until

from repotune.features.edits.changes import Change
from repotune.features.edits.zeta import take_apart_edit

START = "<|editable_region_start|>"
END = "<|editable_region_end|>"
DIFF = "@@ -1,2 +1,2 @@\n-n = 1\n+count = 1\n print(n)\n"
EXCERPT = f"count = 1\n{START}\npr<|user_cursor_is_here|>int(n)\nstop()\n{END}\nlast()"
ZETA = (
    f"### Instruction:\nRewrite.\n\n### User Edits:\n\nUser edited a.py:\n```diff\n{DIFF}\n```\n\n"
    f"### User Excerpt:\n\n```a.py\n<|start_of_file|>\n{EXCERPT}\n```\n\n### Response:\n"
)
INSTINCT = (
    f'Update it.\n\n### Context:\n- no diff\n\n### User Edits:\n\nUser edited file "a.py"\n\n```diff\n{DIFF}```\n\n'
    f"### User Excerpt:\na.py\n\n{EXCERPT}\n```\n### Response:"
)
ZETA_2 = (
    f"<[fim-suffix]>\nlast()\n<[fim-prefix]><filename>b.py\n-1\n\n<filename>edit_history\n"
    f"--- a/a.py\n+++ b/a.py\n{DIFF}\n"
    "<filename>a.py\ncount = 1\n<<<<<<< CURRENT\npr<|user_cursor|>int(n)\nstop()\n=======\n<[fim-middle]>"
)
ZETA_2_1 = ZETA_2.partition("<<<<<<<")[0] + (
    "<|marker_1|>pr<|user_cursor|>int(n)\n<|marker_2|>stop()<|marker_3|>\n<[fim-middle]>"
)
WHOLE_LINES = ZETA_2_1.replace("stop()", "stop()\n").replace("\nlast()", "last()")


def renaming():
    """Return a service that finishes the rename only if the history shows it."""
    return service_for(rewriting(lambda text, past: text.replace("(n)", "(count)") if "count" in past else text))


@pytest.mark.parametrize("prompt", [ZETA, INSTINCT, ZETA_2, ZETA_2_1, WHOLE_LINES])
def test_each_editors_prompt_gives_the_same_scene(prompt):
    context = take_apart_edit(prompt).context
    assert (context.text, context.region) == ("count = 1\nprint(n)\nstop()\nlast()\n", "print(n)\nstop()\n")
    assert (context.cursor, context.path, context.history) == (12, "a.py", (Change("n = 1\n", "count = 1\n"),))
    assert take_apart_edit(f"source = {prompt!r}") is None


def test_each_editor_is_answered_in_its_own_form_and_never_cut_short():
    with running(renaming()) as client:

        def ask(prompt):
            return client.post("/v1/completions", json={"prompt": prompt, "max_tokens": 2, "stop": ["\n"]})

        assert ask(ZETA).json()["choices"][0]["text"] == f"{START}\nprint(count)\nstop()\n{END}"
        assert ask(ZETA_2).json()["choices"][0]["text"] == "print(count)\nstop()\n>>>>>>> UPDATED\n"
        assert ask(ZETA_2_1).json()["choices"][0]["text"] == "<|marker_1|>print(count)\nstop()<|marker_3|>"
        assert "count)\r\nstop()<|" in ask(ZETA_2_1.replace("\n", "\r\n")).json()["choices"][0]["text"]
        assert ask(WHOLE_LINES).json()["choices"][0]["text"] == "<|marker_1|>print(count)\nstop()\n<|marker_3|>"
        assert ask(ZETA.replace(DIFF, "")).json()["choices"][0]["text"] == f"{START}\nprint(n)\nstop()\n{END}"
        assert "zeta2 or zeta2_1" in ask(ZETA_2.replace("<<<<<<< CURRENT", "<|marker_1|>")).json()["error"]["message"]
        chat = client.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": INSTINCT}]})
        assert chat.json()["choices"][0]["message"]["content"] == "print(count)\nstop()"


class Turnstile:
    """A decoder's steps each wait for a permit, until the turnstile is opened."""

    def __init__(self, decoder):
        self.num_arrived = 0
        self._permits = threading.Semaphore(0)
        self._forward = decoder.forward
        decoder.forward = self.forward

    def forward(self, feeds):
        self.num_arrived += 1
        assert self._permits.acquire(timeout=60)
        return self._forward(feeds)

    def let_one_through(self):
        """Return when the next step is waiting."""
        num_arrived = self.num_arrived
        self._permits.release()
        wait_until(lambda: self.num_arrived > num_arrived)

    def open(self):
        self._permits.release(10_000)


@contextmanager
def rewrite_under_way(num_steps):
    """Start a rewrite that changes every line, and hold it after some steps."""
    completer = rewriting(lambda region, _: region.replace("print", "log_it").replace("stop", "halt_all"))
    turnstile = Turnstile(completer.engine.model.decoder)
    service = service_for(completer)
    with running(service) as client, ThreadPoolExecutor(2) as pool:

        def post(route, body, client_id):
            return pool.submit(client.post, route, json=body, headers={"X-Client-Id": client_id})

        try:
            prompt = ZETA.replace("stop()\n", "stop()\n" * 12)
            rewrite = post("/v1/completions", {"prompt": prompt}, "rewriter")
            wait_until(lambda: turnstile.num_arrived)
            for _ in range(num_steps):
                turnstile.let_one_through()
            yield post, rewrite, turnstile, service.worker.scheduler
        finally:
            turnstile.open()


INFILL = {"input_prefix": "x = ", "input_suffix": "\n"}


@pytest.mark.parametrize("num_steps", [0, 1, 6], ids=["reading", "scoring", "writing"])
def test_a_completion_is_answered_while_a_rewrite_is_under_way(num_steps):
    with rewrite_under_way(num_steps) as (post, rewrite, turnstile, scheduler):
        completion = post("/infill", INFILL, "typist")
        wait_until(lambda: scheduler.waiting)
        while scheduler.num_jobs == 2:
            turnstile.let_one_through()
        assert completion.result(60).status_code == 200
        assert not rewrite.done()
        turnstile.open()
        assert rewrite.result().json()["choices"][0]["text"].count("halt_all()") == 12


@pytest.mark.parametrize("num_steps", [0, 1, 6], ids=["reading", "scoring", "writing"])
def test_a_rewrite_that_is_replaced_stops_within_a_step_and_leaves_its_region_as_it_is(num_steps):
    with rewrite_under_way(num_steps) as (post, rewrite, turnstile, scheduler):
        post("/infill", INFILL, "rewriter")
        wait_until(lambda: scheduler.waiting)
        turnstile.let_one_through()
        assert rewrite.result(60).json()["choices"][0]["text"] == f"{START}\nprint(n)\n" + "stop()\n" * 12 + END


def test_a_model_that_has_not_learned_edits_answers_on_every_route():
    with running(service_for(copying())) as client:
        assert client.get("/v1/models").json()["data"][0]["edits"]
        zed = client.post("/v1/completions", json={"prompt": ZETA}).json()
        assert zed["choices"][0]["text"] == f"{START}\nprint(count)\nstop()\n{END}"
        body = {"input_prefix": "count", "input_suffix": " = 1\nprint(n)\n", "earlier": ["n = 1\nprint(n)\n"]}
        edit = client.post("/edit", json=body).json()["edit"]
        assert (edit["line"], edit["old"], edit["new"]) == (1, "print(n)\n", "print(count)\n")


def test_the_playground_shows_the_edit_as_a_diff_and_tab_accepts_it(page):
    with running(renaming()) as client:
        page.goto(str(client.base_url))
        page.wait_for_selector("#model:text-is('scripted')")
        page.keyboard.insert_text("n = 1\nprint(n)  # <b>\nstop()\n")
        page.keyboard.press("Control+Home")
        page.keyboard.press("Delete")
        page.keyboard.type("count")
        page.wait_for_selector(".added:text-is('print(count) # <b>')")
        assert page.inner_text(".removed") == "print(n)  # <b>"
        page.keyboard.press("Tab")
        assert page.locator(".cm-line").all_text_contents() == ["count = 1", "print(count)  # <b>", "stop()", ""]
        assert page.locator(".added").count() == 0
        page.keyboard.press("Control+z")
        assert page.locator(".cm-line").all_text_contents() == ["count = 1", "print(n)  # <b>", "stop()", ""]


def test_the_language_server_tracks_edits_and_offers_the_rewrite():
    service = renaming()
    uri = "file:///my%20project/a.py"
    server = editor_server(service)

    async def talk(port):
        client = LanguageClient("test", "1")
        await client.start_tcp("127.0.0.1", port)
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        opened = types.TextDocumentItem(uri, "python", 1, "n = 1\r\nprint(n)\r\nstop()")
        client.text_document_did_open(types.DidOpenTextDocumentParams(opened))
        cursor = types.Range(types.Position(0, 1), types.Position(0, 1))
        asked = types.CodeActionParams(types.TextDocumentIdentifier(uri), cursor, types.CodeActionContext([]))
        before = await client.text_document_code_action_async(asked)
        change = types.TextDocumentContentChangeWholeDocument("count" + opened.text[1:])
        versioned = types.VersionedTextDocumentIdentifier(version=2, uri=uri)
        client.text_document_did_change(types.DidChangeTextDocumentParams(versioned, [change]))
        after = await client.text_document_code_action_async(asked)
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
        return before, after

    with listening(server) as port:
        before, actions = asyncio.run(asyncio.wait_for(talk(port), 60))
    service.close()
    [action] = [action for action in actions if action.title.startswith("Next edit")]
    [edit] = action.edit.changes[uri]
    assert not before and action.title == "Next edit, line 2: print(count)"
    assert (edit.range.start.line, edit.range.end.line, edit.new_text) == (1, 2, "print(count)\r\n")
