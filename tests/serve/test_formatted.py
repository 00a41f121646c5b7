from random import Random

import pytest

from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import FAMILIES
from repotune.serve.formatted import Cursor, take_apart


@pytest.mark.parametrize(
    "form",
    [
        "<|fim_prefix|>{p}<|fim_suffix|>{s}<|fim_middle|>",
        "<fim_prefix>{p}<fim_suffix>{s}<fim_middle>",
        "<fim_suffix>{s}<fim_prefix>{p}<fim_middle>",
        "<｜fim▁begin｜>{p}<｜fim▁hole｜>{s}<｜fim▁end｜>",
        "<PRE> {p} <SUF>{s} <MID>",
        "<PRE> \n{p} <SUF> {s} <MID>",
        "[SUFFIX]{s}[PREFIX]{p}",
    ],
)
def test_each_family(form):
    assert take_apart(form.format(p=" a = ", s="\nb \n")) == Cursor(" a = ", "\nb \n")


@pytest.mark.parametrize(
    "opening",
    [
        "<|repo_name|>r\n<|file_sep|>b.py\nother\n<|file_sep|>a.py\n<|fim_prefix|>",
        "<|fim_prefix|><|repo_name|>r\n<|file_sep|>b.py\nother\n<|file_sep|>a.py\n",
    ],
)
def test_other_files_are_told_from_the_current_one(opening):
    expected = Cursor("x", "y", "a.py", (Snippet("b.py", "other\n"),))
    assert take_apart(opening + "x<|fim_suffix|>y<|fim_middle|>") == expected


@pytest.mark.parametrize(
    "text", ["def f():", 'A = ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]', "x[SUFFIX], x[PREFIX]"]
)
def test_code_that_mentions_markers_is_text(text):
    assert take_apart(text) is None


def test_any_jumble_of_markers_gives_only_text_that_was_sent():
    random = Random(0)
    others = ["<|repo_name|>", "<|file_sep|>", "<PRE>", " <SUF> ", " \n", "\n", "a", "b"]
    num_cursors = 0
    for _ in range(5000):
        family = random.choice(FAMILIES)
        pieces = [(marker or "").replace("▁<", " <") for marker in (family.prefix, family.suffix, family.middle)]
        for other in random.choices(others, k=4):
            pieces.insert(random.randrange(len(pieces)), other)
        prompt = "".join(pieces)
        if cursor := take_apart(prompt):
            num_cursors += 1
            assert cursor.prefix in prompt and cursor.suffix in prompt
    assert num_cursors > 4000


def test_twinnys_context_comes_straight_after_the_marker():
    assert take_apart("<PRE>/* b.js */ \nf( <SUF> )\n <MID>") == Cursor("/* b.js */ \nf(", ")\n")
    assert take_apart("<PRE>f( <SUF>)\n <MID>") == Cursor("f(", ")\n")
    assert take_apart("<PRE> a \nf( <SUF> + 1) <MID>") == Cursor("a \nf(", " + 1)")
