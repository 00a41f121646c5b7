import pytest
import tiny
from scripted import believing, reciting

from repotune.core.corpus.document import Document, Hole
from repotune.core.engine.assembly import make_completer
from repotune.core.engine.completer import Completer, Options
from repotune.core.model.loading import load_model
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.formats import PREFIX_ONLY
from repotune.core.prompt.layout import Layout
from repotune.evaluate.keyboard import Continuation, TypedLine, choose_threshold, replay_typing
from repotune.evaluate.passes import LinePass


def typed(completer, text, line):
    start = text.index(line)
    return TypedLine.of(LinePass.over(completer, Hole(text, start, start + len(line), "new.py")))


def test_the_replay_counts_saved_characters_and_right_suggestions():
    lines = [typed(believing("  total = 10"), f"  {line}\n", line) for line in ("total = 10", "total = 11")]
    replay = replay_typing(lines, 0.5)
    assert (replay.characters, replay.characters_saved, replay.shown, replay.shown_right) == (20, 9, 2, 1)
    assert replay.keys_saved == 10 - 2 - 3


def test_the_threshold_is_the_most_saving_one_that_is_mostly_right():
    right = "total = load(order, limit)"

    def line(suggested, chance):
        return TypedLine(right, {0: Continuation(suggested, [0], [chance])})

    lines = [line(right, 0.9), line(right, 0.42), line(right, 0.22), *[line("other = save(order, limit)", 0.27)] * 3]
    assert choose_threshold(lines) == 0.4
    assert choose_threshold(lines[:4]) == 0.4  # three in four are too few
    assert choose_threshold([*lines[:4], lines[0]]) == 0.2
    assert choose_threshold(lines[3:]) == 0.95


def test_a_token_that_holds_the_line_break_too_is_no_loss():
    tokenizer = tiny.new_tokenizer(pattern="qwen2")
    line = "total = load(order)"
    written = tokenizer.encode(line + "\n")
    assert tokenizer.decode(written[-1:]).endswith(")\n")
    builder = PromptBuilder(tokenizer, Layout(PREFIX_ONLY, None, 1, 96, 0, 0, 512))
    hole = Hole(line + "\n", 0, len(line), "new.py")
    engine = reciting(tokenizer, len(builder.prompt(hole, 8).ids), written)
    made = LinePass.over(Completer(engine, builder), hole)
    assert made.loss() < 0.01 < sum(prediction.nll for prediction in made.predictions())

    last = len(made.tokens) - 1
    closing = engine.endings.closing(made.tokens[-1])
    made.logits[last:] = -30
    made.logits[last, [made.tokens[-1], closing[0]]] = (1, 0)
    made.logits[-1, tokenizer.encode("\n")] = 0
    assert TypedLine.of(made).keys[0].chances[-1] == pytest.approx(1, abs=0.01)


def test_one_pass_tells_what_the_engine_suggests_at_each_key(base):
    layout = Layout(PREFIX_ONLY, None, 1, 96, 0, 96, 512, blend=True)
    codebase = Codebase([Document(f"{seed}.py", "python", tiny.source(seed)) for seed in range(3)])
    completer = make_completer(load_model(base, tiny.CPU, "float32"), layout, codebase)
    text = tiny.source(50, 3)
    options = Options(scope="line", threshold=0.5)
    compared = []
    num_right_parts = 0
    for line in (line.strip() for line in text.split("\n")[11:17]):
        fast = typed(completer, text, line)
        start = text.index(line)
        assert fast.text == line and sorted(fast.keys) == list(range(len(line)))
        for cursor, key in fast.keys.items():
            completer.forget()
            slow = completer.complete(text[: start + cursor], text[start + len(line) :], "new.py", options).text
            right = [part if line.startswith(part, cursor) else "wrong" for part in (key.suggestion(0.5), slow)]
            compared.append(right[0] == right[1])
            if slow and line.startswith(slow, cursor) and cursor + len(slow) < len(line):
                num_right_parts += 1
    # They differ where a wrong word is unfinished, and where this tiny vocabulary spells a half-typed word otherwise.
    assert sum(compared) >= 0.75 * len(compared) and num_right_parts > 10
