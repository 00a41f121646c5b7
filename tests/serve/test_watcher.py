import os
import shutil
import time
from contextlib import closing, contextmanager

import pytest
import tiny
import watchfiles
from hypothesis import given
from hypothesis import strategies as st
from serving import wait_until

import repotune
from repotune.app.serving.front_ends import open_service
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.secrets import find_values
from repotune.core.corpus.source_files import read_document
from repotune.core.progress import log
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.stored import load_index
from repotune.serve.known_secrets import KnownSecrets
from repotune.serve.tree_index import TreeIndex
from repotune.serve.watcher import Watcher

KEY = "a8f3k2m9x7q1w5z4b6n0"


@contextmanager
def watching(model, root, **corpus):
    """Yield the service, and a function that gives all the text that it can retrieve and draft from."""
    with closing(open_service(str(model), [root], repotune.Settings(corpus=corpus))) as service:
        assert service.watcher.ready.wait(60)
        tokenizer = service.engine.tokenizer

        def known():
            index = service.model.index
            return "".join(index.text_of(path, tokenizer) for path in sorted(index.paths))

        yield service, known


def test_a_watched_folder_obeys_the_rules_of_training_as_it_changes(fitted, tmp_path):
    root = tiny.write_files(tmp_path, {"a.py": "zebra_old = 1\n", ".gitignore": "local.py\n"})
    with watching(fitted.folder, root, exclude=["docs/"]) as (_, known):
        assert "zebra_old" in known()
        hidden = dict.fromkeys(["local.py", ".env", "docs/b.py"], "zebra_hidden = 2\n")
        (root / "a.py").unlink()
        tiny.write_files(root, hidden | {"deep/new.py": 'zebra_password = "hunter22"\n'})
        wait_until(lambda: "zebra_password" in known() and "zebra_old" not in known())
        assert "zebra_hidden" not in known() and "hunter22" not in known()
        (root / ".gitignore").write_text("deep/\n")
        wait_until(lambda: "zebra_hidden" in known() and "zebra_password" not in known())


def test_a_function_that_was_just_saved_is_offered_in_another_file(undecided, tmp_path):
    root = tiny.repository(tmp_path, 3)
    above = "import logging\n\ntotal = zq_ship"
    with watching(undecided, root) as (service, known):

        def suggestion():
            return service.model.complete(above, "\n", path=root / "main.py", single_line=True).text

        assert not suggestion().startswith("_crates")
        tiny.write_files(root, {"app/ship.py": "def zq_ship_crates(count):\n    return count\n"})
        wait_until(lambda: "zq_ship_crates" in known())
        assert suggestion().startswith("_crates(")


def test_a_failed_update_is_said_once_and_the_watching_goes_on(undecided, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(log, "warning", lambda form, *values: warnings.append(form % values))
    with watching(undecided, tiny.write_files(tmp_path, {"a.py": "x = 1\n"})) as (_, known):
        with monkeypatch.context() as broken:
            broken.setattr(TreeIndex, "refresh", lambda *_: 1 / 0)
            tiny.write_files(tmp_path, {"missed.py": "missed = 1\n"})
            wait_until(lambda: warnings)
        tiny.write_files(tmp_path, {".gitignore": "*.[a-Z]\n", "b.py": "later = 1\n"})
        wait_until(lambda: "missed" in known() and "later" in known())
        assert len(warnings) == 1 and "could not be updated" in warnings[0]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Return a folder that counts as large, the files read since the last opening, and a function that opens it."""
    root = tiny.repository(tmp_path / "repo", 4)
    reads = []
    tiny.write_files(root, {"settings.py": f'api_key = "{KEY}"\n'})
    monkeypatch.setattr("repotune.serve.tree_index._WORTH_KEEPING", 0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def read_and_note(file, *rules):
        reads.append(file.path)
        return read_document(file, *rules)

    monkeypatch.setattr("repotune.serve.tree_index.read_document", read_and_note)

    def opened(**settings):
        reads.clear()
        made = TreeIndex([root], CorpusSettings(**settings), tiny.new_tokenizer())
        made.open()
        return made

    return root, reads, opened


def text_of(tree):
    return {path: tree.index.text_of(path, tiny.new_tokenizer()) for path in tree.index.paths}


def test_only_changed_files_are_read_again_also_after_a_restart(tree):
    root, reads, opened = tree
    first = opened()
    reads.clear()
    tiny.write_files(root, {"app/module_0.py": "x = 1\n"})
    assert first.refresh([root / "app/module_0.py", root / "app/module_1.py"]) and reads == ["app/module_0.py"]
    (root / "app/module_2.py").unlink()
    tiny.write_files(root, {"bare.py": f"Client('{KEY}')\n"})
    second = opened()
    assert sorted(reads) == ["app/module_0.py", "bare.py", "settings.py"]  # the last for its key, which is not stored
    assert (text_of(second)["app/module_0.py"], text_of(second)["bare.py"]) == ("x = 1\n", "Client('REDACTED')\n")
    assert "app/module_2.py" not in second.index.paths
    shutil.move(root / "app", root.parent / "away")
    assert second.refresh([root / "app"]) and second.index.paths == {"bare.py", "settings.py"}


def test_a_key_that_is_recognised_later_is_masked_where_it_stood_before(tree):
    root, _, opened = tree
    tiny.write_files(root, {"bare.py": f"Client('{KEY[::-1]}')\n"})
    made = opened()
    tiny.write_files(root, {"new.py": f'api_key = "{KEY[::-1]}"\n'})
    made.refresh([root / "new.py"])
    assert text_of(made)["bare.py"] == "Client('REDACTED')\n"


def test_a_key_stays_masked_in_other_files_after_its_own_file_is_gone(tree):
    root, _, opened = tree
    made = opened()
    (root / "settings.py").unlink()
    made.refresh([root / "settings.py"])
    tiny.write_files(root, {"bare.py": f"Client('{KEY}')\n"})
    made.refresh([root / "bare.py"])
    assert text_of(made)["bare.py"] == "Client('REDACTED')\n"


VALUES = [KEY, KEY[:12], "a8f3k2m", "Pässwörd!42", "hunter22x"]


@given(st.sets(st.sampled_from(VALUES)), st.lists(st.sampled_from([*VALUES, "a8f3", "x", " ", "'", "🙂", "\\n"])))
def test_digests_find_what_the_values_themselves_would(values, pieces):
    kinds = {value: f"kind of {len(value)}" for value in sorted(values)}
    known = KnownSecrets()
    for value, kind in kinds.items():
        known = known.with_values({value: kind})
    text = "".join(pieces)
    assert known.find(text) == find_values(text, kinds)


@pytest.mark.parametrize("rules", ["version", "secrets.rules_fingerprint", "_sources"])
def test_an_index_that_was_kept_under_other_rules_is_read_again_and_replaced(tree, tmp_path, monkeypatch, rules):
    root, reads, opened = tree
    tiny.write_files(root, {"bare.py": f"Client('{KEY}')\n"})
    expected = text_of(opened())
    (root / "app/module_2.py").unlink()
    del expected["app/module_2.py"]
    monkeypatch.setattr(f"repotune.serve.index_cache.{rules}", lambda *_: "other")
    assert text_of(opened()) == expected
    assert set(reads) == expected.keys()
    assert text_of(opened()) == expected
    assert reads == ["settings.py"]
    assert len(list((tmp_path / "cache").rglob("*.npz"))) == 1


def test_a_damaged_cache_is_built_again(tree, tmp_path):
    _, _, opened = tree
    whole = text_of(opened())
    [file] = (tmp_path / "cache").rglob("*.npz")
    file.write_bytes(file.read_bytes()[:500])
    assert text_of(opened()) == whole


def test_a_key_that_is_added_while_the_server_is_off_is_masked_everywhere(tree):
    root, _, opened = tree
    tiny.write_files(root, {"bare.py": f"Client('{KEY[::-1]}')\n"})
    opened()
    tiny.write_files(root, {"settings.py": f'api_key = "{KEY}"\nauth_token = "{KEY[::-1]}"\n'})
    texts = text_of(opened())
    assert "auth_token" in texts["settings.py"] and texts["bare.py"] == "Client('REDACTED')\n"


def test_a_change_is_not_lost_to_the_search_for_a_new_key(tree):
    root, _, opened = tree
    made = opened()
    tiny.write_files(root, {"new.py": f'api_key = "{KEY[::-1]}"\n', "app/module_0.py": "x = 1\n"})
    made.refresh([root / "new.py"])
    made.refresh([root / "app/module_0.py"])
    assert text_of(made)["app/module_0.py"] == "x = 1\n"


def test_an_update_that_fails_is_made_by_the_next(tree, monkeypatch):
    root, _, opened = tree
    made = opened()
    tiny.write_files(root, {"new.py": "x = 1\n"})
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr("repotune.serve.tree_index.encode_files", lambda *_: 1 / 0)
        made.refresh([root / "new.py"])
    assert made.refresh() and "new.py" in made.index.paths


def test_an_event_for_a_folder_keeps_the_files_in_it(tree):
    root, _, opened = tree
    made = opened()
    assert not made.refresh([root / "app", *(root / "app").iterdir()])


def test_code_that_is_excluded_later_leaves_the_cache(tree, tmp_path):
    _, _, opened = tree
    opened()
    opened(exclude=["app/"])
    [file] = (tmp_path / "cache").rglob("*.npz")
    assert load_index(file, tiny.new_tokenizer())[0].paths == {"settings.py"}


def test_a_kept_index_goes_with_its_folder_with_age_and_beyond_the_limit(tree, tmp_path, monkeypatch):
    _, _, opened = tree

    def kept(name, days_ago):
        earlier = set((tmp_path / "cache").rglob("*.npz"))
        TreeIndex([tiny.repository(tmp_path / name, 1)], CorpusSettings(), tiny.new_tokenizer()).open()
        [file] = set((tmp_path / "cache").rglob("*.npz")) - earlier
        last_use = time.time() - days_ago * 24 * 3600
        os.utime(file.with_suffix(".json"), (last_use, last_use))
        return file

    files = [kept("recent", 1), kept("older", 2), kept("deleted", 0), kept("unused", 40)]
    shutil.rmtree(tmp_path / "deleted")
    opened()
    assert [file.exists() for file in files] == [True, True, False, False]
    size = sum(file.stat().st_size for file in (tmp_path / "cache").rglob("*.npz"))
    monkeypatch.setattr("repotune.serve.index_cache._MAX_BYTES", size - 1)
    opened()
    assert [file.exists() for file in files[:2]] == [True, False]


@contextmanager
def following(root):
    """Yield a function that gives the text of each file in a watcher's index, by path."""
    tokenizer = tiny.new_tokenizer()
    watcher = Watcher(Codebase(), tokenizer, [root], CorpusSettings())

    def texts():
        index = watcher.codebase.snapshot(tokenizer)
        return {path: index.text_of(path, tokenizer) for path in index.paths}

    watcher.start()
    try:
        assert watcher.ready.wait(60)
        yield texts
    finally:
        watcher.stop()


@pytest.mark.parametrize("fate", ["deleted", "deleted for a while", "moved", "moved with its parent"])
def test_a_new_folder_in_the_roots_place_is_indexed_and_followed(tmp_path, fate, caplog):
    root = tiny.write_files(tmp_path / "code/shop", {"old.py": "x = 1\n"})
    with following(root) as texts:
        if fate.startswith("deleted"):
            shutil.rmtree(root)
        else:
            shutil.move(root if fate == "moved" else root.parent, tmp_path / "away")
        if fate == "deleted for a while":
            wait_until(lambda: "indexed when it is back" in caplog.text and not texts())
        tiny.write_files(root, {"new.py": "y = 2\n"})
        wait_until(lambda: texts().keys() == {"new.py"})
        tiny.write_files(root, {"later.py": "z = 3\n"})
        wait_until(lambda: "later.py" in texts())


def test_a_file_with_an_event_is_read_again_whatever_its_dates_say(tmp_path, monkeypatch):
    monkeypatch.setattr(TreeIndex, "_stamp", lambda *_: "the same")
    with following(tiny.write_files(tmp_path, {"a.py": "almond = 1\n"})) as texts:
        tiny.write_files(tmp_path, {"a.py": "cashew = 1\n"})
        wait_until(lambda: texts() == {"a.py": "cashew = 1\n"})


def test_a_change_under_the_old_date_is_seen_at_the_next_start(tree):
    root, _, opened = tree
    file = tiny.write_files(root, {"a.py": "almond = 1\n"}) / "a.py"
    before = file.stat()
    opened()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text("cashew = 1\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert text_of(opened())["a.py"] == "cashew = 1\n"


def test_a_file_leaves_the_index_with_a_conflict_or_when_git_no_longer_tracks_it(tmp_path):
    tiny.commit(tmp_path, {"tracked.py": "x = 1\n", "a.py": "y = 2\n"})
    tiny.write_files(tmp_path, {".gitignore": "tracked.py\n", ".repotuneignore": "!tracked.py\n"})
    with following(tmp_path) as texts:
        assert {"tracked.py", "a.py"} <= texts().keys()
        tiny.git(tmp_path, "rm", "-q", "--cached", "tracked.py")
        tiny.write_files(tmp_path, {"a.py": "<<<<<<< HEAD\ny = 2\n=======\ny = 3\n>>>>>>> other\n"})
        wait_until(lambda: texts().keys().isdisjoint({"tracked.py", "a.py"}))


def test_past_the_systems_limit_on_watches_there_is_one_warning_and_the_tree_is_polled(tmp_path, monkeypatch, caplog):
    def watch_too_many(*roots, ignore_permission_denied, **options):
        """Behave as watchfiles does: with that option, any error is dropped and the folder is not watched."""
        if not ignore_permission_denied:
            raise OSError("OS file watch limit reached")
        while not options["stop_event"].wait(0.01):
            yield set()

    monkeypatch.setattr(watchfiles, "watch", watch_too_many)
    monkeypatch.setattr("repotune.serve.watcher._POLL_MS", 10)
    with following(tiny.write_files(tmp_path, {"a.py": "x = 1\n"})) as texts:
        tiny.write_files(tmp_path, {"deep/b.py": "y = 2\n"})
        wait_until(lambda: "deep/b.py" in texts())
    assert caplog.text.count("so it is polled") == 1


def test_a_new_folder_that_takes_the_last_watch_has_the_tree_polled(tmp_path, monkeypatch, caplog):
    def no_watch_left(*roots, **options):
        raise OSError("OS file watch limit reached")

    with following(tiny.write_files(tmp_path, {"a.py": "x = 1\n"})) as texts:
        monkeypatch.setattr(watchfiles, "watch", no_watch_left)
        tiny.write_files(tmp_path, {"deep/b.py": "y = 2\n"})
        wait_until(lambda: "deep/b.py" in texts())
    assert "so it is polled" in caplog.text
