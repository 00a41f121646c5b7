import tiny

from repotune.core.corpus.document import Document, Hole
from repotune.core.prompt.context.cursor_context import CursorContext
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.names import NearbyNames
from repotune.core.prompt.context.reach import ReachFinder
from repotune.core.prompt.context.recent import MAX_EDITS
from repotune.core.prompt.context.segment import encode_files
from repotune.core.prompt.context.snippets import Snippet

TOKENIZER = tiny.new_tokenizer()
OLD = "def old_habit():\n    return 1\n"
NEW = "def fresh_helper():\n    return 2\n"


def saved(index, **texts):
    tokens = {f"{name}.py": text and next(encode_files(TOKENIZER, [text])) for name, text in texts.items()}
    return index.updated(TOKENIZER, tokens)


def edits_of(index):
    return [(edit.path, edit.text) for edit in index.edits]


def start():
    return RepoIndex.of([Document(f"{name}.py", "python", OLD) for name in "abc"], TOKENIZER)


def reach(index, text="\n", files=()):
    return ReachFinder(TOKENIZER).find(Hole(text, len(text), len(text), "c.py"), index, files)


def test_saves_are_remembered_by_what_they_add_for_as_long_as_that_stands():
    index = saved(saved(saved(start(), a=OLD + NEW), a=OLD + NEW + "x = 3\n"), b="y = 4\n" + OLD)
    assert edits_of(index) == edits_of(index.merged(TOKENIZER)) == [("a.py", NEW + "x = 3\n"), ("b.py", "y = 4\n")]
    assert edits_of(saved(index, a=OLD + "x = 3\n", b=None)) == [("a.py", "x = 3\n")]


def test_a_first_reading_and_a_new_branch_are_no_edits():
    assert edits_of(saved(RepoIndex.of([], TOKENIZER), a=NEW)) == []
    many = {f"other{number}": NEW for number in range(MAX_EDITS)}
    assert edits_of(saved(saved(start(), a=OLD + NEW), a=OLD, **many)) == []


def test_unsaved_lines_count_here_and_in_other_buffers():
    text = OLD + "import os\nlimit = 3\n" + "\n" * 30_000
    found = reach(saved(start(), a=OLD + "gone = 1\n"), text, [Snippet("a.py", OLD + NEW, whole=True)])
    assert found.edited_here == "import os\nlimit = 3\n"
    assert [edit.text for edit in found.edited_elsewhere] == [NEW]


def test_no_secret_comes_back_through_an_edit():
    text = OLD + 'connect(password="hunter2-Xk9q-77Lm")\n'
    for found in (reach(saved(start(), a=text)), reach(start(), files=[Snippet("a.py", text, whole=True)])):
        [edit] = found.edited_elsewhere
        assert "connect(" in edit.text and "hunter2" not in edit.text


def test_an_old_line_with_a_secret_is_no_edit():
    text = OLD + 'connect(password="hunter2-Xk9q-77Lm")\n'
    index = RepoIndex.of([Document("c.py", "python", text)], TOKENIZER)
    assert reach(index, text + "x = 3\n").edited_here == "x = 3\n"


def test_files_that_are_only_open_push_out_no_edit():
    opened = [Snippet(f"/lib/m{number}.py", OLD, whole=True) for number in range(MAX_EDITS)]
    assert reach(saved(start(), a=OLD + NEW), files=opened).edited_elsewhere[-1].text == NEW


def test_a_name_exists_only_whole():
    counter = CursorContext(TOKENIZER, reach(start(), "near_by = 1\n")).counter
    asked = ["near_by", "old_habit", "near", "old", "old_habits"]
    assert [counter.has_name(name) for name in asked] == [True, True, False, False, False]


def test_names_that_were_used_lately_come_first():
    above = b"load_old load_old load_old\n" + b"x\n" * 100 + b"load_near = 1\n"
    names = NearbyNames(above, b"load_below\n", b"", [b"def load_new(): load_new\n"])
    assert names.likeliest(b"load", 4) == [b"load_near", b"load_new", b"load_old", b"load_below"]
