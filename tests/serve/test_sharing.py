"""Several keys on one server: none learns of another's text or projects, and none can shut another out."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
import tiny
from scripted import believing, rewriting
from serving import running, service_for, wait_until

import repotune
from repotune.app.serving import front_ends
from repotune.app.serving.services import Served, load_service
from repotune.core.config.sections import ServeSettings
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.engine.jobs import Job
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.scheduler import Scheduler
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.formats import PSM
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.ownership import current_owner
from repotune.core.runs.open_model import OpenModel
from repotune.serve.keys import AccessKey, read_keys
from repotune.serve.service import Service

LINE = "total = database.fetch(user)"
KEYS = {"ann": "made-up-key-ann", "bob": "made-up-key-bob"}
ABOVE = "salary = 1\n" * 12


@pytest.fixture(autouse=True)
def no_earlier_counts(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


@pytest.fixture(scope="module")
def model(base):
    return load_model(base, tiny.CPU, "float32")


def key_of(user):
    return {"Authorization": f"Bearer made-up-key-{user}"}


def ask(client, user, prefix="total", route="/infill", **more):
    body = {"input_prefix": prefix, "input_suffix": "\n", "path": "a.py", **more}
    return client.post(route, json=body, headers=key_of(user))


def count_fed_tokens(completer):
    """Return a list that gains the number of tokens in each feed."""
    decoder = completer.engine.model.decoder
    forward = decoder.forward
    fed = []

    def counting(feeds):
        fed.extend(len(feed.ids) for feed in feeds)
        return forward(feeds)

    decoder.forward = counting
    return fed


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/infill", {"input_prefix": ABOVE + "total", "input_suffix": "\n"}),
        ("/completion", {"prompt": ABOVE, "temperature": 0}),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": ABOVE}], "temperature": 0}),
        ("/edit", {"input_prefix": ABOVE + "b = ", "input_suffix": "1\n"}),
    ],
)
def test_a_key_reuses_only_its_own_prompts(route, body):
    completer = rewriting(lambda region, _: region)
    fed = count_fed_tokens(completer)
    work = []
    with running(service_for(completer), KEYS) as client:
        for user in ("ann", "bob", "ann", "bob"):
            fed.clear()
            assert client.post(route, json=body, headers=key_of(user)).is_success
            work.append(sum(fed))
    assert work[0] == work[1] > work[2] == work[3]


def test_what_was_read_ahead_for_one_key_is_not_there_for_another():
    service = Service(OpenModel("scripted", believing(LINE), 0.0), ServeSettings())
    with running(service, KEYS) as client:
        ask(client, "ann", ABOVE + "total")
        wait_until(lambda: service.worker.scheduler.is_idle)
        replies = [ask(client, user, f"{ABOVE}{LINE}\n").json() for user in ("bob", "ann")]
    assert [reply["timings"]["cache_n"] for reply in replies] == [0, replies[1]["tokens_evaluated"] - 1]


def test_another_keys_text_and_editor_files_are_encoded_anew(monkeypatch):
    completer = believing(LINE)
    completer.builder.codebase = Codebase()
    completer.builder.layout = Layout(PSM, "qwen", 1, 128, 64, 64, 2048)
    encoded = []
    for name in ("encode", "encode_all"):
        encode = getattr(completer.engine.tokenizer, name)
        monkeypatch.setattr(completer.engine.tokenizer, name, lambda text, f=encode: encoded.append(text) or f(text))
    work = []
    with running(service_for(completer), KEYS) as client:
        for user in ("ann", "bob", "bob"):
            encoded.clear()
            ask(client, user, ABOVE + "total", input_extra=[{"filename": "b.py", "text": "bonus = 2\n"}])
            work.append([str(encoded).count(word) for word in ("salary", "bonus")])
    assert work[0] == work[1] and min(work[1]) > 0 and work[2] == [0, 0]


def add(scheduler, engine, owner, seed, length, max_tokens):
    prompt = Prompt(tuple(engine.tokenizer.encode(tiny.source(seed))[:length]))
    generation = engine.open(Request(prompt, max_tokens))
    context = copy_context()
    context.run(current_owner.set, owner)
    scheduler.add(context.run(Job, engine.generate_steps(generation)))
    return generation


def test_a_cache_that_passes_to_another_key_is_emptied(model):
    engine = Engine(model, cache_megabytes=0)  # room for one cache
    scheduler = Scheduler(interactive=True)
    anns, bobs = [add(scheduler, engine, owner, 0, 400, 4) for owner in ("ann", "bob")]
    while not scheduler.is_idle:
        scheduler.step()
    assert (bobs.usage.cached_tokens, bobs.tokens) == (0, anns.tokens)


@pytest.mark.parametrize("cache_megabytes", [1, 64])
def test_a_second_key_is_answered_before_any_long_request_ends_and_no_answer_changes(
    model, steady_steps, cache_megabytes
):
    engine = Engine(model, LookupDrafter(), cache_megabytes=cache_megabytes)
    scheduler = Scheduler(interactive=True)
    anns = [add(scheduler, engine, "ann", seed, 20, 40) for seed in range(10)]
    scheduler.step()
    scheduler.step()
    bobs = add(scheduler, engine, "bob", 11, 20, 2)
    num_ended = sum(generation.reason is not None for generation in anns)
    scheduler.step()
    scheduler.step()
    assert bobs.reason and sum(generation.reason is not None for generation in anns) == num_ended == 0
    while not scheduler.is_idle:
        scheduler.step()
    alone = Engine(model).generate_batch([generation.request for generation in anns])
    assert [generation.tokens for generation in anns] == [generation.tokens for generation in alone]


def test_keys_take_turns_at_reading_long_prompts(model):
    engine = Engine(model, fixed_chunk=16)
    scheduler = Scheduler(interactive=True)
    anns = add(scheduler, engine, "ann", 0, 400, 1)
    bobs = add(scheduler, engine, "bob", 1, 120, 1)
    while bobs.reason is None:
        scheduler.step()
    assert anns.reason is None


def test_a_key_that_fills_the_queue_loses_its_newest_place_to_another():
    completer = believing(LINE)
    decoder = completer.engine.model.decoder
    forward = decoder.forward
    opened = threading.Event()
    decoder.forward = lambda feeds: opened.wait(60) and forward(feeds)
    service = service_for(completer, queue=3)
    scheduler = service.worker.scheduler
    with running(service, KEYS) as client, ThreadPoolExecutor(5) as pool:
        anns = []
        for number in range(4):
            anns.append(pool.submit(ask, client, "ann", f"# {number}\ntotal"))
            wait_until(lambda: scheduler.running and scheduler.running[0].sequence and scheduler.num_jobs == len(anns))
        assert ask(client, "ann", "# 5\ntotal").status_code == 503
        bobs = pool.submit(ask, client, "bob")
        wait_until(lambda: bobs.done() or anns[-1].done())
        opened.set()
        assert [reply.result().status_code for reply in (*anns, bobs)] == [200, 200, 200, 503, 200]
        metrics = client.get("/metrics", headers=key_of("ann")).text
    assert "repotune_refused_total 2.0" in metrics and "repotune_queue 0.0" in metrics


def test_a_key_opens_only_the_projects_that_it_names_and_learns_nothing_of_others(undecided, tmp_path):
    source = {"ship.py": "def zq_ship_crates(count):\n    return count\n"}
    projects = {name: tiny.write_files(tmp_path / name, source) for name in ("crates", "boxes")}
    file = tmp_path / "keys"
    file.write_text("ann made-up-key-ann\nbob made-up-key-bob crates\ncy made-up-key-cy *\n")
    service = load_service(Served(str(undecided), (), projects), repotune.Settings(serve={"threshold": 0}))
    wait_until(lambda: all(project.watcher.ready.is_set() for project in service.projects.values()))
    places = ("", "/projects/crates", "/projects/boxes", "/projects/none")
    with running(service, read_keys(file, projects)) as client:
        statuses = {
            user: [client.get(f"{place}/v1/models", headers=key_of(user)).status_code for place in places]
            for user in ("ann", "bob", "cy")
        }
        assert statuses == {"ann": [200, 403, 403, 403], "bob": [403, 200, 403, 403], "cy": [200, 200, 200, 404]}
        for route in ("/health", "/stats", "/v1/health", "/usage", "/metrics", "/props", "/api/tags", "/infill"):
            for headers in ({}, key_of("bob")):
                closed, missing = [client.get(place + route, headers=headers) for place in places[2:]]
                assert (closed.status_code, closed.text) == (missing.status_code, missing.text)

        assert ask(client, "cy", "total = zq_ship", "/projects/boxes/infill").json()["content"]
        for user, place, count in (("cy", "/projects/boxes", 1), ("ann", "", 0), ("bob", "/projects/crates", 0)):
            assert len(client.get(f"{place}/usage", headers=key_of(user)).json()["day"]) == count
            assert f"repotune_shown_total {count}.0" in client.get(f"{place}/metrics", headers=key_of(user)).text
        assert "repotune_request_seconds_count 1.0" in client.get("/metrics", headers=key_of("cy")).text


def test_a_model_that_learned_the_main_project_answers_no_key_that_cannot_open_that(fitted, tmp_path):
    projects = {"crates": tiny.write_files(tmp_path / "crates", {"ship.py": "x = 1\n"})}
    keys = [AccessKey("bob", KEYS["bob"], frozenset(projects))]
    with socket.create_server(("127.0.0.1", 0)) as taken:  # so that nothing is served if the refusal is missing
        settings = repotune.Settings(serve={"port": taken.getsockname()[1]})
        with pytest.raises(repotune.ConfigError, match="bob opens crates but not the main project"):
            front_ends.serve(str(fitted.folder), [], settings, keys, projects)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann made-up-key-1 made-up-key-2", "Line 1 .* not served"),
        (": made-up-key-1", "Line 1"),
        ("# padding\n" * 100_001, "over 1,000,000 bytes"),
    ],
    ids=["unknown project", "no name", "too large"],
)
def test_a_bad_file_of_keys_is_refused_without_quoting_one(tmp_path, text, message):
    file = tmp_path / "keys"
    file.write_text(text)
    with pytest.raises(repotune.ConfigError, match=message) as refusal:
        read_keys(file, ["crates"])
    assert "made-up" not in str(refusal.value)
