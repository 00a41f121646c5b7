"""Every list of every route is refused at its first bad item, and past its limit."""

import json
import tracemalloc

import pytest
from scripted import believing
from serving import running, service_for

from repotune.features.edits.routes import _EditBody

CURSOR = {"input_prefix": "a", "input_suffix": ""}
SNIPPET_KINDS = ("declarations", "relevant_snippets_from_changed_files", "relevant_snippets_from_recently_opened_files")
# Each has its route, a body with "LIST" in the list's place, and a good item.
LISTS = {
    "input_extra": ("/infill", CURSOR | {"input_extra": "LIST"}, {"text": ""}),
    "response_fields": ("/infill", CURSOR | {"response_fields": "LIST"}, ""),
    "stop": ("/infill", CURSOR | {"stop": "LIST"}, "a"),
    "options.stop": ("/api/generate", {"prompt": "a", "options": {"stop": "LIST"}}, "a"),
    "prompt": ("/completion", {"prompt": "LIST"}, 1),
    "prompt.list": ("/v1/completions", {"prompt": "LIST"}, 1),
    "messages": ("/v1/chat/completions", {"messages": "LIST"}, {"role": "user"}),
    "messages.0.content": (
        "/v1/chat/completions",
        {"messages": [{"role": "user", "content": "LIST"}]},
        {"type": "text", "text": ""},
    ),
    "earlier": ("/edit", CURSOR | {"earlier": "LIST"}, ""),
} | {f"segments.{kind}": ("/v1/completions", {"segments": {"prefix": "a", kind: "LIST"}}, {}) for kind in SNIPPET_KINDS}
MAX_BYTES = 8_000_000  # an error for each of the bad items takes over three times as much


@pytest.fixture(scope="module")
def server():
    with running(service_for(believing("a"))) as client:
        yield client


def post(server, field, items):
    route, body, _ = LISTS[field]
    return server.post(route, content=json.dumps(body).replace('"LIST"', json.dumps(items)))


@pytest.mark.parametrize("field", LISTS)
def test_only_the_first_bad_item_is_looked_at(server, field):
    tracemalloc.start()
    try:
        reply = post(server, field, [None] * 40_000)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert reply.status_code == 400 and f"`{field}" in reply.text
    assert peak_bytes < MAX_BYTES


@pytest.mark.parametrize("field", LISTS)
def test_a_list_past_its_limit(server, field):
    item = LISTS[field][2]
    reply = post(server, field, [item] * (300_000 if item == 1 else 5000))
    assert reply.status_code == 400 and f"`{field}" in reply.text and "at most" in reply.text


@pytest.mark.parametrize(
    ("route", "body", "said"),
    [
        ("/infill", CURSOR | {"path": "a/" * 3000}, "at most 4,096"),
        ("/v1/completions", {"segments": {"prefix": "a", "filepath": "a/" * 3000}}, "at most 4,096"),
        ("/v1/completions", {"prompt": ["a"] * 5000}, "at most 1 item"),
        ("/completion", {"prompt": "<|file_sep|>" * 2000 + "<|fim_prefix|><|fim_suffix|><|fim_middle|>"}, "1,024"),
        (
            "/completion",
            {"prompt": "<|file_sep|>" + "a" * 5000 + "<|fim_prefix|><|fim_suffix|><|fim_middle|>"},
            "4,096",
        ),
    ],
)
def test_other_limits(server, route, body, said):
    reply = server.post(route, json=body)
    assert reply.status_code == 400 and said in reply.text


def test_versions_that_are_too_old_to_matter_are_not_compared():
    versions = ["".join(f"keep_{line}()\nx = {version}\n" for line in range(40)) for version in range(17)]
    body = _EditBody(input_prefix=versions[-1], input_suffix="", earlier=versions[:-1])
    assert {(change.old, change.new) for change in body.context().history} == {("x = 15\n", "x = 16\n")}
