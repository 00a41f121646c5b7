import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import believing, weighing

from repotune.core.engine.completer import Options
from repotune.core.engine.meeting import Surroundings
from repotune.core.engine.nesting import unmatched
from repotune.core.engine.showing import WrittenText, best_part, worthwhile_parts

EDITOR = Options(threshold=0.6)


def shown(buffer, written, has_name=None, doubt=0.0):
    """`written` has a `|` where its chance falls to `doubt`, and ends in a line break if its lines are whole."""
    before, after = buffer.split("▮")
    sure_up_to = (written + "|").index("|")
    text = written.replace("|", "")
    around = Surroundings.of(before + after, len(before), len(before))
    lines = text.rpartition("\n")[0]
    answer = WrittenText(around, lines, text.partition("\n")[0], lambda at: 1 if at < sure_up_to else doubt, has_name)
    part = best_part(worthwhile_parts(answer), 0.6)
    return part.text if part else ""


@pytest.mark.parametrize(
    ("buffer", "written", "expected"),
    [
        ("x = ▮\n", "database.fetch|(order", "database.fetch"),
        ("x = ▮\n", "database.fet|ch(order", "database."),
        ("x = ▮\n", "database.fetch(order, |limit", "database.fetch"),
        ("x = ▮\n", "database.fetch(order)|.first", "database.fetch(order)"),
        ("x = ▮\n", 'name + " and |so', "name +"),
        ("x = ▮\n", "data|base", ""),
        ("x = ▮\n", "database", ""),
        ("x = ▮\n", "data + load_", "data +"),
        ('x = "all ▮\n', 'done" + |more', 'done" +'),
        ("log(▮)\n", "str(order)) |or", "str(order)"),
        ("x = f(a▮\n", "b)\n", ""),
        ("x = ▮\n", "fetch(\n", "fetch("),
        ("x = ▮\n", "fetch(|\n", "fetch"),
        ("▮\n", "if a:\n    go()\n    if b:\n        |stop()\n", "if a:\n    go()"),
        ("▮\n", "x = [\n    1,\n    f(\n|        2,\n", "x = [\n    1,"),
        ("▮\n", 'def f():\n    """Say\n    more.\n|    """\n', "def f():"),
    ],
)
def test_what_is_shown_can_stand_by_itself(buffer, written, expected):
    assert shown(buffer, written) == expected


def test_a_doubtful_end_is_left_for_later_unless_it_is_long():
    assert shown("▮\n", "total = database.fetch|(a)\n", doubt=0.7) == "total = database.fetch"
    assert shown("▮\n", "total| = database.fetch(order, limit)\n", doubt=0.7) == "total = database.fetch(order, limit)"


def test_a_name_that_stands_nowhere_is_shown_only_if_it_is_all_but_sure():
    def has_name(name):
        return name != "fetchall"

    assert shown("da▮\n", "tabase.|fetchall(order, limit)\n", has_name, doubt=0.85) == "tabase."
    assert shown("da▮\n", "tabase.|fetchall(order, limit)\n", has_name, doubt=0.95) == "tabase.fetchall(order, limit)"
    assert shown("db.fet▮\n", "|chall(order, limit)\n", has_name, doubt=0.85) == ""


@given(st.text("ab(){}\"' ,", max_size=30), st.sampled_from(["▮", "f(▮)", "x = [▮"]))
def test_no_part_of_a_line_leaves_its_own_bracket_or_string_open(written, buffer):
    before = buffer.partition("▮")[0]
    signs = unmatched(before + shown(buffer, written))
    assert all(offset < len(before) for offset in (*signs.openers, *signs.quotes))


@pytest.mark.parametrize(
    ("buffer", "belief", "expected"),
    [
        ("x = ▮\n", "x = load()\ny = save()\n\nz = 1", "load()\ny = save()"),
        ("if x {\n\tre▮\n", "\treturn err\n}\nnext()\n\nz", "turn err\n}\nnext()"),
        ("if x {\n\tre▮\n}\n", "\treturn err\n}\nnext()", "turn err"),
        ("if x {\n\tre▮\n\tmore()\n}\n", "\treturn err\n}\nnext()", "turn err"),
        ("if x:\n    re▮\n", "    return err\nnext()", "turn err"),
    ],
)
def test_an_editor_gets_the_lines_that_follow_as_far_as_they_are_sure(buffer, belief, expected):
    assert believing(belief).complete(*buffer.split("▮"), options=EDITOR).text == expected


def test_the_indent_of_the_next_line_counts_against_it():
    lines = {f"    go(a)\n{indent}stop(a)": chance for indent, chance in (("    ", 0.5), ("", 0.3), ("  ", 0.2))}
    assert weighing(lines).complete("    ", "\n", options=EDITOR).text == "go(a)"
