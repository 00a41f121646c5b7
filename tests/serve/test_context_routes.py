"""Whatever the route, a file that a scan would skip never reaches a prompt."""

import asyncio
from contextlib import closing
from dataclasses import replace

import pytest
import tiny
from lsprotocol import types
from pygls.workspace import Workspace
from scripted import believing, rewriting
from serving import editor_server, running, service_for

from repotune.features.edits.recent import RecentEdits, uncommitted_changes
from repotune.serve.protocols import lsp
from repotune.serve.protocols.lsp_hints import Hints, InlineRequest
from repotune.serve.remote_suggester import RemoteSuggester

FILES = {"local_settings.py": "hidden = 1\n", "cart.py": "shown = 2\n"}
END = types.Position(0, 9999)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("routes")
    tiny.commit(root, {".gitignore": "local_settings.py\n", "main.py": "x = 1\n"} | FILES)
    return root


def noting_context(monkeypatch, *sources):
    """Return a service, and the texts that its prompts have been given from other files."""
    service = service_for(believing("total = 10"))
    service.switch_to(replace(service.model, sources=tuple(map(str, sources))))
    builder = service.model.completer.builder
    window = builder.window
    texts = set()

    def note(hole, files, reading):
        texts.update(file.text for file in files)
        return window(hole, files, reading)

    monkeypatch.setattr(builder, "window", note)
    return service, texts


def test_every_http_route_has_the_gate(root, monkeypatch):
    extra = [{"filename": name, "text": text} for name, text in FILES.items()]
    snippets = [{"filepath": name, "body": text} for name, text in FILES.items()]
    blocks = "".join(f"<|file_sep|>{name}\n{text}" for name, text in FILES.items())
    requests = {
        "/infill": {"input_prefix": "t", "input_suffix": "", "input_extra": extra},
        "/v1/completions": {"segments": {"prefix": "t", "declarations": snippets}},
        "/completion": {"prompt": f"{blocks}<|file_sep|>main.py\n<|fim_prefix|>t<|fim_suffix|><|fim_middle|>"},
    }
    service, texts = noting_context(monkeypatch, root)
    with running(service) as client:
        for route, body in requests.items():
            texts.clear()
            assert client.post(route, json=body).status_code == 200
            assert texts == {"shown = 2\n"}


def with_documents(server, root, documents):
    server.protocol._workspace = Workspace(root.as_uri())
    server.protocol.client_capabilities = types.ClientCapabilities()
    for uri, text in documents.items():
        server.workspace.put_text_document(types.TextDocumentItem(uri, "python", 1, text))
    return server


@pytest.mark.parametrize("remote", [False, True])
def test_open_documents_are_context_under_any_scheme_unless_a_scan_would_skip_them(root, monkeypatch, remote):
    own = f"vscode-notebook-cell:{root}/a.ipynb#W0"
    documents = {(root / name).as_uri(): text for name, text in FILES.items()} | {
        "untitled:Untitled-1": "untitled = 3\n",
        f"vscode-notebook-cell:{root}/a.ipynb#W1": "cell = 4\n",
        f"git:{root}/cart.py?%7B%7D": "old = 5\n",
        f"vscode-remote://box{root}/local_settings.py": "hidden = 6\n",
        own: "total",
    }
    service, texts = noting_context(monkeypatch)
    with running(service) as client:
        server = editor_server(service)
        if remote:  # what is ignored must not even be sent, so the server's own gate is taken away
            monkeypatch.setattr(service.model.gate, "admits", lambda files: [True] * len(files))
            server = lsp.EditorServer(lambda folders: RemoteSuggester(str(client.base_url), None))
        cursor = with_documents(server, root, documents).cursor_at(own, END)
        assert (cursor.prefix, asyncio.run(server.suggest(own, cursor)).text) == ("total", " = 10")
    assert texts == {"shown = 2\n", "untitled = 3\n", "cell = 4\n"}


@pytest.mark.parametrize(
    "uri", ["git:/shop/.env?%7B%7D", "git:/shop/a.pem.git?x", "vscode-remote://box/shop/.env", "scp://a//b/.AWS/config"]
)
def test_the_name_rules_hold_under_any_scheme(root, uri):
    server = with_documents(lsp.EditorServer(None), root, {uri: "A=1"})
    assert server.cursor_at(uri, END) is None and "credentials" in server.why_left_alone(uri)


def test_the_documents_that_were_worked_on_last_are_context_and_a_huge_one_is_left_alone(root):
    documents = {f"untitled:{number}": str(number) for number in range(1000)}
    documents["untitled:huge"] = "x" * (lsp.MAX_DOCUMENT_CHARACTERS + 1)
    server = with_documents(lsp.EditorServer(None), root, documents)
    server.cursor_at("untitled:3", END)
    files = server.cursor_at("untitled:4", END).files
    assert len(files) <= lsp.MAX_JUDGED_FILES and [file.text for file in files[-2:]] == ["999", "3"]
    assert "over 5,000,000 characters" in server.why_left_alone("untitled:huge")


@pytest.mark.parametrize("position", [types.Position(1, 9999), types.Position(7, 0)])
def test_a_position_past_the_end_gets_a_range_within_the_line(root, position):
    document = types.TextDocumentIdentifier("untitled:1")
    context = types.InlineCompletionContext(types.InlineCompletionTriggerKind.Automatic)
    with closing(service_for(believing("total = 10"))) as service:
        server = with_documents(editor_server(service), root, {document.uri: "# a\ntotal"})
        request = InlineRequest(types.InlineCompletionParams(context, document, position), Hints())
        [ghost] = asyncio.run(lsp._complete_inline(server, request)).items
        [entry] = asyncio.run(lsp._complete_in_menu(server, types.CompletionParams(document, position))).items
    assert ghost.range == types.Range(types.Position(1, 5), types.Position(1, 5))
    assert entry.text_edit.range == types.Range(types.Position(1, 0), types.Position(1, 5))


def test_an_edit_in_an_ignored_file_or_of_a_secret_is_history_only_in_its_own_file(root):
    recent = RecentEdits()
    for name, text in (FILES | {"db.py": 'password = "Oak7!Leaf51"\n'}).items():
        recent.note((root / name).as_uri(), "", text)

    def history_in(name):
        return [change.new for change in recent.history((root / name).as_uri())]

    assert history_in("main.py") == ["shown = 2\n"]
    assert history_in("local_settings.py") == ["hidden = 1\n", "shown = 2\n"]


def test_an_uncommitted_change_in_an_ignored_file_is_no_history(tmp_path):
    tiny.commit(tmp_path, {".repotuneignore": "local_settings.py\n"} | dict.fromkeys([*FILES, "main.py"], "x = 0\n"))
    tiny.write_files(tmp_path, FILES)
    assert [change.new for change in uncommitted_changes(tmp_path / "main.py", 0)] == ["shown = 2\n"]


@pytest.mark.parametrize("header", ['User edited "{0}":', 'User edited file "{0}"', "--- a/{0}\n+++ b/{0}"])
def test_the_history_in_a_next_edit_prompt_has_the_gate(root, header):
    histories = []
    service = service_for(rewriting(lambda region, history: histories.append(history) or region))
    service.switch_to(replace(service.model, sources=(str(root),)))
    diffs = "".join(f"{header.format(name)}\n@@\n-x = 0\n+{text}\n" for name, text in FILES.items())
    excerpt = "main.py\n\n<|editable_region_start|>\nx = 0<|user_cursor_is_here|>\n<|editable_region_end|>\n"
    with running(service) as client:
        client.post(
            "/v1/completions", json={"prompt": f"### User Edits:\n{diffs}### User Excerpt:\n{excerpt}### Response:"}
        )
    assert "shown" in histories[0] and "hidden" not in histories[0]
