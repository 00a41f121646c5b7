"""The diff, the patch writer and the next-edit prompt parser, on texts of any shape and size."""

import codecs
import subprocess
from contextlib import chdir, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import rewriting
from serving import running, service_for

from repotune.core.corpus.diffs import Hunk, applied, hunks_between, lines_of
from repotune.core.corpus.text import normalize
from repotune.errors import CorpusError, ModelError
from repotune.features.edits.changes import EditContext
from repotune.features.edits.hunks import bounded_hunks
from repotune.features.edits.patch import patch_for
from repotune.features.edits.zeta import take_apart_edit

LINES = st.lists(st.sampled_from(["", "a", "b = 1", "-- a/x", "++", "\\ No", "@@", "é\f🙂", "\t"]), max_size=6)
START = "<|editable_region_start|>"
END = "<|editable_region_end|>"
PIECES = [START + "\n", "\n" + END, "<|user_cursor|>", "<|user_cursor_is_here|>", "<[fim-prefix]>", "<filename>"]
PIECES += ["<<<<<<< CURRENT\n", "=======\n", "<|marker_1|>", "<|marker_2|>", "### User Edits:\n", "edit_history\n"]
PIECES += ["```", "+a\n", "-b\n", " c\n", "\n", "\r\n", "x"]
JUMBLE = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


def ended(lines):
    return [line + "\n" for line in lines]


def as_text(lines):
    return "".join(ended(lines))


@given(LINES, LINES)
def test_few_lines_give_the_hunks_that_training_shows(old, new):
    assert list(bounded_hunks(ended(old), ended(new))) == list(hunks_between(ended(old), ended(new)))


@settings(max_examples=25)
@given(st.randoms(use_true_random=True), st.sampled_from([3, 10**6]))
def test_the_hunks_of_long_texts_turn_one_into_the_other(random, kinds):
    old = [f"{random.randrange(kinds)}\n" for _ in range(random.randrange(6000))]
    new = list(old)
    for _ in range(random.randrange(20)):
        start = random.randrange(len(new) + 1)
        removed, added = random.choices([0, 1, 3, 2500], [5, 5, 5, 1], k=2)
        new[start : start + removed] = [f"{random.randrange(kinds)}\n" for _ in range(added)]
    assert applied(old, list(bounded_hunks(old, new))) == new


@pytest.mark.parametrize("count", [4000, 8000])
def test_lines_are_looked_at_a_bounded_number_of_times(count):
    looks = []

    class Line(str):
        def __hash__(self):
            looks.append(None)
            return super().__hash__()

    old = [Line(f"v{number} = 0\n") for number in range(count)]
    new = [Line(f"v{number} = {number % 2}\n") for number in range(count)]
    assert list(bounded_hunks(old, new)) == [Hunk(n, n + 1, (new[n],)) for n in range(1, count, 2)]
    assert len(looks) < 10 * count


def test_an_edit_is_offered_after_thousands_of_changes():
    earlier = "".join(f"v{number} = 0\n" for number in range(8000))
    now = "".join(f"v{number} = {number % 2}\n" for number in range(8000))
    completer = rewriting(lambda region, past: region.replace("f(a)", "f(b)") if "v7999 = 1" in past else region)
    with running(service_for(completer)) as client:
        body = {"input_prefix": now, "input_suffix": "f(a)\n", "earlier": [earlier + "f(a)\n"]}
        assert client.post("/edit", json=body).json()["edit"]["new"] == "f(b)\n"


@settings(max_examples=150)
@given(
    old=LINES,
    new=LINES,
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    closed=st.booleans(),
    bom=st.sampled_from([b"", codecs.BOM_UTF8]),
    name=st.sampled_from(["a.py", "my file.py", "é.py", 'a"\tb.py']),
)
def test_git_applies_a_patch_and_the_file_keeps_its_form(tmp_path_factory, old, new, ending, closed, bom, name):
    text = ending.join(old) + (ending if closed else "")
    before = EditContext.at_cursor(normalize(text), "", "", []).text
    after = as_text(new)
    with chdir(tmp_path_factory.mktemp("patched")):
        Path(name).write_bytes(bom + text.encode())
        patch = patch_for(Path(name), before, after)
        if patch:
            subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, check=True)
        result = Path(name).read_bytes()
    assert result.startswith(bom)
    edited = result.removeprefix(bom).decode()
    assert lines_of(normalize(edited)) == lines_of(after)
    if ending in text:
        assert normalize(edited).replace("\n", ending) == edited
    if new and new[-1]:
        assert edited.endswith(("\n", "\r")) == text.endswith(ending)


def test_a_patch_keeps_a_legacy_encoding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = "a = 1  # le café a été créé\n"
    after = "b = 1  # le café a été créé\n"
    file = Path("a.py")
    file.write_text(before, "cp1252")
    subprocess.run(["git", "apply"], input=patch_for(file, before, after), check=True)
    assert file.read_text("cp1252") == after
    with pytest.raises(CorpusError, match=r"Save a\.py as UTF-8"):
        patch_for(file, after, "雪 = 1\n")


@settings(max_examples=300)
@given(st.lists(JUMBLE, min_size=3, max_size=3), st.integers(0, 2))
def test_any_jumble_of_markers_is_refused_or_gives_a_cursor_within_its_region(parts, form):
    prompt = [
        "{}### User Excerpt:\n{}" + START + "\n{}\n" + END + "### Response:",
        "<[fim-suffix]>{}<[fim-prefix]>{}<<<<<<< CURRENT\n<|user_cursor|>{}=======\n<[fim-middle]>",
        "<[fim-suffix]>{}<[fim-prefix]>{}<|marker_1|>{}<|user_cursor|><|marker_2|><[fim-middle]>",
    ][form].format(*parts)
    with suppress(ModelError):
        context = take_apart_edit(prompt).context
        assert 0 <= context.start <= context.cursor <= context.end <= len(context.text)


@given(LINES.map(as_text), LINES.filter(bool).map(as_text), LINES.map(as_text))
def test_a_region_that_is_left_alone_comes_back_as_it_was_sent(above, region, below):
    request = take_apart_edit(
        f"<[fim-suffix]>\n{below}<[fim-prefix]><filename>a.py\n{above}"
        f"<<<<<<< CURRENT\n<|user_cursor|>{region}=======\n<[fim-middle]>"
    )
    assert (request.context.text, request.context.region) == (above + region + below, region)
    assert request.reply(region) == f"{region}>>>>>>> UPDATED\n"
