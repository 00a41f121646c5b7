"""Imports reach the editor: over HTTP, with a menu's item, and by the command of an inline item."""

import asyncio

import pytest
import tiny
from importing import service_over
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from serving import running, wait_until

from repotune.serve.daemon import client as daemon

FILES = {
    ".gitignore": "local.py\n",
    "shop/cart.py": "import json\n\n\nclass Cart: ...\n",
    "shop/pay.py": "from .cart import Cart\n",
}
LINE = "x = json.dumps(Cart())"
WHOLE_TEXT = types.TextDocumentContentChangeWholeDocument


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("imports")
    tiny.commit(root, FILES)
    return root


def imported(client, path, content="Cart()", **more):
    body = {"input_prefix": "x = ", "input_suffix": "\n", "content": content, "path": str(path), **more}
    return [insertion["text"].strip() for insertion in client.post("/imports", json=body).json()["insertions"]]


def test_the_route_gives_places_in_the_prefix(root):
    body = {"input_prefix": "import abc\n\nx = ", "input_suffix": "", "content": "json.loads(y)", "path": "shop/a.py"}
    with running(service_over(root, LINE)) as client:
        insertion = {"line": 0, "column": 10, "text": "\nimport json"}
        assert client.post("/imports", json=body).json() == {"insertions": [insertion]}
        assert client.post("/imports", json=body | {"content": None}).status_code == 400


def test_a_new_file_in_a_checkout_elsewhere_is_placed_by_its_folder(root):
    with running(service_over(root, LINE)) as client:
        assert imported(client, root / "shop/deep/new.py") == ["from ..cart import Cart"]
        assert imported(client, "/elsewhere/shop/new.py") == ["from .cart import Cart"]
        assert imported(client, r"C:\elsewhere\shop\new.py") == ["from .cart import Cart"]
        assert imported(client, "/elsewhere/shop/deep/new.py") == []


@pytest.mark.parametrize(("name", "expected"), [("shop/open.py", ["import numpy as np"]), ("shop/local.py", [])])
def test_an_open_buffer_counts_unless_it_is_ignored(root, name, expected):
    buffer = {"filename": str(root / name), "text": "import numpy as np\n", "whole": True}
    with running(service_over(root, LINE)) as client:
        assert imported(client, root / "shop/new.py", "np.ones(1)", input_extra=[buffer]) == expected


def converse(root, arguments, talk):
    """Run `talk` with a client that has a file open, and return its result and the edits that the server has sent."""
    document = types.TextDocumentItem((root / "shop/new.py").as_uri(), "python", 1, "import abc  # 🙂\r\n\r\nx = \r\n")
    applied = []

    async def session():
        client = LanguageClient("test", "1")

        @client.feature(types.WORKSPACE_APPLY_EDIT)
        def apply(params):
            applied.append(described(params.edit.changes[document.uri]))
            return types.ApplyWorkspaceEditResult(True)

        await client.start_io(*tiny.command("lsp", *arguments))
        abilities = types.ClientCapabilities(workspace=types.WorkspaceClientCapabilities(apply_edit=True))
        await client.initialize_async(types.InitializeParams(abilities, root_uri=root.as_uri()))
        client.initialized(types.InitializedParams())
        client.text_document_did_open(types.DidOpenTextDocumentParams(document))
        result = await talk(client, document)
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
        return result

    return asyncio.run(asyncio.wait_for(session(), 120)), applied


def described(edits):
    return [(edit.range.start.line, edit.range.start.character, edit.new_text) for edit in edits]


async def run_command(client, document, command, version, line):
    versioned = types.VersionedTextDocumentIdentifier(version=version, uri=document.uri)
    change = WHOLE_TEXT(document.text.replace("x = ", line))
    client.text_document_did_change(types.DidChangeTextDocumentParams(versioned, [change]))
    await client.workspace_execute_command_async(types.ExecuteCommandParams(command.command, command.arguments))


def test_a_thin_client_imports_as_much_as_was_accepted_and_only_once(root):
    async def talk(client, document):
        place = (types.TextDocumentIdentifier(document.uri), types.Position(2, 4))
        context = types.InlineCompletionContext(types.InlineCompletionTriggerKind.Automatic)
        menu = await client.text_document_completion_async(types.CompletionParams(*place))
        inline = await client.text_document_inline_completion_async(types.InlineCompletionParams(context, *place))
        accepted = [(2, "x = other"), (3, "x = json.dumps(Carton"), (4, LINE), (4, LINE)]
        for version, line in accepted:
            await run_command(client, document, inline.items[0].command, version, line)
        await run_command(client, document, inline.items[0].command, 4, "x = ")
        # This editor has not yet reported the last import, which will move the cursor's line down.
        outdated = await client.text_document_inline_completion_async(types.InlineCompletionParams(context, *place))
        assert not outdated.items
        await run_command(client, document, inline.items[0].command, 5, "x = ")
        assert (await client.text_document_inline_completion_async(types.InlineCompletionParams(context, *place))).items
        return described(menu.items[0].additional_text_edits)

    with running(service_over(root, LINE)) as server:
        in_menu, applied = converse(root, ["--server", server.base_url], talk)
    assert in_menu == [(0, 16, "\r\nimport json\r\n\r\nfrom .cart import Cart")]
    assert applied == [[(0, 16, "\r\nimport json")], in_menu]


def test_the_daemon_applies_imports(root, base):
    def is_indexed():
        return any(str(root) in str(project) and project["state"] == "ready" for project in daemon.status()["projects"])

    async def talk(client, document):
        command = types.Command(
            "", "repotune.addImports", arguments=[document.uri, {"line": 2, "character": 4}, "Cart()"]
        )
        await asyncio.to_thread(wait_until, is_indexed)
        await run_command(client, document, command, 2, "x = Cart()")

    _, applied = converse(root, [base, "--repo", root], talk)
    assert applied == [[(0, 16, "\r\n\r\nfrom .cart import Cart")]]
