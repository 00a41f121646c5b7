"""Held-out commits: which they are, how they are replayed, and that nothing from later is in reach."""

import re
from dataclasses import asdict, replace

import pytest
import tiny

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.replay import CommitReplay, without_lines_of
from repotune.core.corpus.scan import scan
from repotune.core.prompt.context.replayed import ReplayedCodebase
from repotune.core.runs.snapshot import load_corpus, save_corpus
from repotune.evaluate.holes import headline_holes
from repotune.evaluate.replayed import choose_lines, whole_hunks

SETTINGS = CorpusSettings()
TOKENIZER = tiny.new_tokenizer()


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    root = tmp_path_factory.mktemp("grown")
    return root, tiny.grown(root, commits=56)


@pytest.fixture
def root(tmp_path):
    tiny.grown(tmp_path, commits=26)
    return tmp_path


def marks(text):
    """Return the commit and the file of each marked line, which sort in the order of typing."""
    return {(int(number), f"app/module_{place}.py") for number, place in re.findall(r"mark_(\d+)_(\d+)", text)}


def typed_since(root, reference):
    replay = CommitReplay(scan([root], SETTINGS, since=reference))
    hunks = [hunk for side in ("validation", "test") for hunk in whole_hunks(replay, side, Languages(), 0)]
    return [line for hunk in hunks for line in hunk]


def test_all_files_are_learned_as_of_the_cut_off_and_later_commits_validate_and_then_judge(grown):
    root, names = grown
    corpus = scan([root], SETTINGS)
    history = corpus.history
    assert history.cut_off == names[6]
    assert [commit.name for commit in history.commits_of("validation")] == names[7:17]
    assert [commit.name for commit in history.commits_of("test")] == names[17:]
    learned = {document.path: document.text for document in corpus.part("train")}
    assert learned == {file.path: tiny.git(root, "show", f"{names[6]}:{file.path}") for file in corpus.documents}
    assert corpus.part("validation") == corpus.part("test") == []


def test_nothing_from_later_is_in_reach_and_all_that_is_earlier_is(grown):
    root, names = grown
    corpus = scan([root], SETTINGS)
    everything = marks("".join(document.text for document in corpus.documents))
    replay = CommitReplay(corpus)
    codebase = ReplayedCodebase(replay)
    lines = headline_holes(*choose_lines(replay, "test", Languages(), 1000, 0))
    assert len(lines) == 40 * 2 * 2
    for line in lines[::5]:
        now = (names.index(line.commit) - 1, line.path)
        index = codebase.snapshot_at(line, TOKENIZER)
        assert marks("".join(index.text_of(path, TOKENIZER) for path in index.paths)) == {
            mark for mark in everything if mark < now
        }
        assert all(mark < now for mark in marks(line.suffix))
        assert all(mark <= now for mark in marks(line.prefix))


def test_until_gives_the_corpus_of_that_day(grown):
    root, names = grown
    history = scan([root], CorpusSettings(until=names[30])).history
    assert (history.cut_off, history.commits[-1].name) == (names[0], names[30])


def test_files_are_held_out_where_the_history_is_short_or_the_user_says_so(grown, tmp_path):
    root, names = grown
    copy = tmp_path / "shallow"
    tiny.git(tmp_path, "clone", "-q", "--depth", "5", root.as_uri(), copy)
    (root / "app/held").mkdir()
    tiny.write_files(root, {"app/held/extra.py": tiny.source(99)})
    corpora = [
        scan([root], CorpusSettings(until=names[20])),
        scan([root], CorpusSettings(hold_out="files")),
        scan([root], CorpusSettings(test=("app/held",))),
        scan([copy], SETTINGS),
        scan([tiny.repository(tmp_path / "plain")], SETTINGS),
    ]
    (root / "app/held/extra.py").unlink()
    assert all(corpus.history is None and corpus.part("test") for corpus in corpora)


def test_files_are_held_out_if_most_of_the_code_is_in_the_newest_commits(tmp_path):
    for number in range(30):
        tiny.commit(tmp_path, {f"module_{number}.py": tiny.source(number)})
    assert scan([tmp_path], SETTINGS).history is None


def test_a_line_has_the_new_text_above_it_and_the_old_text_below(tmp_path):
    old = "first = 1\nprint(to_be_replaced)\nmiddle = 2\nlast = 3\n"
    start = tiny.commit(tmp_path, {"a.py": old})
    tiny.commit(tmp_path, {"a.py": "first = 1\nalpha()\nbeta()\nmiddle = 2\ngamma()\nlast = 3\n"})
    assert [(line.prefix, line.middle, line.suffix) for line in typed_since(tmp_path, start)] == [
        ("first = 1\n", "alpha()", "\nmiddle = 2\nlast = 3\n"),
        ("first = 1\nalpha()\n", "beta()", "\nmiddle = 2\nlast = 3\n"),
        ("first = 1\nalpha()\nbeta()\nmiddle = 2\n", "gamma()", "\nlast = 3\n"),
    ]


def test_comments_moved_lines_small_edits_renames_and_the_work_of_tools_are_not_asked(tmp_path):
    files = {"a.py": "moved = call(1)\nv = 0\nw = 0\ntotal = sum(prices)\nx = 1\ny = 2\n", "old.py": tiny.source(1)}
    start = tiny.commit(tmp_path, files)
    tiny.git(tmp_path, "mv", "old.py", "new.py")
    changed = "v = 0\nw = 0\ntotal = sum(prices, 0)\nx = 1\n# a remark\nwritten()\ny = 2\nmoved = call(1)\n"
    tiny.commit(tmp_path, {"a.py": changed, "notes.md": "Some new prose.\n" * 9})
    tiny.commit(tmp_path, {f"made/{number}.py": tiny.source(number + 2) for number in range(31)})
    tiny.write_files(tmp_path, {"a.py": changed + "not_committed()\n"})
    assert [line.middle for line in typed_since(tmp_path, start)] == ["written()", "not_committed()"]


def test_a_merge_is_typed_as_one_commit_and_a_subfolder_has_its_own_history(tmp_path):
    start = tiny.commit(tmp_path, {"lib/a.py": tiny.source(1), "lib/b.py": tiny.source(2)})
    tiny.git(tmp_path, "checkout", "-qb", "side")
    tiny.commit(tmp_path, {"lib/a.py": tiny.source(1) + "draft_of_it = None\n"})
    tiny.commit(tmp_path, {"lib/a.py": tiny.source(1) + "on_side()\n"})
    tiny.git(tmp_path, "checkout", "-q", "-")
    tiny.commit(tmp_path, {"lib/b.py": tiny.source(2) + "on_main()\n", "outside.py": tiny.source(3)})
    tiny.git(tmp_path, "merge", "-q", "--no-edit", "side")
    lines = typed_since(tmp_path / "lib", start)
    assert [(line.path, line.middle) for line in lines] == [("b.py", "on_main()"), ("a.py", "on_side()")]


def test_what_is_untracked_uncommitted_deleted_or_ignored_since_is_not_learned(tmp_path):
    tiny.write_files(tmp_path, {"gone.py": tiny.source(70), "private.py": tiny.source(71), "kept.py": tiny.source(72)})
    tiny.grown(tmp_path, commits=26)
    tiny.git(tmp_path, "rm", "-q", "gone.py")
    tiny.commit(tmp_path, {".repotuneignore": "private.py\n"})
    tiny.write_files(tmp_path, {"untracked.py": tiny.source(73), "kept.py": tiny.source(72) + "later()\n"})
    learned = {document.path: document.text for document in scan([tmp_path], SETTINGS).part("train")}
    assert learned["kept.py"] == tiny.source(72)
    assert not {"gone.py", "private.py", "untracked.py"} & learned.keys()


def test_a_secret_is_masked_in_every_version_and_so_is_all_that_was_taken_out_for_good(tmp_path):
    key = "Zq8!vLp29xTt#4mW"
    code = tiny.source(70)
    old = {"door.py": code + f'door.open("order user")\nconnect("{key}")  # or gooseberry\n'}
    tiny.write_files(tmp_path, old)
    tiny.grown(tmp_path, commits=26)
    tiny.commit(tmp_path, {"door.py": old["door.py"] + 'door.open("plumtree")\n'})
    today = {"door.py": code + f'door.open(asked)\nconnect("{key}")\n', "settings.py": f'password = "{key}"\n'}
    tiny.commit(tmp_path, today)
    corpus = scan([tmp_path], SETTINGS)
    [door] = [document.text for document in corpus.part("train") if document.path == "door.py"]
    assert door == code + 'door.open("REDACTED")\nconnect("REDACTED")  # or REDACTED\n'
    stored = str(asdict(corpus))
    assert "door.open(asked)" in stored and not any(word in stored for word in (key, "gooseberry", "plumtree"))


def test_a_repository_within_this_one_is_learned_as_it_is(root):
    tiny.commit(root / "lib", {"inner.py": tiny.source(80)})
    corpus = scan([root], SETTINGS)
    assert corpus.history and "lib/inner.py" in {document.path for document in corpus.part("train")}


def test_a_snapshot_keeps_the_history(root, tmp_path_factory):
    corpus = scan([root], SETTINGS)
    file = tmp_path_factory.mktemp("snapshot") / "corpus.json.gz"
    save_corpus(corpus, file)
    assert corpus.history and load_corpus(file) == corpus


def test_lines_that_a_model_has_learned_are_not_asked(grown):
    root, names = grown
    learned = replace(scan([root], CorpusSettings(until=names[40])), history=None).documents
    history = without_lines_of(scan([root], SETTINGS), learned).history
    assert [commit.name for commit in history.commits if commit.has_new_lines] == names[41:]
