"""Requests that come and go while others are under way."""

import pytest
import tiny

from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import Prompt


@pytest.fixture
def engine(base, steady_steps):
    return Engine(load_model(base, tiny.CPU, "float32"), LookupDrafter(), fixed_chunk=16)


def request(engine, seed, length, tokens=24):
    return Request(Prompt(tuple(engine.tokenizer.encode(tiny.source(seed))[:length])), tokens, cancelled=lambda: False)


def test_each_answer_equals_the_one_given_alone(engine):
    requests = [request(engine, seed % 7, 20 + 25 * seed) for seed in range(11)]
    generations = []
    for asked in requests:
        generations.append(engine.add(asked))
        engine.step()
    engine.cancel(dropped := generations.pop(9))
    while not all(generation.reason for generation in generations):
        engine.step()
    alone = Engine(engine.model)
    assert [ours.tokens for ours in generations] == [alone.generate(ours.request).tokens for ours in generations]
    assert dropped.reason == "cancelled" and sum(generation.usage.accepted for generation in generations) > 0


def test_a_long_prompt_does_not_stall_a_short_one(engine):
    cold, warm = engine.stream(request(engine, 0, 400)), engine.stream(request(engine, 1, 10, tokens=5))
    *_, (reading, answered) = zip(cold, warm, strict=False)
    assert (answered.reason, reading.tokens) == ("length", [])
    assert [*cold][-1].tokens == Engine(engine.model).generate(reading.request).tokens


def test_a_failed_step_fails_all_that_shared_it_and_the_engine_goes_on(engine, monkeypatch):
    streams = [engine.stream(request(engine, seed, 30)) for seed in range(2)]
    for stream in (*streams, *streams):
        next(stream)
    with monkeypatch.context() as patch:
        patch.setattr(engine.model.decoder, "forward", lambda feeds: 1 / 0)
        for stream in streams:
            with pytest.raises(ZeroDivisionError):
                list(stream)
    assert engine.generate(request(engine, 0, 30)).reason == "length"
