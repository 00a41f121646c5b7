"""This test drives the real tabby-agent, which each of Tabby's plugins runs."""

import asyncio

import tiny
from lsprotocol import types
from pygls.lsp.client import LanguageClient


def test_the_buffer_after_accepting(configure, program, home, project):
    tiny.write_files(home, {".tabby-client/agent/config.toml": configure("jetbrains", "print(len(x))")})
    file = project / "a.py"
    position = types.Position(1, 6)

    async def talk():
        client = LanguageClient("test", "1")
        await client.start_io(program("tabby-agent"), "--lsp", "--stdio")
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        client.initialized(types.InitializedParams())
        opened = types.TextDocumentItem(file.as_uri(), "python", 1, file.read_text())
        client.text_document_did_open(types.DidOpenTextDocumentParams(opened))
        asked = types.CompletionParams(types.TextDocumentIdentifier(opened.uri), position)
        reply = await client.text_document_completion_async(asked)
        while not reply.items:  # the agent answers nothing until it has checked the server's health
            await asyncio.sleep(0.2)
            reply = await client.text_document_completion_async(asked)
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
        return reply.items

    [item] = asyncio.run(asyncio.wait_for(talk(), 60))
    line = "print()"
    edit = item.text_edit
    assert line[: edit.range.start.character] + edit.new_text + line[edit.range.end.character :] == "print(len(x))"
