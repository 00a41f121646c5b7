"""Only the suggestion that was shown counts as accepted, at the place where it was shown, and once."""

import pytest
from scripted import believing
from serving import running, service_for

LINE = "total = database.fetch(user)"
REST = LINE.removeprefix("total")
SAVED = len(REST) - 1
BLOCK = "import database\nimport logging\n\nuser = database.current_user()\nlogging.info('fetching for %s', user)\n"
ABOVE = "".join(f"above_{number} = {number}\n" for number in range(100))
BELOW = "".join(f"below_{number} = {number}\n" for number in range(100))


@pytest.fixture(scope="module")
def completer():
    return believing(LINE)


@pytest.fixture
def server(completer, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr("repotune.serve.acceptance._QUICKEST_ACCEPTANCE", 0)
    with running(service_for(completer)) as client:
        yield client


def ask(server, text, path="", window_lines=1000):
    """Ask for a suggestion at the ▮ in a file's text, sending only so many lines on each side."""
    prefix, suffix = text.split("▮")
    prefix = "\n".join(prefix.split("\n")[-window_lines:])
    suffix = "\n".join(suffix.split("\n")[:window_lines])
    reply = server.post("/infill", json={"input_prefix": prefix, "input_suffix": suffix, "path": path})
    return reply.json()["content"]


def ask_as_tabby(server, prefix, path="a.py", client="ours"):
    """Ask for a suggestion, and return its id."""
    body = {"segments": {"prefix": prefix, "suffix": "\n", "filepath": path}}
    return server.post("/v1/completions", json=body, headers={"X-Client-Id": client}).json()["id"]


def select(server, completion_id, client="ours"):
    body = {"type": "select", "completion_id": completion_id}
    server.post("/v1/events", json=body, headers={"X-Client-Id": client}).raise_for_status()


def totals(server):
    [row] = server.get("/usage").json()["generation"]
    return row


def accepted_by_language(server):
    return {row["language"]: row["accepted"] for row in server.get("/usage").json()["language"]}


ACCEPTED = {
    "the only line": ("total▮", f"{LINE}▮"),
    "within a file": (f"{ABOVE}total▮\n{BELOW}", f"{ABOVE}{LINE}▮\n{BELOW}"),
    "then new lines": (f"{ABOVE}total▮\n{BELOW}", f"{ABOVE}{LINE}\n\nprint(▮)\n{BELOW}"),
    "then a move down": (f"{ABOVE}total▮\n{BLOCK}{BELOW}", f"{ABOVE}{LINE}\n{BLOCK}▮{BELOW}"),
    "under its own copy": (f"{BLOCK}{LINE}\n{BLOCK}total▮\n", f"{BLOCK}{LINE}\n{BLOCK}{LINE}▮\n"),
    "Windows line ends": ("a = 1\r\ntotal▮\r\nb = 2\r\n", f"a = 1\r\n{LINE}\r\n▮\r\nb = 2\r\n"),
}
ELSEWHERE = {
    "further up": (f"{LINE}\ntotal▮\n", f"{LINE}▮\ntotal\n"),
    "further down": (f"total▮\n{LINE}\n", f"total\n{LINE}▮\n"),
    "further up, in a copied block": (f"{BLOCK}{LINE}\n{BLOCK}total▮\n", f"{BLOCK}{LINE}▮\n{BLOCK}total\n"),
    "further down, in a copied block": (f"{BLOCK}total▮\n{BLOCK}{LINE}\n", f"{BLOCK}total\n{BLOCK}{LINE}▮\n"),
    "a file that starts otherwise": ("total▮\n", f"import database\n{LINE}▮\n"),
    "a file that differs further up": (f"a = 1\n{BLOCK}total▮\n", f"b = 2\n{BLOCK}{LINE}▮\n"),
    "a file that ends otherwise": (f"{BLOCK}total▮\na = 1\n", f"{BLOCK}{LINE}▮\nb = 2\n"),
    "a file that goes on": (f"{BLOCK}total▮\n", f"{BLOCK}{LINE}▮\n{BELOW}"),
}
EDITORS = {"whole file": {"path": "a.py"}, "no name, 20 lines": {"window_lines": 20}}


@pytest.mark.parametrize("editor", EDITORS)
@pytest.mark.parametrize("case", ACCEPTED)
def test_a_suggestion_that_is_inserted_at_its_place_counts_once(server, case, editor):
    shown_at, next_request = ACCEPTED[case]
    assert ask(server, shown_at, **EDITORS[editor]) == REST
    ask(server, next_request, **EDITORS[editor])
    ask(server, next_request, **EDITORS[editor])
    counts = totals(server)
    assert (counts["accepted"], counts["characters"]) == (1, SAVED)


@pytest.mark.parametrize("editor", EDITORS)
@pytest.mark.parametrize("case", ELSEWHERE)
def test_the_same_text_elsewhere_does_not_count(server, case, editor):
    shown_at, next_request = ELSEWHERE[case]
    assert ask(server, shown_at, **EDITORS[editor]) == REST
    ask(server, next_request, **EDITORS[editor])
    assert totals(server)["accepted"] == 0


def test_another_file_that_has_the_text_does_not_count(server):
    ask(server, "total▮\n", "a.py")
    ask(server, f"{LINE}▮\n", "b.py")
    assert totals(server)["accepted"] == 0


def test_moving_over_text_that_was_there_already_does_not_count(server):
    assert ask(server, f"total▮{REST}  # cached\n") == REST
    ask(server, f"{LINE}▮  # cached\n")
    assert totals(server)["accepted"] == 0


def test_the_same_suggestion_is_shown_anew_only_at_another_place(server):
    ask(server, "total▮\n", "a.py")
    ask(server, "total▮\n", "a.py")
    assert totals(server)["shown"] == 1
    ask(server, "total▮\n", "b.go")
    ask(server, f"{LINE}▮\n", "b.go")
    assert totals(server)["shown"] == 2
    assert accepted_by_language(server) == {"python": 0, "go": 1}


def test_an_id_that_was_never_sent_does_not_count(server):
    completion_id = ask_as_tabby(server, "total")
    select(server, "cmpl-made-up")
    select(server, "")
    assert totals(server)["accepted"] == 0
    select(server, completion_id)
    assert totals(server)["accepted"] == 1


def test_another_clients_id_does_not_count(server):
    ask_as_tabby(server, "total")
    select(server, ask_as_tabby(server, "total", client="theirs"))
    assert totals(server)["accepted"] == 0


def test_the_id_of_an_empty_answer_does_not_count(server):
    ask_as_tabby(server, "total")
    select(server, ask_as_tabby(server, LINE, "b.py"))
    assert totals(server)["accepted"] == 0


def test_an_older_id_counts_for_its_own_suggestion_and_not_for_the_latest(server):
    older_id = ask_as_tabby(server, "total", "a.py")
    ask_as_tabby(server, "total", "b.go")
    select(server, older_id)
    assert accepted_by_language(server) == {"python": 1, "go": 0}


def test_a_repeated_select_counts_once(server):
    completion_id = ask_as_tabby(server, "total")
    select(server, completion_id)
    ask_as_tabby(server, f"{LINE}\ntotal")
    select(server, completion_id)
    counts = totals(server)
    assert (counts["shown"], counts["accepted"]) == (2, 1)


def test_a_select_that_arrives_after_the_next_request_counts_once(server):
    completion_id = ask_as_tabby(server, "total")
    ask_as_tabby(server, f"{LINE}\ntotal")
    select(server, completion_id)
    counts = totals(server)
    assert (counts["shown"], counts["accepted"]) == (2, 1)


def test_a_suggestion_that_is_typed_through_counts_once_under_any_of_its_ids(server):
    first_id = ask_as_tabby(server, "total")
    second_id = ask_as_tabby(server, "total =")
    select(server, second_id)
    assert totals(server)["accepted"] == 1
    select(server, first_id)
    counts = totals(server)
    assert (counts["shown"], counts["accepted"], counts["characters"]) == (1, 1, SAVED - len(" ="))
