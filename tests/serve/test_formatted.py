import pytest

from repotune.core.prompt.context.snippets import Snippet
from repotune.serve.formatted import Cursor, take_apart


@pytest.mark.parametrize(
    "form",
    [
        "<|fim_prefix|>{p}<|fim_suffix|>{s}<|fim_middle|>",
        "<fim_prefix>{p}<fim_suffix>{s}<fim_middle>",
        "<fim_suffix>{s}<fim_prefix>{p}<fim_middle>",
        "<｜fim▁begin｜>{p}<｜fim▁hole｜>{s}<｜fim▁end｜>",
        "<PRE> {p} <SUF>{s} <MID>",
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
