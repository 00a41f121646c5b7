"""Real clients talk to a real server with a real model."""

import json

import ollama
import openai
import pytest
from scripted import believing
from serving import running, service_for

import repotune
from repotune.app.serving.front_ends import open_service

ABOVE = "def load_user(order, limit=3):\n    total = database.fetch(order, user_1)\n"
LINE = "    if total is No"
SUFFIX = '\n        raise ValueError("missing user order")\n'
EXPECTED = "ne:"
INFILL = {"input_prefix": ABOVE, "prompt": LINE, "input_suffix": SUFFIX}


@pytest.fixture(scope="module")
def server(fitted):
    with running(open_service(str(fitted.folder), [], repotune.Settings(serve={"threshold": 0}))) as client:
        yield client


@pytest.fixture
def gpt(server):
    return openai.OpenAI(base_url=f"{server.base_url}/v1", api_key="none", max_retries=0)


def events(response):
    return [json.loads(line[6:]) for line in response.text.split("\n\n") if line]


def test_llama_vim(server):
    flat = [f"timings/{name}_{unit}" for name in ("prompt", "predicted") for unit in ("n", "ms", "per_second")]
    fields = ["content", "tokens_cached", "truncated", *flat]
    own = {"id_slot": 0, "n_predict": 128, "n_indent": 4, "top_k": 40, "top_p": 0.9, "stop": [], "model": ""}
    own |= {"samplers": ["top_k", "top_p", "infill"], "t_max_prompt_ms": 500, "t_max_predict_ms": 250}
    extra = [{"filename": "b.py", "text": "x = 1\n", "time": [1, 2]}]
    response = server.post("/infill", json=INFILL | own | {"response_fields": fields, "input_extra": extra})
    assert response.text.startswith(f'{{"content":"{EXPECTED}"')
    assert list(response.json()) == fields
    warm_up = {"input_prefix": "", "input_suffix": "", "prompt": "", "n_predict": 0, "response_fields": [""]}
    assert server.post("/infill", json=warm_up | {"input_extra": extra}).json() == {}
    assert server.get("/health").json() == {"status": "ok"}


def test_llama_vscode(server):
    server.post("/infill", json=INFILL | {"n_predict": 0})
    reply = server.post("/infill", json=INFILL | {"n_cmpl": 3}).json()
    assert (reply["content"], reply["truncated"], reply["timings"]["prompt_n"]) == (EXPECTED, False, 1)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/infill", {"input_prefix": "def load_user(order, limit=3):\n    ", "input_suffix": "\n"}),
        ("/completion", {"prompt": ABOVE + "    raise", "n_predict": 30, "seed": 1}),
        ("/completion", {"prompt": [5, 6, 7], "n_predict": 30, "temperature": 0}),
    ],
)
def test_llama_streams_join_to_the_whole(server, route, body):
    whole = server.post(route, json=body).json()
    parts = events(server.post(route, json=body | {"stream": True}))
    assert "".join(part["content"] for part in parts) == whole["content"] != ""
    assert [part["stop"] for part in parts] == [False] * (len(parts) - 1) + [True]


@pytest.mark.parametrize(
    "asked",
    [
        {"prompt": ABOVE + LINE, "suffix": SUFFIX},
        {"prompt": f"<fim_prefix>{ABOVE}{LINE}<fim_suffix>{SUFFIX}<fim_middle>", "stop": ["<fim_prefix>"]},
        {"prompt": f"[SUFFIX]{SUFFIX}[PREFIX]{ABOVE}{LINE}", "temperature": 0.01},
    ],
)
def test_openai_completions(gpt, asked):
    [model] = gpt.models.list().data
    reply = gpt.completions.create(model=model.id, **asked)
    choice = reply.choices[0]
    assert (choice.text, choice.finish_reason, reply.object) == (EXPECTED, "stop", "text_completion")
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens > 10
    chunks = gpt.completions.create(model="any", stream=True, **asked)
    assert "".join(chunk.choices[0].text for chunk in chunks) == EXPECTED


@pytest.fixture
def talker(base):
    """The base runs on after any prompt, where a model that has learned holes may stop at once."""
    with running(open_service(str(base), [], repotune.Settings())) as client:
        yield openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="none", max_retries=0)


def test_openai_chat(talker):
    messages = [
        {"role": "developer", "content": "Code."},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
    ]
    asked = {"model": "any", "messages": messages, "max_tokens": 9, "temperature": 0}
    [choice] = talker.chat.completions.create(**asked).choices
    assert (choice.message.role, choice.finish_reason) == ("assistant", "length")
    *chunks, last = talker.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == choice.message.content != ""
    assert [chunk.choices[0].delta.role for chunk in chunks] == ["assistant"] + [None] * (len(chunks) - 1)
    assert last.usage.completion_tokens == 9
    with pytest.raises(openai.BadRequestError, match="Shorten"):
        talker.chat.completions.create(model="any", messages=[{"role": "user", "content": "x" * 9000}], stream=True)


def test_ollama(server):
    client = ollama.Client(str(server.base_url))
    [model] = client.list().models
    assert ".Suffix" in client.show(model.model).template
    reply = client.generate(model.model, ABOVE + LINE, SUFFIX)
    assert (reply.response, reply.done, reply.done_reason) == (EXPECTED, True, "stop")
    formatted = f"<|fim_prefix|>{ABOVE}{LINE}<|fim_suffix|>{SUFFIX}<|fim_middle|>"
    assert "".join(part.response for part in client.generate("any", formatted, raw=True, stream=True)) == EXPECTED
    cut_short = client.generate("any", ABOVE + "    if", options={"num_predict": 1, "temperature": 0})
    assert cut_short.done_reason == "length"
    assert client.generate("any").done_reason == "load"
    with pytest.raises(ollama.ResponseError, match="top_p"):
        client.generate("any", "x", options={"top_p": 7})


def test_llama_vscode_is_left_with_the_closing_bracket_that_it_would_trim():
    body = {"input_prefix": "", "prompt": "print(", "input_suffix": ")\n"}
    with running(service_for(believing("print(len(x))"))) as client:
        plain = client.post("/infill", json=body).json()["content"]
        for_vscode = client.post("/infill", json=body | {"n_cmpl": 3}).json()["content"]
    assert plain == for_vscode.removesuffix(")") == "len(x)"
