import asyncio
from concurrent.futures import Future

import pytest
import tiny
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from scripted import believing
from serving import running, service_for

from repotune.serve.protocols.lsp_positions import offset_of

URI = "file:///my%20project/a.py"


@pytest.mark.parametrize(
    ("text", "line", "column", "encoding"),
    [
        ('t = "🙂"; u▮ser', 0, 11, "utf-16"),
        ('t = "🙂"; u▮ser', 0, 13, "utf-8"),
        ('t = "🙂"; u▮ser', 0, 10, "utf-32"),
        ("a\fb\u2028c\x85d\ne▮f", 1, 1, "utf-16"),
        ("a\r\nb\rc▮\r\nd", 2, 99, "utf-16"),
        ("a\nb▮", 7, 0, "utf-16"),
    ],
)
def test_positions_are_read_as_lsp_defines_them(text, line, column, encoding):
    assert offset_of(text.replace("▮", ""), types.Position(line, column), encoding) == text.index("▮")


@pytest.mark.parametrize("inline", [True, False])
def test_a_real_client_gets_suggestions_for_what_it_has_typed(fitted, inline):
    text = "# 🙂\f\r\ndef load_user(order, limit=3):\r\n"
    text += "    total = database.fetch(order, user_1)\r\n    if total is No\r\n"
    text += '        raise ValueError("missing user order")\r\n'
    document = types.TextDocumentIdentifier(URI)
    position = types.Position(3, 18)

    async def talk():
        client = LanguageClient("test", "1")
        await client.start_io(*tiny.command("lsp", fitted.folder, "--threshold", "0"))
        own = types.InlineCompletionClientCapabilities() if inline else None
        abilities = types.ClientCapabilities(text_document=types.TextDocumentClientCapabilities(inline_completion=own))
        offered = (await client.initialize_async(types.InitializeParams(abilities))).capabilities
        assert offered.inline_completion_provider is not None
        client.initialized(types.InitializedParams())
        client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "python", 1, "")))
        change = types.TextDocumentContentChangeWholeDocument(text)
        versioned = types.VersionedTextDocumentIdentifier(version=2, uri=URI)
        client.text_document_did_change(types.DidChangeTextDocumentParams(versioned, [change]))
        client.protocol.notify(
            "repotune/cursorMoved", {"textDocument": {"uri": URI}, "position": {"line": 3, "character": 18}}
        )
        context = types.InlineCompletionContext(types.InlineCompletionTriggerKind.Automatic)
        ghost = await client.text_document_inline_completion_async(
            types.InlineCompletionParams(context, document, position)
        )
        menu = await client.text_document_completion_async(types.CompletionParams(document, position))
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
        return ghost.items, menu.items

    ghost, menu = asyncio.run(asyncio.wait_for(talk(), 120))
    assert [item.insert_text for item in ghost] == ["ne:"]
    edits = [(item.text_edit.new_text, item.text_edit.range.start.character) for item in menu]
    assert edits == ([] if inline else [("None:", 16)])


def test_the_end_of_loading_does_not_hide_why_a_request_got_nothing():
    service = service_for(believing("x"))
    loading = Future()
    secrets = types.TextDocumentItem("file:///project/.env", "sh", 1, "A=1")
    asked = types.CompletionParams(types.TextDocumentIdentifier(secrets.uri), types.Position(0, 3))

    async def talk(address):
        client = LanguageClient("test", "1")
        progress = asyncio.Queue()
        client.feature(types.WINDOW_WORK_DONE_PROGRESS_CREATE)(lambda params: None)
        client.feature(types.PROGRESS)(lambda params: progress.put_nowait(params.value))
        await client.start_io(*tiny.command("lsp", "--server", address))
        window = types.WindowClientCapabilities(work_done_progress=True)
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities(window=window)))
        client.initialized(types.InitializedParams())
        client.text_document_did_open(types.DidOpenTextDocumentParams(secrets))
        await client.text_document_completion_async(asked)
        await progress.get()
        assert progress.empty()
        loading.set_result(service)
        ended = await progress.get()
        why = await client.workspace_execute_command_async(types.ExecuteCommandParams("repotune.why"))
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
        return ended["message"], why

    with running(service, loading=loading) as server:
        ended, why = asyncio.run(asyncio.wait_for(talk(server.base_url), 60))
    assert ended.startswith("Ready") and "holds credentials" in why
