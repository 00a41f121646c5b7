import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from repotune.core.corpus.document import Document, Hole
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.formats import SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
LAYOUT = Layout(SPM_CONTINUOUS, "qwen", 1, 100, 40, 200, 1024, blend=True)
ABOVE = "def ship(parcel):\n    label = zebra_print(parcel)\n"
NEXT = "    courier.collect(label)\n"
FILLER = {f"{number}.py": tiny.source(number) for number in range(4)}


def builder(files, groups=()):
    documents = [Document(path, "python", text, group="one" if path in groups else "") for path, text in files.items()]
    return PromptBuilder(TOKENIZER, LAYOUT, Codebase(documents))


def snippets(files, prefix=ABOVE + "    ", suffix="\n", path="new.py", sent=(), groups=()):
    return builder(FILLER | files, groups).window(Hole.at_cursor(prefix, suffix, path), sent).snippets


def counts(window, ids):
    followers = window.counter.followers(ids, 0)
    return followers.rows.tolist(), followers.tokens.tolist(), followers.weights.tolist()


def test_what_came_next_at_the_most_similar_place_comes_first():
    shuffled = "label = zebra_print(parcel)\ndef ship(parcel):\n    return None\n"
    assert snippets({"a.py": shuffled, "b.py": ABOVE + NEXT})[0] == Snippet("b.py", ABOVE + NEXT)


@pytest.mark.parametrize("side", ["above", "below"])
def test_the_far_parts_of_the_same_file_are_searched_and_the_near_ones_are_not_shown_twice(side):
    far = tiny.source(9, 4)
    around = (ABOVE + NEXT + far + ABOVE, "\n") if side == "above" else (ABOVE, "\n" + far + ABOVE + NEXT)
    best = snippets({}, *around)[0]
    assert best.path == "new.py" and NEXT in best.text
    assert not any(NEXT in snippet.text for snippet in snippets({}, ABOVE + NEXT + "\n" + ABOVE))


def test_neither_the_saved_copy_nor_a_near_duplicate_is_seen():
    files = {"new.py": ABOVE + NEXT, "twin.py": ABOVE + NEXT}
    assert not any(NEXT in snippet.text for snippet in snippets(files, groups=files))
    assert snippets(files)[0].path == "twin.py"


def test_the_saved_copy_is_known_by_its_text_when_the_editor_gives_no_path():
    above = tiny.source(9, 6) + ABOVE
    assert not any(NEXT in snippet.text for snippet in snippets({"own.py": above + NEXT}, above, path=""))
    assert NEXT in snippets({"other.py": ABOVE + NEXT}, above, path="")[0].text


def test_a_file_that_is_known_by_its_text_gets_the_prompt_that_its_path_would_give():
    above = tiny.source(9, 6) + ABOVE
    asked = builder(FILLER | {"own.py": above + NEXT})
    named = asked.prompt(Hole.at_cursor(above, "\n", "own.py"), 8).ids
    unnamed = asked.prompt(Hole.at_cursor(above, "\n", ""), 8).ids
    assert named == unnamed and "<|file_sep|>own.py\n<|fim_prefix|>" in TOKENIZER.decode(named)


def test_what_an_editor_sends_competes_on_merit_and_a_buffer_replaces_its_saved_file():
    sent = [Snippet("useful.py", ABOVE + NEXT), Snippet("newest.py", tiny.source(7))]
    assert snippets({}, sent=sent)[0].path == "useful.py"
    assert snippets({"b.py": ABOVE + NEXT}, sent=sent[1:])[0].path == "b.py"
    unsaved = Snippet("b.py", ABOVE + "    post(label)\n", whole=True)
    found = "".join(snippet.text for snippet in snippets({"b.py": ABOVE + NEXT}, sent=[unsaved]))
    assert "post(label)" in found and NEXT not in found


def test_a_buffer_that_is_too_large_hides_neither_its_saved_file_nor_other_buffers():
    huge = Snippet("b.py", "x = 1\n" * 70_000, whole=True)
    assert NEXT in snippets({"b.py": ABOVE + NEXT}, sent=[huge])[0].text
    assert NEXT in snippets({}, sent=[Snippet("a.py", ABOVE + NEXT, whole=True), huge])[0].text


def test_secrets_that_an_editor_sends_are_neither_shown_nor_counted():
    secret = '    password = "Gum!Leaf59"\n'
    sent = [Snippet("a.py", ABOVE + secret + NEXT), Snippet(".env", ABOVE + "HIDDEN=1\n", whole=True)]
    window = builder(FILLER).window(Hole.at_cursor(ABOVE, "\n", "new.py"), sent)
    assert not any(word in snippet.text for snippet in window.snippets for word in ("Gum", "REDACTED", "HIDDEN"))
    _, tokens, _ = counts(window, TOKENIZER.encode('    password = "'))
    assert not {*TOKENIZER.encode("Gum")[:1], *TOKENIZER.encode("REDACTED")[:1]} & set(tokens)
    assert counts(window, TOKENIZER.encode("    password ="))[1]


@given(st.integers(0, 1500), st.integers(1, 120), st.text("xyz (\n", max_size=60))
def test_noise_in_place_of_the_middle_changes_neither_the_prompt_nor_the_counts(start, length, noise):
    """The index has the file with its middle, as it does when a verdict is made."""
    text = FILLER["0.py"]
    seen = []
    for middle in (text[start : start + length], noise):
        changed = text[:start] + middle + text[start + length :]
        build = builder(FILLER | {"0.py": changed})
        hole = Hole(changed, start, start + len(middle), "0.py")
        window = build.window(hole)
        prompt = build.prompt(hole, 8, window)
        seen.append((prompt, counts(window, prompt.ids)))
    assert seen[0] == seen[1]
