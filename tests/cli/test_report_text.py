from types import SimpleNamespace

from repotune.cli.report_text import samples_text
from repotune.evaluate.report import HoleAnswer, ScoredHole


def scored(path, middle, tuned, base):
    answers = {name: HoleAnswer(text, text == middle, 0.5) for name, text in (("tuned", tuned), ("base", base))}
    return ScoredHole(path, 1, 5, "rest_of_line", "python", "x = ", middle, answers)


def test_the_examples_are_the_longest_lines_that_one_side_got_right_whichever_it_was():
    holes = [
        scored("short.py", "1", "1", "2"),
        scored("neither.py", "a_very_long_name_that_neither_knew", "a", "b"),
        scored("both.py", "a_very_long_name_that_both_knew", *["a_very_long_name_that_both_knew"] * 2),
        scored("won.py", "ship(a)", "ship(a)", "b"),
        scored("lost.py", "ship(a, b)", "a", "ship(a, b)"),
    ]
    lines = samples_text(SimpleNamespace(holes=holes, serves="tuned")).splitlines()
    assert lines[1::4] == ["  lost.py:1:5", "  won.py:1:5", "  short.py:1:5"]
    assert lines[3:5] == ["    now   wrong  x = ▮a", "    base  right  x = ▮ship(a, b)"]
