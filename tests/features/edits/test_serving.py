"""The prompts are laid out as Zed's `zeta_prompt` crate and Continue's `InstinctProvider` lay them out."""

import asyncio
import socket
import threading

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from scripted import believing, rewriting
from serving import editor_server, running, service_for

from repotune.features.edits.actions import add_edit_actions
from repotune.features.edits.changes import Change
from repotune.features.edits.zeta import take_apart_edit

START, END = "<|editable_region_start|>", "<|editable_region_end|>"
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
    """It finishes the rename only if the history shows it."""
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


def test_a_model_without_edits_says_so():
    with running(service_for(believing("x"))) as client:
        refused = client.post("/v1/completions", json={"prompt": ZETA})
        assert refused.status_code == 400 and "fit --edits" in refused.text


def test_the_playground_shows_the_edit_as_a_diff_and_tab_accepts_it(page):
    with running(renaming()) as client:
        page.goto(str(client.base_url))
        page.wait_for_selector("#model:text-is('scripted')")
        page.fill("#editor", "n = 1\nprint(n)  # <b>\nstop()\n")
        page.locator("#editor").evaluate("editor => editor.setSelectionRange(0, 1)")
        page.keyboard.type("count")
        page.wait_for_selector("#diff:visible")
        assert (page.inner_text("#removed"), page.inner_text("#added")) == (
            "print(n)  # <b>\n",
            "print(count)  # <b>\n",
        )
        page.keyboard.press("Tab")
        assert page.input_value("#editor") == "count = 1\nprint(count)  # <b>\nstop()\n"
        assert page.locator("#diff").is_hidden()


def test_the_language_server_tracks_edits_and_offers_the_rewrite():
    service, uri = renaming(), "file:///my%20project/a.py"
    server = editor_server(service)
    add_edit_actions(server)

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

    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with listener.accept()[0] as connection:
                server.start_io(connection.makefile("rb"), connection.makefile("wb"))
                connection.shutdown(socket.SHUT_RDWR)

        threading.Thread(target=serve, daemon=True).start()
        before, actions = asyncio.run(asyncio.wait_for(talk(listener.getsockname()[1]), 60))
    service.close()
    [action] = (action for action in actions if action.title.startswith("Next edit"))
    [edit] = action.edit.changes[uri]
    assert not before and action.title == "Next edit, line 2: print(count)"
    assert (edit.range.start.line, edit.range.end.line, edit.new_text) == (1, 2, "print(count)\r\n")
