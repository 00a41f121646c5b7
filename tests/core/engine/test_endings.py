"""Qwen's split pattern joins punctuation to the line break after it, so a line's end has several spellings."""

import numpy as np
import pytest
import tiny
from scripted import reciting

from repotune.core.corpus.document import Document, Hole
from repotune.core.engine.completer import Completer, Options
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.formats import PREFIX_ONLY
from repotune.core.prompt.layout import Layout
from repotune.evaluate.keyboard import TypedLine
from repotune.evaluate.passes import LinePass

TOKENIZER = tiny.new_tokenizer(pattern="qwen2")
TYPED = "total = load(order"


def answer(chances, after_bracket="\n", threshold=0.0, habit=None):
    """Complete `TYPED` with a model that gives the token after it these chances, and is sure of the one after that."""
    layout = Layout(PREFIX_ONLY, None, 1, 96, 0, 0, 512, blend=habit is not None)
    files = [Document(f"{number}.py", "python", text) for number, text in enumerate(habit or [])]
    builder = PromptBuilder(TOKENIZER, layout, Codebase(files))
    completer = Completer(reciting(TOKENIZER, 0, []), builder)
    hole = Hole.at_cursor(TYPED, "\n", "new.py")
    options = Options(scope="line", threshold=threshold)
    generation = completer.engine.open(completer.request(hole, options))
    while generation.reason is None:
        if generation.allowed:
            generation.sample(logits_for({TOKENIZER.decode(TOKENIZER.encode(TYPED)[-1:]): 1}))
        elif not generation.text:
            generation.sample(logits_for(chances))
        else:
            generation.sample(logits_for({after_bracket if generation.text == ")" else "\n": 1}))
    return completer.judge(generation, hole, options)


def logits_for(chances):
    logits = np.full(TOKENIZER.size, -30, np.float32)
    for text, chance in chances.items():
        [token] = TOKENIZER.encode(text)
        logits[token] = np.log(chance)
    return logits


@pytest.mark.parametrize(("bare", "joined"), [(0.5, 0.45), (0.45, 0.5)])
def test_both_spellings_count_before_the_threshold(bare, joined):
    chances = {")": bare, ")\n": joined, ",": 0.05}
    assert answer(chances).text == ")"
    assert answer(chances).confidence == answer(chances, threshold=0.6).confidence == pytest.approx(0.95)


def test_a_spelling_with_a_break_does_not_count_for_a_line_that_goes_on():
    completion = answer({")": 0.5, ")\n": 0.45, ",": 0.05}, after_bracket=".")
    assert (completion.text, completion.confidence) == (").", pytest.approx(0.5))


def test_the_blend_does_not_split_the_votes_for_a_text():
    habit = [TYPED + ending for ending in (")\n", ")\n", ") + 1\n", ") + 1\n", ", 1)\n", ", 1)\n", ", 1)\n")]
    assert answer({")": 0.3, ")\n": 0.3, ",": 0.4}, habit=habit).text == ")"


@pytest.mark.parametrize(("ending", "bare", "expected"), [(")\n", 0.6, ")"), (") + 1\n", 0.4, ").")])
def test_the_counts_still_vote_on_whether_the_line_ends(ending, bare, expected):
    assert answer({")": bare, ")\n": 1 - bare}, after_bracket=".", habit=[TYPED + ending] * 6).text == expected


def test_the_replay_counts_the_spellings_as_the_engine_does():
    line = TYPED + ")"
    builder = PromptBuilder(TOKENIZER, Layout(PREFIX_ONLY, None, 1, 96, 0, 0, 512))
    hole = Hole(line + "\n", 0, len(line), "new.py")
    engine = reciting(TOKENIZER, len(builder.prompt(hole, 8).ids), TOKENIZER.encode(line))
    made = LinePass.over(Completer(engine, builder), hole)
    made.logits[-2] = logits_for({")": 0.45, ")\n": 0.5, ",": 0.05})
    assert TypedLine.of(made).keys[0].suggestion(0.9) == line
