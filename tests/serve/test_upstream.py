"""An upstream that misbehaves, and the limits that vLLM has."""

import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tiny
import tokenizers
from serving import logged, running, service_for, wait_until

from repotune.core.engine.completer import Completer
from repotune.core.engine.generation import Request
from repotune.core.engine.upstream import UpstreamEngine
from repotune.core.engine.upstream_link import Upstream, UpstreamError
from repotune.core.prompt.builder import Prompt, PromptBuilder
from repotune.core.prompt.families import stop_ids
from repotune.core.prompt.formats import PSM
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
TEXT = {"prompt": [5, 6], "temperature": 0}
CHAT = {"messages": [{"role": "user", "content": "Hi"}]}


def piece(text, finish=None, chances=None):
    logs = {other: math.log(chance) for other, chance in (chances or {text: 1}).items()}
    choice = {
        "text": text,
        "finish_reason": finish,
        "logprobs": {"token_logprobs": [logs[text]], "top_logprobs": [logs]},
    }
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


class Handler(BaseHTTPRequestHandler):
    """It answers a completion with what the server's `reply` returns for the body. None stalls."""

    def do_GET(self):
        self.send(json.dumps({"data": [{"id": "model"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            tokenizer = self.server.tokenizer
            line = body["prompt"][: body["prompt"].rindex("\n") + 1]
            self.send(json.dumps({"tokens": [*tokenizer.encode(line), *sorted(stop_ids(tokenizer))]}))
            return
        self.server.bodies.append(body)
        reply = self.server.reply(body)
        if reply is None:
            self.rfile.read()
            self.server.closed.append(body)
        else:
            self.send(reply)

    def send(self, text):
        self.send_response(200)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tokenizer = TOKENIZER
        server.bodies = []
        server.closed = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def engine_for(upstream, patience=30):
    return UpstreamEngine(Upstream(f"http://127.0.0.1:{upstream.server_port}", None, patience), upstream.tokenizer, 512)


def serving(upstream, keys=None):
    builder = PromptBuilder(TOKENIZER, Layout(PSM, "qwen", 1, 128, 64, 0, 512))
    return running(service_for(Completer(engine_for(upstream), builder)), keys)


BAD_REPLIES = [
    ("<html><body>Sign in</body></html>\n", "no stream of tokens"),
    ("", "no stream of tokens"),
    ('{"choices": [{"text": "x", "finish_reason": "stop"}]}', "no stream of tokens"),
    ('error: {"message": "private"}\n\n', "reported an error"),
    (piece("tot") + 'data: {"error": {"message": "private"}}\n\ndata: [DONE]\n\n', "reported an error"),
    (piece("tot"), "broke off"),
    (piece("tot") + "data: [DONE]\n\n", "broke off"),
    (piece("tot") + piece("al", "stop")[:30], "broke off"),
    (piece("tot", "abort"), "gave up"),
    ("data: " + "private" * 200_000, "over 1,000,000 bytes"),
    ("data: " + "[" * 100_000 + "\n", "as vLLM and llama-server do"),
    ('data: {"choices": [{"text": 7, "finish_reason": "stop"}]}\n', "as vLLM and llama-server do"),
    (piece("x", "stop", {"x": math.nan}), "as vLLM and llama-server do"),
]


def test_a_bad_reply_is_a_502_with_its_cause_which_is_logged_once(upstream):
    with logged() as lines, serving(upstream) as client:
        for reply, cause in BAD_REPLIES:
            upstream.reply = lambda body, reply=reply: reply
            response = client.post("/infill", json={"input_prefix": "x = ", "input_suffix": "\n"})
            assert response.status_code == 502, cause
            response = client.post("/completion", json=TEXT)
            assert (response.status_code, cause in response.text) == (502, True), cause
            assert sum(cause in line for line in lines) == 1
            assert "private" not in response.text + "".join(lines)
        upstream.reply = lambda body: ": ping\r\n" + piece("tot").replace("data: ", "data:") + piece("al", "stop")
        assert client.post("/completion", json=TEXT).json()["content"] == "total"


@pytest.mark.parametrize(
    ("route", "body", "error_fields"),
    [
        ("/completion", TEXT, {"code", "message", "type"}),
        ("/v1/completions", TEXT, {"code", "message", "type", "param"}),
        (
            "/v1/chat/completions",
            CHAT,
            {"code", "message", "type", "param"},
        ),
        ("/api/generate", {"prompt": "a\n", "raw": True}, None),
    ],
)
def test_a_failure_after_the_first_piece_is_an_error_event(upstream, route, body, error_fields):
    upstream.reply = lambda body: piece("\n", "length") if body["max_tokens"] == 1 else piece("total")
    with serving(upstream) as client:
        response = client.post(route, json=body | {"stream": True})
    *pieces, last = [json.loads(line.removeprefix("data: ")) for line in response.text.splitlines() if line]
    assert response.status_code == 200 and pieces and "broke off" in str(last["error"])
    assert last["error"].keys() == error_fields if error_fields else isinstance(last["error"], str)


def test_a_cancelled_request_frees_its_connection_and_a_stall_is_logged(upstream, monkeypatch):
    monkeypatch.setattr("repotune.core.engine.upstream._STALL_SECONDS", 0.001)
    upstream.reply = lambda body: None
    with logged() as lines, serving(upstream) as client, ThreadPoolExecutor(2) as pool:
        for number in range(1, 11):
            pool.submit(client.post, "/completion", json=TEXT, headers={"X-Client-Id": "a"})
            wait_until(lambda number=number: (len(upstream.bodies), len(upstream.closed)) == (number, number - 1))
        upstream.reply = lambda body: piece("x", "stop")
        assert client.post("/completion", json=TEXT, headers={"X-Client-Id": "a"}).json()["content"] == "x"
        wait_until(lambda: len(upstream.closed) == 10)
    assert sum("has answered nothing" in line for line in lines) == 1


def test_an_endless_stream_is_given_up_on(upstream, monkeypatch):
    monkeypatch.setattr("repotune.core.engine.upstream_link._MAX_STREAM_BYTES", 1000)
    upstream.reply = lambda body: ": ping\n" * 1000
    with pytest.raises(UpstreamError, match="over 1,000 bytes"):
        engine_for(upstream).generate(Request(Prompt((5,)), 4))


def test_a_silent_upstream_is_given_up_on(upstream):
    upstream.reply = lambda body: None
    with pytest.raises(UpstreamError, match=r"for 0\.3 seconds"):
        engine_for(upstream, patience=0.3).generate(Request(Prompt((5,)), 4))


def test_the_upstream_is_told_to_keep_each_keys_cache_apart(upstream):
    upstream.reply = lambda body: piece("x", "stop")
    keys = {"ann": "made-up-key-1", "bob": "made-up-key-2"}
    with serving(upstream, keys) as client:
        for user in ("ann", "bob", "ann"):
            client.post("/completion", json=TEXT, headers={"X-Api-Key": keys[user]})
    with serving(upstream, keys["ann"]) as client:
        client.post("/completion", json=TEXT, headers={"X-Api-Key": keys["ann"]})
    anns, bobs, anns_again, only_key = upstream.bodies
    assert anns["cache_salt"] == anns_again["cache_salt"] != bobs["cache_salt"]
    assert anns["cache_prompt"] is False and "cache_prompt" not in only_key


@pytest.fixture(scope="module")
def wide_tokenizer(tmp_path_factory):
    """A tokenizer in which 2,000 tokens start with a space, and which has 200 control tokens."""
    vocabulary = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()) + [f"Ġw{number}" for number in range(2000)]
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({text: token for token, text in enumerate(vocabulary)}, []))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_special_tokens([*(f"<|reserved_{number}|>" for number in range(200)), "<|endoftext|>"])
    folder = tmp_path_factory.mktemp("wide")
    backend.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"eos_token": "<|endoftext|>"}')
    return Tokenizer.load(folder)


@pytest.mark.parametrize(
    ("chances", "text", "confidence"),
    [
        ({" w1999": 0.6, " w5": 0.2, "(": 0.2}, "w1999", 0.75),
        ({"(": 0.6, " w5": 0.1, " w1999": 0.3}, "w1999", 0.75),
        ({"(": 0.9}, "w7", 1),
    ],
)
def test_healing_stays_within_vllms_limits(upstream, wide_tokenizer, chances, text, confidence):
    def reply(body):
        if "logit_bias" in body:
            return piece(" w7", "length")
        return piece(max(chances, key=chances.get), "length", chances)

    upstream.tokenizer = wide_tokenizer
    upstream.reply = reply
    generation = engine_for(upstream).generate(Request(Prompt((5,), b" "), 1))
    assert (generation.text, generation.probability(1)) == (text, pytest.approx(confidence))
    for body in upstream.bodies:
        assert len(body.get("logit_bias", ())) <= 1024
        assert len(body["stop_token_ids"]) < 128 and wide_tokenizer.end_ids[0] in body["stop_token_ids"]
