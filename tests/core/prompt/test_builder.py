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
from repotune.core.prompt.formats import (
    FORMATS,
    LLAMA_PSM,
    LLAMA_SPM,
    LLAMA_SPM_WHOLE_LEAD,
    PREFIX_ONLY,
    PSM,
    PSM_WITH_PATH,
    SPM,
    SPM_CONTINUOUS,
    SPM_WITH_PATH,
)
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.sharing import shared_length
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.prompt.window import Window

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
LAYOUT = Layout(SPM_CONTINUOUS, "qwen", 1, 200, 40, 150, 1024)
TEXT = tiny.source(0, 30)
CODEBASE = Codebase([Document(f"{number}.py", "python", tiny.source(number)) for number in range(1, 6)])
NAMED = "<|repo_name|>myproject\n<|file_sep|>b.py\nother\n<|file_sep|>a.py\n"
UNNAMED = NAMED.replace("a.py", "filename")
CONTINUOUS = (
    "<|repo_name|>myproject\n<|file_sep|>filename\n<|fim_suffix|>\nc<|file_sep|>b.py\nother\n<|file_sep|>a.py\n"
)
EXPECTED = [
    (SPM_CONTINUOUS, 1, CONTINUOUS + "<|fim_prefix|>a\nb = "),
    (SPM_CONTINUOUS, 0, CONTINUOUS + "<|fim_prefix|>a\nb = <|fim_middle|>"),
    (PSM, 1, NAMED + "<|fim_prefix|>a\n<|fim_suffix|>\nc<|fim_middle|>b = "),
    (SPM, 1, NAMED + "<|fim_suffix|>\nc<|fim_prefix|>a\n<|fim_middle|>b = "),
    (PSM_WITH_PATH, 1, NAMED + "<|fim_prefix|>a\n<|fim_suffix|>\nc<|fim_middle|>b = "),
    (SPM_WITH_PATH, 1, NAMED + "<|fim_suffix|>\nc<|fim_prefix|>a\n<|fim_middle|>b = "),
    (LLAMA_PSM, 1, UNNAMED + "<|fim_prefix|>a\n<|fim_suffix|>\nc<|fim_middle|>b = "),
    (LLAMA_PSM, 0, UNNAMED + "<|fim_prefix|>a\nb = <|fim_suffix|>\nc<|fim_middle|>"),
    (LLAMA_SPM, 1, UNNAMED + "<|fim_suffix|>\nc<|fim_prefix|>a\n<|fim_middle|>b = "),
    (LLAMA_SPM_WHOLE_LEAD, 1, UNNAMED + "<|fim_suffix|>\nc<|fim_prefix|><|fim_middle|>a\nb = "),
    (LLAMA_SPM_WHOLE_LEAD, 0, UNNAMED + "<|fim_suffix|>\nc<|fim_prefix|>a\nb = <|fim_middle|>"),
    (PREFIX_ONLY, 1, "\n# b.py\nother\n\n# a.py\na\nb = "),
]
LEADS = [{"format": SPM_CONTINUOUS}, {"format": PSM}, {"format": SPM, "lead_lines": 6}]
NO_MARKERS = {"format": PREFIX_ONLY, "family": None}


def builder(**changes):
    return PromptBuilder(TOKENIZER, replace(LAYOUT, **changes), CODEBASE)


@pytest.mark.parametrize(("prompt_format", "lead_lines", "expected"), EXPECTED)
def test_each_format_has_its_order_of_tokens(prompt_format, lead_lines, expected):
    family = None if prompt_format == PREFIX_ONLY else "qwen"
    build = builder(format=prompt_format, family=family, lead_lines=lead_lines)
    window = Window(0, (Snippet("b.py", "other\n"),))
    prompt = build.prompt(Hole.at_cursor("a\nb = ", "\nc", "a.py"), 8, window, heal=False)
    assert TOKENIZER.decode(prompt.ids) == expected


def test_no_format_is_without_an_example():
    assert {prompt_format for prompt_format, _, _ in EXPECTED} == set(FORMATS)


@pytest.mark.parametrize("lead", LEADS)
def test_windows_hold_still_as_the_cursor_moves(lead):
    build = builder(retrieved_tokens=0, **lead)
    lines = [offset + 1 for offset in range(2000, len(TEXT) - 1) if TEXT[offset] == "\n"]
    starts = [build.window(Hole(TEXT, cursor, cursor)).start for cursor in lines]
    assert sum(old != new for old, new in pairwise(starts)) < len(lines) / 3
    assert len(set(starts)) > 3


@pytest.mark.parametrize("lead", [*LEADS, NO_MARKERS])
def test_typing_only_appends_and_each_line_has_its_own_snippets(lead):
    build = builder(**lead)
    end = TEXT.index("\n", 3000)
    start = TEXT.rindex("\n", 0, end) + 1
    typing = [build.prompt(Hole.at_cursor(TEXT[:cursor], TEXT[end:]), 8).ids for cursor in range(start, end)]
    assert all(len(new) - shared_length(old, new) <= 4 for old, new in pairwise(typing))
    here = build.window(Hole(TEXT, end, end)).snippets
    below = build.window(Hole(TEXT, end + 1, end + 1)).snippets
    assert here and below and here != below


@pytest.mark.parametrize("lead", [*LEADS, NO_MARKERS])
def test_typing_in_a_line_too_long_for_the_prompt_mostly_keeps_the_cache(lead):
    build = builder(**lead)
    line = "values = [" + ", ".join(map(str, range(1000, 1500)))
    holes = [Hole.at_cursor(TEXT[:500] + line[:cursor], "]\n" + TEXT) for cursor in range(2800, 3000)]
    typing = [build.prompt(hole, 8).ids for hole in holes]
    assert max(map(len, typing)) <= 1016
    assert sum(len(new) - shared_length(old, new) > 4 for old, new in pairwise(typing)) <= 2


def test_the_indexed_copy_of_a_holes_own_file_is_never_retrieved_for_it():
    """That copy holds the answer."""
    text = TEXT[:600] + "    zebra = courier.collect(label)\n"
    build = PromptBuilder(TOKENIZER, LAYOUT, Codebase([Document("own.py", "python", text)]))
    cursor = text.rindex("collect")

    def shows_the_answer(path):
        window = build.window(Hole(text, cursor, len(text) - 1, path))
        return any("collect" in snippet.text for snippet in window.snippets)

    assert shows_the_answer("other.py")
    assert not shows_the_answer("own.py")


def test_the_window_does_not_depend_on_how_much_of_the_file_an_editor_sends():
    build = builder(retrieved_tokens=0)
    whole = build.prompt(Hole.at_cursor(TEXT[:5000], TEXT[5000:]), 8)
    cut = build.prompt(Hole.at_cursor(TEXT[1777:5000], TEXT[5000:]), 8)
    assert whole == cut


@given(st.integers(0, len(TEXT) - 1), st.integers(0, 80), st.sampled_from([0, 1, 6]))
def test_the_middle_has_no_say_in_the_prompt(start, length, lead_lines):
    hole = Hole(TEXT, start, min(len(TEXT), start + length))
    build = builder(lead_lines=lead_lines)
    assert build.prompt(hole, 8) == build.prompt(Hole.at_cursor(hole.prefix, hole.suffix), 8)


@given(st.text(max_size=300), st.text(max_size=300), st.integers(12, 200), st.sampled_from([*LEADS, {"lead_lines": 0}]))
def test_the_limit_holds_on_real_token_counts(prefix, suffix, limit, lead):
    assert len(builder(limit=limit, **lead).prompt(Hole.at_cursor(prefix, suffix), 4).ids) <= limit - 4


@pytest.mark.parametrize("lead_lines", [0, 6])
@pytest.mark.parametrize("prompt_format", [PSM, SPM])
def test_a_tight_limit_takes_the_far_ends_and_keeps_markers_middle_and_end(prompt_format, lead_lines):
    prefix = "0123456789" * 10  # a token a digit
    hole = Hole(prefix + "2468" + "97531" * 20, 100, 104)
    fim_example = builder(limit=32, format=prompt_format, lead_lines=lead_lines).fim_example(hole, Window(0))
    text = TOKENIZER.decode(fim_example.ids)
    assert len(fim_example.ids) == 32
    assert TOKENIZER.decode(fim_example.ids[fim_example.middle_start :]) == "2468" + tiny.END
    assert all(part in text for part in ("<|fim_prefix|>", "<|fim_suffix|>975", "<|fim_middle|>", "0123456789"))


@pytest.mark.parametrize("lead", LEADS)
def test_training_shows_the_model_what_serving_will(lead):
    build = builder(**lead)
    cursor = TEXT.index("fetch", 3000) + 3
    hole = Hole(TEXT, cursor, TEXT.index("\n", cursor))
    prompt = build.prompt(hole, 8)
    fim_example = build.fim_example(hole, build.window(hole))
    assert fim_example.ids[: len(prompt.ids)] == prompt.ids
    assert TOKENIZER.decode(fim_example.ids[len(prompt.ids) : -1]) == prompt.typed.decode() + hole.middle


@pytest.mark.parametrize("lead", LEADS)
def test_the_middle_is_learned_whole_after_accents_that_the_tokenizer_composes(lead):
    composing = Tokenizer(TOKENIZER.spec | {"normalizer": {"type": "NFC"}}, TOKENIZER.config)
    prefix = 'name = "' + "e\u0301" * 9 + '"+'
    hole = Hole(prefix + "database.fetch(order)\n", len(prefix), len(prefix) + 21)
    example = PromptBuilder(composing, replace(LAYOUT, **lead)).fim_example(hole, Window(0))
    assert composing.decode(example.ids[example.middle_start : -1]) == "database.fetch(order)"
