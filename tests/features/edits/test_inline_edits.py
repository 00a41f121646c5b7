"""Copilot's method for the next edit, as a plain client calls it."""

import asyncio
from concurrent.futures import Future

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from scripted import copying
from serving import editor_server, listening, service_for

from repotune.core.corpus.diffs import lines_of, outer_hunk
from repotune.errors import ModelError
from repotune.features.edits.inline_edits import INLINE_EDIT, within_lines
from repotune.serve.local_suggester import LocalSuggester
from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.protocols.lsp_positions import offset_of

URI = "file:///my%20project/a.py"
BEFORE = "def ship(crate):\r\n    pass\r\n" + "\r\n" * 30 + "ship('😀')"
NOW = BEFORE.replace("crate", "crate, dock")
ASKED = {"textDocument": {"uri": URI, "version": 2}, "position": {"line": 0, "character": 0}}


def answers(server, *requests):
    """Return the edits that each request gets, after a parameter has been added."""

    async def talk(port):
        client = LanguageClient("test", "1")
        await client.start_tcp("127.0.0.1", port)
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "python", 1, BEFORE)))
        client.protocol.notify("textDocument/didFocus", {"textDocument": {"uri": URI}})
        change = types.TextDocumentContentChangeWholeDocument(NOW)
        versioned = types.VersionedTextDocumentIdentifier(version=2, uri=URI)
        client.text_document_did_change(types.DidChangeTextDocumentParams(versioned, [change]))
        replies = [await client.protocol.send_request_async(INLINE_EDIT, request) for request in requests]
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
        return [reply.edits for reply in replies]

    with listening(server) as port:
        return asyncio.run(asyncio.wait_for(talk(port), 60))


def applied(source, span, text):
    return source[: offset_of(source, span.start, "utf-16")] + text + source[offset_of(source, span.end, "utf-16") :]


@pytest.fixture
def server():
    service = service_for(copying())
    yield editor_server(service)
    service.close()


def test_a_new_parameter_leads_to_a_call_far_below(server):
    [[edit]] = answers(server, ASKED)
    assert (edit.textDocument.uri, edit.textDocument.version) == (URI, 2)
    assert (edit.range.start.line, edit.range.end.line, edit.range.end.character) == (32, 32, 10)
    assert applied(NOW, edit.range, edit.text) == NOW.replace("'😀'", "'😀', dock")


def test_a_request_that_cannot_be_answered_gets_an_empty_list(server):
    unopened = ASKED | {"textDocument": {"uri": "file:///b.py", "version": 1}}
    negative = ASKED | {"position": {"line": -1, "character": 0}}
    assert answers(server, unopened, negative, {"position": 1}) == [[], [], []]


def test_a_model_that_did_not_load_gives_an_empty_list():
    loading = Future()
    loading.set_exception(ModelError("There is no such model."))
    assert answers(EditorServer(lambda folders: LocalSuggester(loading)), ASKED) == [[]]


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
@pytest.mark.parametrize("is_closed", [True, False])
@pytest.mark.parametrize("new", ["xaéc", "axyéc", "aécx", "éc", "ac", "aé", "xéc", "axyc", "aéx", "x"])
def test_the_range_and_text_make_the_edit_and_keep_the_files_form(new, is_closed, line_break):
    def as_file(letters):
        return line_break.join(letters) + line_break * is_closed

    hunk = outer_hunk(lines_of("a\né\nc\n"), [f"{letter}\n" for letter in new])
    assert applied(as_file("aéc"), *within_lines(as_file("aéc"), hunk, "utf-16")) == as_file(new)
