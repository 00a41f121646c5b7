import itertools

import pytest
import tiny
from scripted import weighing

from repotune.core.corpus.document import Document
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.engine import Engine
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.engine.offered import Offer
from repotune.core.engine.scheduler import run_all, run_one
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.formats import PREFIX_ONLY
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.ownership import current_owner

# Greedy decoding takes the `a`, after which each ending is less likely than the one line that starts with `b`.
FORKED = {"x = a1": 0.22, "x = a2": 0.2, "x = a3": 0.18, "x = b7": 0.4}
MANUAL = Options(is_manual=True)


def test_the_likeliest_line_wins_over_the_likeliest_token():
    found = weighing(FORKED).complete("x = ", "\n")
    assert (found.text, found.alternatives) == ("b7", ("a1", "a2"))
    assert found.confidence == pytest.approx(0.4, abs=0.01)


def test_an_answer_is_given_even_if_no_line_is_likely():
    lines = {f"x = {''.join(letters)}": 1 / 81 for letters in itertools.product("abc", repeat=4)}
    assert "x = " + weighing(lines).complete("x = ", "\n").text in lines


def test_only_the_best_line_goes_on_into_its_block():
    found = weighing({"if a:\n    go()": 0.7, "if b:\n    stop()": 0.3}).complete("if ", "\n")
    assert (found.text, found.alternatives) == ("a:\n    go()", ("b:",))


def test_a_manual_request_answers_where_the_line_seems_finished():
    completer = weighing({"x = 1": 0.985, "x = 1 + y": 0.015})
    assert completer.complete("x = 1", "\n").text == ""
    assert completer.complete("x = 1", "\n", options=MANUAL).text == " + y"


def test_a_key_that_rules_out_the_first_line_brings_the_next_without_the_model():
    completer = weighing({"x = alpha(1)": 0.7, "x = beta(2)": 0.3})
    editor = Options(threshold=0.6)
    assert completer.complete("x = ", "\n", options=editor).text == "alpha(1)"
    run_one(completer.read_ahead_steps("x = ", "\n", "", ()))
    then = completer.complete("x = b", "\n", options=editor)
    assert (then.text, then.usage.steps, then.typed_through) == ("eta(2)", 0, False)


def test_one_key_does_not_find_what_was_worked_out_for_another():
    completer = weighing(FORKED)
    steps = []
    for owner in ("first", "first", "second"):
        token = current_owner.set(owner)
        steps.append(completer.complete("x = ", "\n").usage.steps)
        current_owner.reset(token)
    assert steps[0] == steps[2] > steps[1] == 0


@pytest.mark.parametrize(
    ("line", "names", "expected"),
    [
        ("db.", [], "fetch()"),
        ("db.", ["find", "close"], "find()"),
        ("db.f", ["find(key)"], "ind()"),
        ("db.fe", ["find"], "tch()"),
    ],
)
def test_a_member_that_the_language_server_offers_ranks_higher(line, names, expected):
    completer = weighing({"db.fetch()": 0.7, "db.find()": 0.3})
    completer.complete(line, "\n")  # what is remembered of this must not answer for the names
    assert run_one(completer.complete_steps(line, "\n", "", Options(), names=names)).text == expected


def test_a_member_that_it_does_not_know_stays_possible():
    completer = weighing({"db.fetch()": 0.995, "db.find()": 0.005})
    assert run_one(completer.complete_steps("db.", "\n", "", Options(), names=["find"])).text == "fetch()"


@pytest.mark.parametrize(
    ("written", "allowed"),
    [(b"", True), (b"tch", True), (b"tch_all(", True), (b"tch(", False), (b"tch_allx", False), (b"(", False)],
)
def test_an_offered_name_counts_only_whole(written, allowed):
    assert Offer.at("db.fe", ["fetch_all", "find"]).allows(written) == allowed


def cursors():
    text = tiny.source(50, 3)
    return [(text[:end], "\n", "new.py") for end in range(len(text) // 2, len(text) // 2 + 90, 6)]


def completer_of(model, drafter=None):
    files = [Document(f"{seed}.py", "python", tiny.source(seed)) for seed in range(3)]
    layout = Layout(PREFIX_ONLY, None, 1, 96, 0, 96, 512, blend=True)
    return Completer(Engine(model, drafter), PromptBuilder(model.tokenizer, layout, Codebase(files)))


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_trees_drafts_memory_and_batches_change_no_answer(base, steady_steps, precision):
    model = load_model(base, tiny.CPU, precision)
    fast = completer_of(model, LookupDrafter())
    answers = [fast.complete(*cursor, MANUAL) for cursor in cursors()]
    fast.forget()
    batched = run_all([fast.complete_steps(*cursor, MANUAL) for cursor in cursors()])

    model.decoder.can_branch = False
    slow = completer_of(model)
    num_slow_steps = 0
    for cursor, *found in zip(cursors(), answers, batched, strict=True):
        slow.forget()
        expected = slow.complete(*cursor, MANUAL)
        num_slow_steps += expected.usage.steps
        for answer in found:
            assert (answer.text, answer.alternatives) == (expected.text, expected.alternatives)
            assert answer.confidence == pytest.approx(expected.confidence, rel=1e-3)
    assert sum(len(answer.alternatives) for answer in answers) > len(answers) / 2
    assert sum(answer.usage.accepted for answer in answers)
    assert sum(answer.usage.steps for answer in answers) < num_slow_steps / 2
