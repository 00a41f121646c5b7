import shutil
from contextlib import closing, contextmanager

import pytest
import tiny
from serving import wait_until

import repotune
from repotune.app.serving import open_service
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.scan import read_document
from repotune.core.progress import log
from repotune.core.prompt.context.stored import load_index
from repotune.serve.tree_index import TreeIndex

KEY = "a8f3k2m9x7q1w5z4b6n0"


@contextmanager
def watching(model, root, **corpus):
    """Yields the service, and a function that gives all the text that it can retrieve and draft from."""
    with closing(open_service(str(model), [root], repotune.Settings(corpus=corpus))) as service:
        assert service.watcher.ready.wait(60)
        tokenizer = service.engine.tokenizer

        def known():
            index = service.model.lookup.index
            return "".join(document.text for document in index.documents(tokenizer))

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
    root, above = tiny.repository(tmp_path, 3), "import logging\n\ntotal = zq_ship"
    with watching(undecided, root) as (service, known):

        def suggestion():
            return service.model.complete(above, "\n", path=root / "main.py", single_line=True).text

        assert not suggestion().startswith("_crates")
        tiny.write_files(root, {"app/ship.py": "def zq_ship_crates(count):\n    return count\n"})
        wait_until(lambda: "zq_ship_crates" in known())
        assert suggestion().startswith("_crates(")


def test_a_failed_update_is_said_once_and_the_watching_goes_on(base, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(log, "warning", lambda form, *values: warnings.append(form % values))
    with watching(base, tiny.write_files(tmp_path, {"a.py": "x = 1\n"})) as (_, known):
        with monkeypatch.context() as broken:
            broken.setattr(TreeIndex, "refresh", lambda *_: 1 / 0)
            tiny.write_files(tmp_path, {"missed.py": "missed = 1\n"})
            wait_until(lambda: warnings)
        tiny.write_files(tmp_path, {".gitignore": "*.[a-Z]\n", "b.py": "later = 1\n"})
        wait_until(lambda: "missed" in known() and "later" in known())
        assert len(warnings) == 1 and "could not be updated" in warnings[0]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Opens the index of a folder that counts as large. Each opening lists the files that it has read."""
    root, reads = tiny.repository(tmp_path / "repo", 4), []
    tiny.write_files(root, {"settings.py": f'api_key = "{KEY}"\n'})
    monkeypatch.setattr("repotune.serve.tree_index._WORTH_KEEPING", 0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "repotune.serve.tree_index.read_document",
        lambda file, *how: reads.append(file.path) or read_document(file, *how),
    )

    def opened(**settings):
        reads.clear()
        made = TreeIndex([root], CorpusSettings(**settings), tiny.new_tokenizer())
        made.open()
        return made

    return root, reads, opened


def text_of(tree):
    return {document.path: document.text for document in tree.index.documents(tiny.new_tokenizer())}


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


def test_a_damaged_cache_is_built_again(tree, tmp_path):
    whole = text_of(tree[2]())
    [file] = (tmp_path / "cache").rglob("*.npz")
    file.write_bytes(file.read_bytes()[:500])
    assert text_of(tree[2]()) == whole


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
    tree[2]()
    tree[2](exclude=["app/"])
    [file] = (tmp_path / "cache").rglob("*.npz")
    assert load_index(file, tiny.new_tokenizer())[0].paths == {"settings.py"}
