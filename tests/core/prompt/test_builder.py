from dataclasses import replace
from itertools import pairwise

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from repotune.core.corpus.document import Document, Hole
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.sharing import shared_length
from repotune.core.prompt.window import Window

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
LAYOUT = Layout("qwen", "suffix_first", 6, 200, 40, 150, 1024)
TEXT = tiny.source(0, 30)
CODEBASE = Codebase([Document(f"{number}.py", "python", tiny.source(number)) for number in range(1, 6)])
OPENING = "<|repo_name|>myproject\n<|file_sep|>b.py\nother\n<|file_sep|>filename\n"


def builder(**changes):
    return PromptBuilder(TOKENIZER, replace(LAYOUT, **changes), CODEBASE)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"order": "prefix_first", "lead_lines": 1}, OPENING + "<|fim_prefix|>a\n<|fim_suffix|>\nc<|fim_middle|>b = "),
        ({"order": "prefix_first", "lead_lines": 0}, OPENING + "<|fim_prefix|>a\nb = <|fim_suffix|>\nc<|fim_middle|>"),
        ({"lead_lines": 1}, OPENING + "<|fim_suffix|>\nc<|fim_prefix|>a\n<|fim_middle|>b = "),
        ({"whole_lead": True}, OPENING + "<|fim_suffix|>\nc<|fim_prefix|><|fim_middle|>a\nb = "),
        ({"whole_lead": True, "lead_lines": 0}, OPENING + "<|fim_suffix|>\nc<|fim_prefix|>a\nb = <|fim_middle|>"),
        (
            {"whole_lead": True, "cursor_context": True},
            "<|repo_name|>myproject\n<|file_sep|>filename\n<|fim_suffix|>\nc<|file_sep|>b.py\nother\n"
            "<|file_sep|>a.py\n<|fim_prefix|>a\nb = ",
        ),
        (
            {"order": "prefix_first", "lead_lines": 1, "cursor_context": True},
            OPENING.replace("filename", "a.py") + "<|fim_prefix|>a\n<|fim_suffix|>\nc<|fim_middle|>b = ",
        ),
        ({"family": None}, "\n# b.py\nother\n\n# a.py\na\nb = "),
    ],
)
def test_the_layouts(changes, expected):
    prompt = builder(**changes).prompt(
        Hole.at_cursor("a\nb = ", "\nc", "a.py"), 8, Window(0, (Snippet("b.py", "other\n"),)), heal=False
    )
    assert TOKENIZER.decode(prompt.ids) == expected


LEADS = [{"lead_lines": 6}, {"lead_lines": 1, "whole_lead": True}]


@pytest.mark.parametrize("lead", LEADS)
def test_typing_only_appends_and_windows_hold_still_as_the_cursor_moves(lead):
    build, end = builder(**lead), TEXT.index("\n", 3000)
    start = TEXT.rindex("\n", 0, end) + 1
    typing = [build.prompt(Hole.at_cursor(TEXT[:cursor], TEXT[end:]), 8).ids for cursor in range(start, end)]
    assert all(len(new) - shared_length(old, new) <= 4 for old, new in pairwise(typing))

    lines = [offset + 1 for offset in range(2000, len(TEXT) - 1) if TEXT[offset] == "\n"]
    windows = [build.window(Hole(TEXT, cursor, cursor)) for cursor in lines]
    assert sum(old != new for old, new in pairwise(windows)) < len(lines) / 3
    assert len(set(windows)) == len({window.start for window in windows}) > 3  # one retrieval a window
    assert all(window.snippets for window in windows)


@pytest.mark.parametrize("lead", [*LEADS, {"family": None}])
def test_with_cursor_context_typing_only_appends_and_each_line_has_its_own_snippets(lead):
    build, end = builder(cursor_context=True, **lead), TEXT.index("\n", 3000)
    start = TEXT.rindex("\n", 0, end) + 1
    typing = [build.prompt(Hole.at_cursor(TEXT[:cursor], TEXT[end:]), 8).ids for cursor in range(start, end)]
    assert all(len(new) - shared_length(old, new) <= 4 for old, new in pairwise(typing))
    here, below = (build.window(Hole(TEXT, cursor, cursor)).snippets for cursor in (end, end + 1))
    assert here and below and here != below


@pytest.mark.parametrize("lead", [*LEADS, {"family": None}])
def test_typing_in_a_line_too_long_for_the_prompt_mostly_keeps_the_cache(lead):
    build, line = builder(**lead), "values = [" + ", ".join(map(str, range(1000, 1500)))
    holes = [Hole.at_cursor(TEXT[:500] + line[:cursor], "]\n" + TEXT) for cursor in range(2800, 3000)]
    typing = [build.prompt(hole, 8).ids for hole in holes]
    assert max(map(len, typing)) <= 1016
    assert sum(len(new) - shared_length(old, new) > 4 for old, new in pairwise(typing)) <= 2


def test_a_holes_own_file_is_never_retrieved_for_it():
    """The indexed copy holds the answer."""
    text = tiny.source(1)
    cursor = text.rindex("fetch")

    def retrieved_from(path):
        return {snippet.path for snippet in builder().window(Hole(text, cursor, cursor, path)).snippets}

    assert "1.py" in retrieved_from("2.py")
    assert "1.py" not in retrieved_from("1.py")


def test_ids_do_not_depend_on_how_much_of_the_file_an_editor_sends():
    whole, cut = (builder().prompt(Hole.at_cursor(TEXT[start:5000], TEXT[5000:]), 8) for start in (0, 1777))
    assert whole == cut


@given(st.integers(0, len(TEXT) - 1), st.integers(0, 80), st.sampled_from([0, 1, 6]))
def test_the_middle_has_no_say_in_the_prompt(start, length, lead_lines):
    hole, build = Hole(TEXT, start, min(len(TEXT), start + length)), builder(lead_lines=lead_lines)
    assert build.prompt(hole, 8) == build.prompt(Hole.at_cursor(hole.prefix, hole.suffix), 8)


@given(st.text(max_size=300), st.text(max_size=300), st.integers(12, 200), st.sampled_from([*LEADS, {"lead_lines": 0}]))
def test_the_limit_holds_on_real_token_counts(prefix, suffix, limit, lead):
    assert len(builder(limit=limit, **lead).prompt(Hole.at_cursor(prefix, suffix), 4).ids) <= limit - 4


@pytest.mark.parametrize("lead_lines", [0, 6])
@pytest.mark.parametrize("order", ["prefix_first", "suffix_first"])
def test_a_tight_limit_takes_the_far_ends_and_keeps_markers_middle_and_end(order, lead_lines):
    prefix = "0123456789" * 10  # a token a digit
    hole = Hole(prefix + "2468" + "97531" * 20, 100, 104)
    fim_example = builder(limit=32, order=order, lead_lines=lead_lines).fim_example(hole, Window(0))
    text = TOKENIZER.decode(fim_example.ids)
    assert len(fim_example.ids) == 32
    assert TOKENIZER.decode(fim_example.ids[fim_example.middle_start :]) == "2468" + tiny.END
    assert all(part in text for part in ("<|fim_prefix|>", "<|fim_suffix|>975", "<|fim_middle|>", "0123456789"))


@pytest.mark.parametrize("lead", LEADS)
def test_training_shows_the_model_what_serving_will(lead):
    build, cursor = builder(**lead), TEXT.index("fetch", 3000) + 3
    hole = Hole(TEXT, cursor, TEXT.index("\n", cursor))
    prompt, fim_example = build.prompt(hole, 8), build.fim_example(hole, build.window(hole))
    assert fim_example.ids[: len(prompt.ids)] == prompt.ids
    assert TOKENIZER.decode(fim_example.ids[len(prompt.ids) : -1]) == prompt.typed.decode() + hole.middle
