import pytest
import tiny
from scripted import rewriting

from repotune.core.corpus.languages import Languages
from repotune.features.edits.changes import Change, EditContext
from repotune.features.edits.replays import replays
from repotune.features.edits.rewriter import Rewriter
from repotune.features.edits.scoring import Rewrite, choose_edit_threshold, repeat_last, score_edits
from repotune.features.edits.steps import EditCase

pytestmark = pytest.mark.usefixtures("steady_steps")

TEXT = tiny.source(0, 2)


def whole(text, *history):
    return EditContext(text, 0, len(text), 0, "a.py", history)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace("logging\n", "os\n", 1),
        lambda text: text.replace("return total", "return total, 1"),
        lambda text: text + "done()\n",
        lambda text: text.removesuffix("    return total\n"),
    ],
)
def test_a_rewrite_takes_few_steps_since_the_region_is_the_draft(rewrite):
    completion = Rewriter(rewriting(lambda region, _: rewrite(region))).rewrite(whole(TEXT), 0.5)
    assert completion.text == rewrite(TEXT)
    assert completion.usage.steps <= max(12, completion.usage.written_tokens / 4)


def test_the_region_stays_where_the_model_would_copy_is_unsure_or_runs_on():
    changing = lambda region, _: region.replace("total", "sum")  # noqa: E731
    assert Rewriter(rewriting(lambda region, _: region)).rewrite(whole(TEXT), 0).text == TEXT
    assert Rewriter(rewriting(changing, certainty=8)).rewrite(whole(TEXT), 0.5).text == TEXT
    assert Rewriter(rewriting(changing, certainty=12)).rewrite(whole(TEXT), 0.5).text != TEXT
    assert Rewriter(rewriting(lambda region, _: "x = 1\n" * 500)).rewrite(whole(TEXT), 0).text == TEXT


def test_of_a_long_region_only_the_lines_near_the_cursor_are_rewritten():
    completion = Rewriter(rewriting(lambda region, _: region[:2] + region[2:].upper())).rewrite(
        EditContext("a\n" * 99, 0, 198, 100), 0
    )
    assert completion.text == "a\n" * 38 + "A\n" * 25 + "a\n" * 36


@pytest.mark.parametrize(
    ("old", "new", "region", "expected"),
    [
        ("x = n + n\n", "x = count + count\n", "f(n, name)\n", "f(count, name)\n"),
        ("f(a)\n", "f(a, b)\n", "f(a, b)\ng(a)\n", "f(a, b)\ng(a, b)\n"),
        ("f(a, b)\n", "f(a)\n", "g(c, b)\n", "g(c)\n"),
        ("go()\nlog()\n", "go()\n", "stop()\nlog()\n", "stop()\n"),
    ],
)
def test_the_baseline_repeats_the_last_replacement(old, new, region, expected):
    assert repeat_last(whole(region, Change(old, new))) == expected


@pytest.mark.parametrize(
    ("old", "new", "region", "expected"),
    [
        ("run(a)\n", "run(a, fast=True)\n", "x = run(b[0], g(c))\n", "x = run(b[0], g(c), fast=True)\n"),
        ("a: Optional[int]\n", "a: int | None\n", "b: Optional[list[str]]\n", "b: list[str] | None\n"),
        ("go()\n", "go()\nlog()\n", "if a:\n    go()\n", "if a:\n    go()\n    log()\n"),
        ('fail(3, "x")\n', 'Error{code: 3, text: "x"}\n', "fail(n, f(a, b))\n", "Error{code: n, text: f(a, b)}\n"),
        ("a.size = 1\n", "a.size = 1\nlog(a)\n", "  b.size = 1\n", "  b.size = 1\n  log(b)\n"),
    ],
)
def test_an_older_edit_is_replayed_around_other_text_and_only_once(old, new, region, expected):
    history = [Change(old, new), Change("other\n", "else\n")]
    assert replays(history, region)[0].text == expected and not replays(history, expected)


@pytest.mark.parametrize(
    ("old", "new", "region", "expected"),
    [
        ("step = 0\n", "number = 0\n", "plan(step=step)  # one step\n", "plan(step=number)  # one step\n"),
        ("match kind:\n", "match self.kind:\n", "if kind == other.kind:\n", "if self.kind == other.kind:\n"),
        ("from a import Duck, Model\n", "from a import Model, Web\n", "use(Duck())\n", "use(Web())\n"),
        ("Handler[Session]\n", "Handler[*Session]\n", "plain[Session](a[0])\n", "plain[*Session](a[0])\n"),
        ("a = 1\nretry_count = 0\n", "a = 1\n", "run()\nretry_count += 1\n", "run()\n"),
    ],
)
def test_an_edit_is_replayed_where_its_name_has_another_role(old, new, region, expected):
    assert expected in [replay.text for replay in replays([Change(old, new)], region)[:3]]


def test_a_replay_that_finishes_a_rename_outranks_a_newer_one_that_breaks_brackets():
    history = [Change("use(old)\n", "use(new)\n"), Change("x = wrap(1)\n", "x = 1\n")]
    assert [replay.text for replay in replays(history, "f(old)\nwrap(\n")][:2] == ["f(new)\nwrap(\n", "f(old)\n\n"]


def test_a_replay_neither_empties_a_region_nor_only_spaces_it():
    assert replays([Change("a\n", "a\nb\n"), Change("import os\nimport re\n", "import os\n")], "import re\n") == []
    assert replays([Change("f(a,b)\n", "f(a, b)\n")], "g(a,b)\n") == []


def test_the_model_decides_on_a_replay():
    context = whole("f(n)\n", Change("n = 1\n", "count = 1\n"))
    assert Rewriter(rewriting(lambda text, _: text)).rewrite(context, 0.5).text == "f(n)\n"
    assert Rewriter(rewriting(lambda text, _: "f(count)\n", certainty=7)).rewrite(context, 0.5).text == "f(count)\n"


def test_scores_and_the_threshold():
    due = EditCase(whole("a = 1\n"), "a = 2\n", "python", "c")
    quiet = EditCase(whole("a = 1\n"), "a = 1\n", "python", "c")
    answers = [Rewrite(due, "a = 2\n", 0.9), Rewrite(due, "a = (\n", 0.2), Rewrite(quiet, "a = 3\n", 0.4)]
    answers += [Rewrite(quiet, "a = 1\n", 0)] * 3
    scores = score_edits(answers, Languages())
    assert [*vars(scores.systems["tuned"]).values()] == pytest.approx([1 / 2, 1 / 4, 1 / 3, 2 / 3])
    assert [*vars(scores.systems["no_change"]).values()] == [0, 0, None, None]
    assert 0.4 < choose_edit_threshold(answers) <= 0.9
