import pytest
import tiny
from scripted import believing
from serving import running, service_for

from repotune.core.corpus.document import Document
from repotune.core.engine.meeting import Surroundings
from repotune.core.prompt.context.codebase import Codebase
from repotune.serve.accepting import past_dropped_signs

LINES = [f"value_{number} = {number}\n" for number in range(60)]


def cursor_for(segments):
    """Return the cursor that the service is asked to fill in for these segments."""
    completer = believing("value_30 = 30")
    completer.builder.codebase = Codebase([Document("src/a.py", "python", "".join(LINES))])
    service = service_for(completer)
    fill = service.fill
    seen = []

    def note_and_fill(cursor, limits):
        seen.append(cursor)
        return fill(cursor, limits)

    service.fill = note_and_fill
    with running(service) as client:
        reply = client.post("/v1/completions", json={"language": "python", "segments": segments}).json()
    assert reply["choices"] == [{"index": 0, "text": " = 30"}] and reply["id"]
    return seen[0]


def test_the_rest_of_the_file_comes_from_the_index():
    above = "".join(LINES[10:30]) + "value_30"
    below = "\n" + "".join(LINES[31:50])
    cursor = cursor_for({"prefix": above, "suffix": below, "filepath": "file:///my%20app/src/a.py"})
    assert cursor.prefix + " = 30" + cursor.suffix == "".join(LINES)
    edited = cursor_for({"prefix": "# new\n" + above, "suffix": below + "# new", "filepath": "src/a.py"})
    assert (edited.prefix, edited.suffix) == ("# new\n" + above, below + "# new")


def test_all_that_the_agent_sends_is_context():
    kinds = ("declarations", "relevant_snippets_from_changed_files", "relevant_snippets_from_recently_opened_files")
    sent = {kind: [{"filepath": f"{kind}.py", "body": tiny.source(0), "score": 1}] for kind in kinds}
    cursor = cursor_for({"prefix": "value_30", "clipboard": "copied", **sent})
    assert [file.path for file in cursor.files] == ["clipboard", *(f"{kind}.py" for kind in reversed(kinds))]


@pytest.mark.parametrize(
    ("buffer", "text", "expected"),
    [
        ("print(▮\n", "first,", ""),
        ("print(▮\n", "first, second)", "first, second)"),
        ('print("a▮\n', " b", ""),
        ("x = [f(▮\n", "a)", ""),
        ("let x: Vec<▮\n", "Str", ""),
        ("print(a,\n      ▮\nx = 1\n", "b,", ""),
        ("print(\n    ▮\n)\n", "b,", "b,"),
        ("print(▮\n    b)\n", "a,", "a,"),
        ("print(▮, b)\n", "a", "a"),
        ("x = ▮\n", "database.fetch(", "database.fetch"),
        ("if (▮\n", "a) {", "a) {"),
        ("def f():\n    # it's ▮\n", "so", "so"),
        ("go(() => {\n    x▮\n", " = 1;", " = 1;"),
    ],
)
def test_nothing_is_left_open_since_the_agent_replaces_the_signs_after_the_cursor(buffer, text, expected):
    cursor = buffer.index("▮")
    assert past_dropped_signs(text, Surroundings.of(buffer.replace("▮", ""), cursor, cursor)) == expected


def test_the_agent_gets_no_sure_part_in_a_call_and_no_version_that_keeps_its_telemetry_on():
    completer = believing("print(database.fetch(user, order, limit))", certainty=7)
    with running(service_for(completer, threshold=0.5)) as client:
        assert client.post("/infill", json={"input_prefix": "print(", "input_suffix": "\n"}).json()["content"]
        reply = client.post("/v1/completions", json={"segments": {"prefix": "print(", "suffix": "\n"}}).json()
        version = client.get("/v1/health").json()["version"]["git_describe"]
    assert reply["choices"][0]["text"] == ""
    assert version.isalpha()


def test_events_and_mistakes():
    with running(service_for(believing("x"))) as client:
        assert client.post("/v1/events", json={"type": "view", "completion_id": "a", "choice_index": 0}).is_success
        assert client.post("/v1/events", json={"type": "view"}).status_code == 400
        assert "`segments.prefix`" in client.post("/v1/completions", json={"segments": {}}).text
        other_mode = {"segments": {"prefix": "a"}, "mode": "next_edit_suggestion"}
        assert client.post("/v1/completions", json=other_mode).json()["choices"][0]["text"] == ""


def test_for_ollamas_clients_an_empty_suffix_is_the_end_of_a_file():
    with running(service_for(believing("total = 10"))) as client:
        reply = client.post("/api/generate", json={"prompt": "total", "suffix": "", "stream": False})
    assert reply.json()["response"] == " = 10"
