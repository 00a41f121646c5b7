"""Jobs that come and go while others are under way."""

import pytest
import tiny

from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.engine.jobs import Job
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.scheduler import QueueFull, Scheduler, Spare
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import Prompt

CHUNK = 16


@pytest.fixture(scope="module")
def model(base):
    return load_model(base, tiny.CPU, "float32")


@pytest.fixture
def engine(model, steady_steps):
    return Engine(model, LookupDrafter(), fixed_chunk=CHUNK)


@pytest.fixture
def scheduler():
    return Scheduler(interactive=True)


def request(engine, seed, length, tokens=24):
    return Request(Prompt(tuple(engine.tokenizer.encode(tiny.source(seed))[:length])), tokens)


def add(scheduler, engine, asked):
    generation = engine.open(asked)
    job = Job(engine.generate_steps(generation))
    scheduler.add(job)
    return job, generation


def finish(scheduler):
    while not scheduler.is_idle:
        assert scheduler.wait_for_work()
        scheduler.step()


def alone(generation, model):
    return Engine(model).generate(generation.request).tokens


def test_each_answer_equals_the_one_given_alone(scheduler, engine, model):
    added = []
    for seed in range(11):
        added.append(add(scheduler, engine, request(engine, seed % 7, 20 + 25 * seed)))
        scheduler.step()
    dropped, _ = added.pop(9)
    scheduler.cancel(dropped)
    finish(scheduler)
    generations = [generation for _, generation in added]
    assert [ours.tokens for ours in generations] == [alone(ours, model) for ours in generations]
    assert dropped.outcome.cancelled()
    assert sum(generation.usage.accepted for generation in generations) > 0


def test_a_long_prompt_does_not_stall_a_short_one(scheduler, engine, model):
    _, long = add(scheduler, engine, request(engine, 0, 400))
    short_job, short = add(scheduler, engine, request(engine, 1, 10, tokens=5))
    while not short_job.outcome.done():
        scheduler.step()
    assert (short.reason, long.tokens) == ("length", [])
    finish(scheduler)
    assert long.tokens == alone(long, model)


def test_a_scoring_pass_is_read_in_chunks_beside_other_jobs(scheduler, engine, model):
    ids = request(engine, 0, 400).prompt.ids
    scoring = Job(engine.logits_steps(ids, 390))
    scheduler.add(scoring)
    for _ in range(3):  # these take it into the tokens whose logits it wants
        scheduler.step()
    short_job, _ = add(scheduler, engine, request(engine, 1, 10, tokens=5))
    while not short_job.outcome.done():
        scheduler.step()
    assert not scoring.outcome.done()
    finish(scheduler)
    assert scoring.outcome.result() == pytest.approx(Engine(model).logits(ids, 390), abs=1e-3)


def test_a_job_of_many_sequences_takes_turns_with_a_later_one(scheduler, engine):
    scored = []

    def score_three():
        for seed in range(3):
            scored.append((yield from engine.logits_steps(request(engine, seed, 100).prompt.ids, 1)))

    scheduler.add(Job(score_three()))
    _, later = add(scheduler, engine, request(engine, 5, 200, tokens=1))
    while later.reason is None:
        scheduler.step()
    assert len(scored) == 1


def test_short_requests_take_little_memory_so_more_of_them_run_at_once(scheduler, model):
    engine = Engine(model, cache_megabytes=1)  # 1,024 tokens
    requests = [request(engine, seed, 20, tokens=30) for seed in range(6)]
    generations = [add(scheduler, engine, asked)[1] for asked in requests]
    scheduler.step()
    assert [generation.usage.steps for generation in generations] == [1, 1, 1, 1, 0, 0]
    outgrowing = Request(Prompt(requests[0].prompt.ids + request(engine, 9, 400).prompt.ids), 30)
    generations.append(add(scheduler, engine, outgrowing)[1])
    finish(scheduler)
    assert [ours.tokens for ours in generations] == [alone(ours, model) for ours in generations]


@pytest.mark.parametrize("num_steps", range(8))
def test_cancelled_work_takes_no_further_step_and_leaves_the_cache_valid(scheduler, model, num_steps):
    engine = Engine(model, fixed_chunk=96)
    job, dropped = add(scheduler, engine, request(engine, 4, 400, tokens=30))
    for _ in range(num_steps):
        scheduler.step()
    num_written = len(dropped.tokens)
    scheduler.cancel(job)
    finish(scheduler)
    assert job.outcome.cancelled()
    assert len(dropped.tokens) == num_written
    again = engine.generate(dropped.request)
    assert again.tokens == alone(dropped, model)
    assert again.usage.cached_tokens == (96 * num_steps if num_steps <= 4 else 399)  # nothing is read twice


def test_a_failed_step_fails_only_the_jobs_of_its_engine_which_then_goes_on(scheduler, engine, base, monkeypatch):
    other_engine = Engine(load_model(base, tiny.CPU, "float32"))
    failing = [add(scheduler, engine, request(engine, seed, 30))[0] for seed in range(2)]
    _, elsewhere = add(scheduler, other_engine, request(engine, 2, 30))
    scheduler.step()
    with monkeypatch.context() as patch:
        patch.setattr(engine.model.decoder, "forward", lambda feeds: 1 / 0)
        finish(scheduler)
    assert [type(job.outcome.exception()) for job in failing] == [ZeroDivisionError] * 2
    assert elsewhere.reason == "length"
    assert engine.generate(request(engine, 0, 30)).reason == "length"


def test_a_job_that_replaces_a_waiting_one_gets_its_place_in_a_full_queue(engine):
    scheduler = Scheduler(interactive=True, max_waiting=1)
    older, _ = add(scheduler, engine, request(engine, 0, 30))
    newer = Job(engine.logits_steps([5, 6], 1))
    with pytest.raises(QueueFull):
        scheduler.add(newer)
    scheduler.add(newer, replaces=lambda job: job is older)
    assert older.outcome.cancelled()
    assert list(scheduler.waiting) == [newer]


def test_spare_work_waits_for_all_other_jobs_and_pauses_for_a_new_one(scheduler, engine):
    guess = request(engine, 0, 400).prompt.ids
    spare = Job(engine.read_ahead_steps(guess))
    scheduler.add_spare(spare)
    _, first = add(scheduler, engine, request(engine, 1, 10, tokens=5))
    while engine.caches.longest_shared(guess) < CHUNK:
        scheduler.step()
    assert (first.reason, scheduler.num_jobs) == ("length", 0)
    num_read = engine.caches.longest_shared(guess)
    assert num_read < 3 * CHUNK

    _, second = add(scheduler, engine, request(engine, 2, 10, tokens=5))
    while scheduler.num_jobs:
        scheduler.step()
    assert second.reason == "length" and engine.caches.longest_shared(guess) <= num_read
    finish(scheduler)
    assert spare.outcome.done() and engine.caches.longest_shared(guess) == len(guess)


def test_the_most_useful_spare_work_goes_first_and_each_takes_the_place_of_its_like(scheduler):
    done = []

    def work(name):
        yield None
        done.append(name)

    for name, kind, subject in [
        ("trial a", Spare.TRIAL, "a"),
        ("trial b", Spare.TRIAL, "b"),
        ("old file", Spare.FILE, None),
        ("file", Spare.FILE, None),
        ("guess", Spare.GUESS, None),
    ]:
        scheduler.add_spare(Job(work(name)), kind, subject)
    finish(scheduler)
    assert done == ["guess", "file", "trial a", "trial b"]


def test_a_request_ends_a_step_of_spare_work_at_the_next_layer(scheduler, engine, monkeypatch):
    guess = request(engine, 0, 400).prompt.ids
    scheduler.add_spare(Job(engine.read_ahead_steps(guess)))
    forward = engine.model.decoder.forward

    def as_a_key_arrives(feeds):
        add(scheduler, engine, request(engine, 1, 10, tokens=5))
        return forward(feeds)

    with monkeypatch.context() as patch:
        patch.setattr(engine.model.decoder, "forward", as_a_key_arrives)
        scheduler.step()
    assert engine.caches.longest_shared(guess) == 0
    finish(scheduler)
    assert engine.logits(guess, 1) == pytest.approx(Engine(engine.model).logits(guess, 1), abs=1e-4)
