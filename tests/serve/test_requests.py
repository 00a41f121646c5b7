"""Every request gets an answer, whatever it holds, and llama-server's limits mean what they mean there."""

import io
import json
import logging
import re

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import Scripted, believing, rewriting
from serving import editor_server, running, service_for

from repotune.core.corpus.document import Document
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.loading import Model, load_model
from repotune.core.progress import log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.formats import PREFIX_ONLY, PSM, SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout
from repotune.serve.formatted import Cursor, take_apart

MARKERS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>", "<|repo_name|>", "<PRE> ", " <SUF>"]
MARKERS += [" <MID>", "[SUFFIX]", "[PREFIX]", "<s>", "<[fim-suffix]>", "<[fim-middle]>", "<|user_cursor|>"]
TEXT = st.lists(st.sampled_from([*MARKERS, "x = ", "\n", "\r", "\0", "\ud83d", "é🙂", " ", "/", "a.py"]), max_size=8)
TEXT = TEXT.map("".join)
NUMBERS = st.sampled_from([0, 1, -1, 3, 0.5, 1e-320, 1e308, -1e308, 2**63, 10**400, float("nan"), float("inf")])
VALUES = st.recursive(
    TEXT | NUMBERS | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
TUNING = dict.fromkeys(["temperature", "top_p", "top_k", "repeat_penalty", "seed", "t_max_predict_ms"], NUMBERS)
TUNING |= {"stop": st.lists(TEXT, max_size=2), "stream": st.booleans(), "response_fields": st.lists(TEXT, max_size=2)}
FILES = st.lists(st.fixed_dictionaries({"text": TEXT, "filename": TEXT}), max_size=2)
MESSAGES = st.lists(st.fixed_dictionaries({"role": st.sampled_from(["system", "user", "tool"]), "content": TEXT}))
FIELDS = {
    "/infill": {"input_prefix": TEXT, "input_suffix": TEXT, "path": TEXT, "input_extra": FILES},
    "/completion": {"prompt": TEXT | st.lists(st.integers(-1, 500), max_size=3)},
    "/v1/completions": {"prompt": TEXT | st.lists(TEXT, max_size=2), "suffix": st.none() | TEXT},
    "/v1/chat/completions": {"messages": MESSAGES},
    "/api/generate": {"prompt": TEXT, "system": TEXT, "suffix": TEXT},
    "/edit": {"input_prefix": TEXT, "input_suffix": TEXT, "earlier": st.lists(TEXT, max_size=3)},
}


@pytest.fixture(scope="module")
def server():
    completer = rewriting(lambda region, past: region)
    completer.builder.layout = Layout(SPM_CONTINUOUS, "qwen", 1, 256, 64, 128, 2048)
    with running(service_for(completer)) as client:
        yield client


@pytest.fixture(scope="module")
def endless():
    """A server whose model writes `x` on one line after another."""
    tokenizer = tiny.new_tokenizer(tiny.MARKERS)
    [letter] = tokenizer.encode("x")
    [line_break] = tokenizer.encode("\n")
    decoder = Scripted(tokenizer.size, lambda ids: line_break if ids[-1] == letter else letter)
    engine = Engine(Model(decoder, tokenizer, None), context=64)
    builder = PromptBuilder(tokenizer, Layout(PSM, "qwen", 1, 16, 8, 0, 64))
    with running(service_for(Completer(engine, builder))) as client:
        yield lambda **body: client.post("/completion", json={"temperature": 0, "n_predict": 8} | body).json()


@pytest.mark.parametrize("route", FIELDS)
@given(data=st.data())
def test_no_body_makes_the_server_fail(server, route, data):
    tuning = dict(data.draw(st.lists(st.one_of(st.tuples(st.just(key), TUNING[key]) for key in TUNING), max_size=2)))
    tuning |= {"max_tokens": 4, "num_predict": 4}
    body = data.draw(st.fixed_dictionaries(FIELDS[route])) | tuning | {"options": tuning}
    body |= data.draw(st.dictionaries(st.sampled_from(sorted(body)), VALUES, max_size=1))
    response = server.post(route, content=json.dumps(body))
    assert response.status_code == 200 or (response.status_code == 400 and response.json()["error"])


def test_a_time_limit_ends_free_text_at_a_line_break(endless):
    assert endless(prompt="a", t_max_predict_ms=1e6)["content"] == "x\n" * 4
    hurried = endless(prompt="a", t_max_predict_ms=1e-9)
    assert (hurried["content"], hurried["stop_type"]) == ("x\n", "limit")


@pytest.mark.parametrize(
    ("body", "truncated"),
    [
        ({"prompt": "a"}, False),
        ({"prompt": [5] * 56}, False),
        ({"prompt": [5] * 57}, True),
        ({"prompt": "a;" * 500}, True),
        ({"prompt": "a", "n_predict": 100}, True),
    ],
)
def test_a_reply_says_whether_the_context_was_too_small(endless, body, truncated):
    assert endless(**body)["truncated"] is truncated


class ChangingCodebase(Codebase):
    """A codebase whose index is replaced as soon as anyone has looked at it. Each index has a word of its own."""

    def __init__(self, tokenizer):
        super().__init__()
        self.indexes = {}
        for word in tiny.NOUNS:
            text = f"zq_fleet = zq_harbour.open()\ntotal = zq_ship_{word}(zq_fleet)\n"
            self.indexes[word] = RepoIndex.of([Document("ship.py", "python", text)], tokenizer)
        self._upcoming = iter(self.indexes.values())
        self.replace(next(self._upcoming))

    def snapshot(self, tokenizer):
        index = super().snapshot(tokenizer)
        self.replace(next(self._upcoming))
        return index


class WatchedDrafter(LookupDrafter):
    def __init__(self):
        self.requests = []

    def draft(self, request):
        self.requests.append(request)
        return super().draft(request)


def ask_while_the_index_changes(folder, route, body):
    """Return the reply, the text of its prompt, and the words of the indexes that it drafted from."""
    model = load_model(folder, tiny.CPU, "float32")
    codebase = ChangingCodebase(model.tokenizer)
    drafter = WatchedDrafter()
    builder = PromptBuilder(model.tokenizer, Layout(PREFIX_ONLY, None, 1, 96, 0, 96, 512, blend=True), codebase)
    with running(service_for(Completer(Engine(model, drafter), builder))) as client:
        reply = client.post(route, json=body | {"n_predict": 12, "max_tokens": 12, "temperature": 0}).json()
    assert len(drafter.requests) > 1
    words = {id(index): word for word, index in codebase.indexes.items()}
    drafted_from = {words[id(request.index)] for request in drafter.requests}
    return reply, model.tokenizer.decode(drafter.requests[0].ids), drafted_from


def test_a_requests_snippets_counts_and_drafts_come_from_one_index(undecided):
    body = {"input_prefix": "zq_fleet = zq_harbour.open()\ntotal = zq_ship", "input_suffix": "\n", "path": "a.py"}
    reply, text, [word] = ask_while_the_index_changes(undecided, "/infill", body)
    assert set(re.findall(r"zq_ship_(\w+)", text)) == {word}
    assert reply["content"].startswith(f"_{word}(")  # this model has no opinion, so the counts chose that


@pytest.mark.parametrize(
    ("route", "body"),
    [("/completion", {"prompt": "total"}), ("/v1/chat/completions", {"messages": [{"role": "user", "content": "Hi"}]})],
)
def test_text_and_chat_draft_from_one_index(undecided, route, body):
    _, _, drafted_from = ask_while_the_index_changes(undecided, route, body)
    assert len(drafted_from) == 1


def test_a_missing_key_is_logged_once_and_a_wrong_one_is_not_quoted():
    logged = io.StringIO()
    handler = logging.StreamHandler(logged)
    log.addHandler(handler)
    try:
        with running(service_for(believing("x = 1")), api_key="sesame") as client:
            for headers in ({"Authorization": "Bearer barley"}, {}, {}):
                assert client.post("/infill", json={}, headers=headers).status_code == 401
    finally:
        log.removeHandler(handler)
    [line] = logged.getvalue().splitlines()
    assert "127.0.0.1" in line and "API key is missing" in line and "barley" not in line


def test_a_malformed_lsp_request_is_answered_with_invalid_params():
    place = {"textDocument": {"uri": "file:///a.py"}, "position": {"line": 0, "character": 0}}
    whole = place | {"context": {"triggerKind": 1}}
    malformed = [place, whole | {"position": {"line": -1, "character": 0}}, whole | {"position": "x"}, None, [], {}]
    asked = [("textDocument/inlineCompletion", params) for params in malformed] + [("textDocument/completion", {})]
    bodies = [
        json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        for number, (method, params) in enumerate(asked)
    ]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)

    class Received(io.BytesIO):
        def close(self):
            pass

    service = service_for(believing("x"))
    received = Received()
    editor_server(service).start_io(io.BytesIO(sent.encode()), received)
    service.close()
    replies = [json.loads(part.partition(b"\r\n\r\n")[2]) for part in received.getvalue().split(b"Content-Length")[1:]]
    assert [(reply["id"], reply["error"]["code"]) for reply in replies] == [(n, -32602) for n in range(len(asked))]


CODE = st.text("ab =<|>\n\t[]é", max_size=12)


@given(prefix=CODE, suffix=CODE, other=CODE)
def test_a_formatted_prompt_gives_back_what_was_put_in(prefix, suffix, other):
    prompt = f"<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}<|fim_middle|>"
    assert take_apart(prompt) == Cursor(prefix, suffix)
    assert take_apart(f"[SUFFIX]{suffix}[PREFIX]{prefix}") == Cursor(prefix, suffix)
    in_repository = f"<|repo_name|>r\n<|file_sep|>b.py\n{other}<|file_sep|>a.py\n{prompt}"
    assert take_apart(in_repository) == Cursor(prefix, suffix, "a.py", (Snippet("b.py", other),))


@settings(max_examples=300)
@given(TEXT, st.sampled_from(["", "<|fim_middle|>", " <MID>"]))
def test_any_jumble_of_markers_is_text_or_a_cursor_within_it(jumble, ending):
    cursor = take_apart(jumble + ending)
    assert cursor is None or all(part in jumble + ending for part in (cursor.suffix, cursor.path))
