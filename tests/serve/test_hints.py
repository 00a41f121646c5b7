"""Manual requests, alternatives, a language server's names and progress, by LSP and by HTTP."""

import json
import socket
import threading
from contextlib import contextmanager

import pytest
from scripted import believing, weighing
from serving import editor_server, running, service_for

from repotune.serve.protocols.lsp import EditorServer
from repotune.serve.remote_suggester import RemoteSuggester

URI = "untitled:1"
UNSURE = {"db.fetch()": 0.45, "db.find()": 0.35, "db.close()": 0.2}
AUTOMATIC, BY_HAND = 2, 1


@contextmanager
def talking(server, text):
    """Yield a function that asks at the text's end, and returns every message up to the reply."""
    ours, theirs = socket.socketpair()
    thread = threading.Thread(target=server.start_io, args=(theirs.makefile("rb"), theirs.makefile("wb")))
    thread.start()
    replies = ours.makefile("rb")

    def send(method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        ours.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def request(method, params):
        send(method, params, id=1)
        messages = []
        while not messages or "id" not in messages[-1]:
            length = int(replies.readline().partition(b":")[2])
            while replies.readline().strip():
                pass
            messages.append(json.loads(replies.read(length)))
        return messages

    def ask(kind, **hints):
        place = {"textDocument": {"uri": URI}, "position": {"line": 0, "character": len(text)}}
        return request("textDocument/inlineCompletion", place | {"context": {"triggerKind": kind}, "repotune": hints})

    try:
        request("initialize", {"capabilities": {}})
        send(
            "textDocument/didOpen", {"textDocument": {"uri": URI, "languageId": "", "version": 0, "text": text + "\n"}}
        )
        yield ask
    finally:
        ours.shutdown(socket.SHUT_WR)
        thread.join()
        for end in (replies, ours, theirs):
            end.close()


def texts(listed):
    return [item["insertText"] for item in listed["items"]]


@pytest.mark.parametrize("remote", [False, True])
def test_an_unsure_model_answers_when_asked_by_hand_or_told_the_names(remote):
    service = service_for(weighing(UNSURE), threshold=0.7)
    with running(service) as client:
        server = editor_server(service)
        if remote:
            server = EditorServer(lambda folders: RemoteSuggester(str(client.base_url), None))
        with talking(server, "db.") as ask:
            assert texts(ask(AUTOMATIC)[-1]["result"]) == []
            assert texts(ask(BY_HAND)[-1]["result"]) == ["fetch()", "find()", "close()"]
            assert texts(ask(AUTOMATIC, names=["find", "open"])[-1]["result"]) == ["find()"]
            assert ask(AUTOMATIC, names="find")[-1]["error"]["code"] == -32602


def test_a_block_comes_line_by_line_to_a_plugin_that_asks_for_that():
    service = service_for(believing("if ready:\n    start()\n    wait()\n"), threshold=0.7)
    with talking(editor_server(service), "if ") as ask:
        *updates, reply = ask(AUTOMATIC, progress="lines")
    service.close()
    assert {update["params"]["token"] for update in updates} == {"lines"}
    assert texts(updates[0]["params"]["value"]) == ["ready:"]
    assert texts(reply["result"]) == ["ready:\n    start()\n    wait()"]


def test_definitions_are_context_if_the_gate_lets_them_through(monkeypatch):
    service = service_for(believing("total = 10"))
    builder = service.model.completer.builder
    window = builder.window
    seen = []
    monkeypatch.setattr(builder, "window", lambda hole, files, how: seen.extend(files) or window(hole, files, how))
    definitions = [{"uri": "file:///app/sums.py", "text": "def add(): ..."}, {"uri": "file:///app/.env", "text": "A=1"}]
    with talking(editor_server(service), "total") as ask:
        ask(AUTOMATIC, definitions=definitions)
    service.close()
    assert [file.text for file in seen] == ["def add(): ..."]


def test_infill_takes_the_same_hints():
    body = {"input_prefix": "db.", "input_suffix": "\n"}
    with running(service_for(weighing(UNSURE), threshold=0.7)) as client:
        by_hand = client.post("/infill", json=body | {"manual": True}).json()
        assert (by_hand["content"], by_hand["alternatives"]) == ("fetch()", ["find()", "close()"])
        assert client.post("/infill", json=body | {"names": ["find"]}).json()["content"] == "find()"
        assert client.post("/infill", json=body | {"names": ["a"] * 5000}).status_code == 400
