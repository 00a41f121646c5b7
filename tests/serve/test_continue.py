"""Continue is asked as `repotune setup` has it ask. The expected texts were checked with its own rule under node."""

import json

import pytest
import yaml
from scripted import believing
from serving import running, service_for

from repotune.serve.accepting import past_word_diff

STOPS = ["<|endoftext|>", "/src/", "#- coding: utf-8", "```"]
PROMPT = "<|fim_prefix|>print(<|fim_suffix|>)\n<|fim_middle|>"


@pytest.fixture(scope="module")
def server():
    with running(service_for(believing("print(len(x))"))) as client:
        yield client


@pytest.mark.parametrize(
    ("text", "after", "sent"),
    [
        ("len(x)", ")", "len(x))"),
        ("len(x)", "):", "len"),
        ("a, len(x)", ");", "a, len"),
        ("a, b", ", c)", "a"),
        ("len(x)", ", 2)", "len(x)"),
        (", b", ", c)", ", b"),
        ("len(x)", "", "len(x)"),
    ],
)
def test_what_its_comparison_of_words_leaves_whole(text, after, sent):
    assert past_word_diff(text, after, may_repeat=True) == sent


@pytest.mark.parametrize(("editor", "sent"), [("continue", "len(x))"), ("continue-jetbrains", "len(x)")])
def test_the_printed_configuration(cli, server, editor, sent):
    [model] = yaml.safe_load(cli("setup", editor)[1])["models"]
    assert "qwen" in model["model"] and "coder" in model["model"]
    assert model["autocompleteOptions"]["modelTimeout"] >= 1000
    reply = server.post("/completion", json={"model": model["model"], "prompt": PROMPT, "stop": STOPS, "stream": True})
    assert "".join(json.loads(line[6:])["content"] for line in reply.text.split("\n\n") if line) == sent


@pytest.mark.parametrize(("stops", "sent"), [(STOPS, "len"), ([], "len(x)")])
def test_by_another_name_it_gets_what_is_right_in_either_editor(server, stops, sent):
    asked = {"model": "mine", "prompt": PROMPT, "stop": stops, "options": {"stop": stops}, "stream": False}
    assert server.post("/completion", json=asked).json()["content"] == sent
    assert server.post("/v1/completions", json=asked).json()["choices"][0]["text"] == sent
    assert server.post("/api/generate", json=asked).json()["response"] == sent


def test_as_ollama_we_leave_room_beside_the_4096_tokens_that_it_keeps_for_the_answer(server):
    assert server.post("/api/show", json={}).json()["parameters"] == "num_ctx 8192"
