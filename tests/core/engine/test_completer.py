import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import believing

from repotune.core.engine.completer import Options
from repotune.core.engine.jobs import Job
from repotune.core.engine.postprocess import Surroundings, postprocess
from repotune.core.engine.scheduler import Scheduler


@pytest.mark.parametrize(
    ("buffer", "belief", "expected"),
    [
        ("    retu▮\n", "    return", "rn"),
        ("tot▮al = 0\n", "total = 0", ""),
        ("log(▮)\n", "log(msg)", "msg"),
        ("log(▮)\n", "log(str(x)", "str(x)"),
        ("log(▮)\n", "log(str(x))", "str(x)"),
        ("log(▮)\n", "log(msg); done = 1", "msg"),
        ("log(▮)\n", "log(str(x\n", "str(x)"),
        ("log(str(▮)\n", "log(str(x)", "x)"),
        ('print("▮")\n', 'print("a (b")', "a (b"),
        ('x = "▮"\n', 'x = "abc" + y', "abc"),
        ("    ▮\n", '    """A.\n\n    More.\n    """\n\n    go()', '"""A.\n\n    More.\n    """'),
        ("f(a[▮], 2)\n", "f(a[0], 3)", "0"),
        ("if x:\n    ▮\n", "    return total", "return total"),
        ("all:\n\t▮\n", "\tcc main.c\n\tstrip a.out", "cc main.c\n\tstrip a.out"),
        ("all:\n▮\n", "\tcc main.c", "\tcc main.c"),
        ('s = "雪▮\n', 's = "雪🙂"', '🙂"'),
        ("x = ▮\n", "x = 1\ny = 2\n", "1"),
        ("def f(▮\n", "def f(a):\n    b = a\n\n    return b\n\ndef g():\n", "a):\n    b = a\n\n    return b"),
        ("def f():▮\n", "def f():\n    return 1\nx = 2\n", "\n    return 1"),
        ("def f(▮\n    return a\n", "def f(a):\n    return a\n", "a):"),
        ("if ▮\nnext()\n", "if x {\n\ta()\n} else {\n\tb()\n}\nmore()\n", "x {\n\ta()\n} else {\n\tb()\n}"),
        ("if x {▮\n}\n", "if x {\n\ta()\n}\n", "\n\ta()"),
        ("x = f(▮\n", "x = f(\n    a,\n)\ny = 2\n", "\n    a,\n)"),
        ("    ▮\n    return b\n", "    a = 1\n    b = 2\n    return b\n", "a = 1\n    b = 2"),
        ("    ▮\n    return b\n", "    return b\n", ""),
        ("    ▮\n", "    a = 1\nb = 2\n", "a = 1"),
        ("▮\n", "go()\n" * 20, "go()\ngo()"),
        ("x = ▮\n", "x = [" + "abc, " * 50, "[abc,"),
        ('route("a", show,▮\n)\n', 'route("a", show, methods=["GET"])', ' methods=["GET"]'),
        ("route(a,▮\n      last);\n", "route(a, b);", " b"),
        ("route(\n    a,▮\n)\n", "    a, b)", " b"),
        ("route(\n    inner(a,\n          b▮\n)\n", "          b),", "),"),
        ("outer(\n    inner(a▮\n)\n", "    inner(a),", "),"),
        ("x = f(▮\n)\n", "x = f(\n    a,\n    b)\n", "\n    a,\n    b"),
        ("if (a▮\n    go();  // 1) first\n}\n", "if (a) {", ") {"),
        ('print(f"a is {▮}")\n', 'print(f"a is {a} units")', "a"),
        ("say(`a is ${▮}`);\n", "say(`a is ${f(a)} units`);", "f(a)"),
        ("""<a onclick="go('▮')">\n""", """<a onclick="go('x', 1)">""", "x"),
        ('print("▮")\n', 'print("1) first', "1) first"),
        ("let a: Vec<▮>\n", "let a: Vec<String> = Vec::new();", "String"),
        ("let a: Vec<▮>\n", "let a: Vec<Option<u8>> = Vec::new();", "Option<u8>"),
        ("let a: Vec<▮>\n", "let a: Vec<Option<u8>", "Option<u8>"),
        ("fn f<'a>(▮) {\n}\n", "fn f<'a>(x: &'a str) -> u8 {", "x: &'a str"),
        ("<li>ome▮</li>\n", "<li>omega</li><br>", "ga"),
        ("<div>▮</div>\n", "<div><div>a</div>", "<div>a</div>"),
        ("draw(ome▮, width)\n", "draw(omega, width, height)", "ga"),
        ("draw(ome▮, width)\n", "draw(omega, height, width)", "ga, height"),
        ("draw(ome▮, 10)\n", "draw(omega, width, height)", "ga"),
        ("draw(ome▮, 10)\n", "draw(omega, width", "ga, width"),
        ("x = ▮ + 2;\n", "x = f(a + b) + 1;", "f(a + b)"),
        ("x = ▮;\n", "x = 1; // one", "1"),
    ],
)
def test_what_is_suggested(buffer, belief, expected):
    assert believing(belief).complete(*buffer.split("▮")).text == expected


@given(
    st.text("ab(){}: \n", max_size=40), st.sampled_from(["", "  ", "if a:", "f("]), st.sampled_from(["", "}", "  b"])
)
def test_a_line_that_was_kept_is_never_taken_back(text, before, below):
    around = Surroundings(before, "", below)
    earlier = ""
    for end in range(len(text) + 1):
        kept, done = postprocess(text[:end], around, "block", finished=False)
        assert kept.startswith(earlier)
        assert text.startswith(kept)
        earlier = kept
        if done:
            break


def test_a_crlf_buffer_gives_the_same_ids_and_gets_crlf_back():
    completer = believing("def f():\n    a = 1\n    b = 2")
    unix = completer.complete("import os\ndef f(", "\nx = 1\n")
    windows = completer.complete("\ufeffimport os\r\ndef f(", "\r\nx = 1\r\n")
    assert windows.text == unix.text.replace("\n", "\r\n") == "):\r\n    a = 1\r\n    b = 2"
    assert windows.usage.cached_tokens == unix.usage.prompt_tokens - 1


def test_typing_what_was_suggested_is_answered_without_the_model():
    completer = believing("total = database.fetch(user)")
    assert completer.complete("total = d", "\n").text == "atabase.fetch(user)"
    onward = completer.complete("total = datab", "\n")
    assert (onward.text, onward.typed_through, onward.usage.steps) == ("ase.fetch(user)", True, 0)
    assert not completer.complete("total = dx", "\n").typed_through
    assert not completer.complete("total = datab", "\nchanged").typed_through


def test_a_suggestion_that_is_cancelled_during_its_last_step_can_be_typed_through():
    completer = believing("total = 1")
    scheduler = Scheduler(interactive=True)
    job = Job(completer.complete_steps("to", "\n", "", Options()))
    decoder = completer.engine.model.decoder
    next_token = decoder.next_token

    def cancel_at_the_end(ids):
        if next_token(ids) == 0:
            scheduler.cancel(job)
        return next_token(ids)

    decoder.next_token = cancel_at_the_end
    scheduler.add(job)
    while not job.outcome.done():
        scheduler.step()
    assert job.outcome.cancelled()
    assert completer.complete("tot", "\n").typed_through


def test_an_unsure_model_holds_back_only_if_asked_and_gives_up_early():
    completer = believing("total = database.fetch(user, order, limit)", certainty=7)
    answered = completer.complete("total =", "\n")
    silent = completer.complete("total =", "\n", options=Options(threshold=0.5))
    assert answered.text == " database.fetch(user, order, limit)"
    assert 0 < answered.confidence < 0.5
    assert silent.text == " database" and silent.confidence >= 0.5
    assert completer.complete("total =", "\n", options=Options(threshold=0.9)).text == ""
    assert silent.usage.steps < answered.usage.steps


def test_later_lines_go_first_as_the_threshold_rises():
    completer = believing("a = 1\nb = 2\nc = 3\nd = 4", certainty=9)
    texts = [completer.complete("", "\n", options=Options(threshold=threshold)).text for threshold in (0, 0.6, 0.99)]
    assert texts[0].startswith(texts[1])
    assert [text.count("=") for text in texts] in ([4, 1, 0], [4, 2, 0], [4, 3, 0])


def test_limits_cut_at_whole_lines():
    completer = believing("a = 1\nb = 22222222222")
    assert completer.complete("", "\n", options=Options(max_tokens=10)).text == "a = 1"
    assert completer.complete("", "\n", options=Options(scope="line")).text == "a = 1"
    assert completer.complete("", "\n", options=Options(stop=("= 2",))).text == "a = 1\nb"


def test_a_mask_is_never_suggested():
    assert believing('key = "REDACTED"').complete("key = ", "\n").text == '"'
