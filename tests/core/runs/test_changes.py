import pytest
import tiny

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.scan import scan
from repotune.core.runs.changes import changed_files
from repotune.core.runs.snapshot import load_corpus, save_corpus

RUSSIAN = "total = 1  # привет, это комментарий к строке\n"


@pytest.fixture
def root(tmp_path):
    return tiny.repository(tmp_path / "code", 6)


def snapshot_of(root, **rules):
    save_corpus(scan([root], CorpusSettings(**rules)), root.parent / "corpus.json.gz")
    return load_corpus(root.parent / "corpus.json.gz")


def test_edited_added_and_removed_files_have_changed(root):
    before = snapshot_of(root)
    tiny.write_files(root, {"app/module_0.py": tiny.source(50), "new.py": tiny.source(51)})
    (root / "app/module_1.py").unlink()
    assert changed_files(before, scan([root], CorpusSettings())) == ["app/module_0.py", "app/module_1.py", "new.py"]


@pytest.mark.parametrize("rules", [{"encodings": ["cp1251"]}, {"max_line_length": 100}])
def test_the_same_bytes_have_not_changed_when_other_rules_decode_or_skip_them(root, rules):
    tiny.write_files(root, {"a.py": RUSSIAN.encode("cp1251"), "b.py": tiny.source(60) + f"x = {'1 + ' * 40}1\n"})
    before = snapshot_of(root)
    today = scan([root], CorpusSettings(**rules))
    assert {document.text for document in today.documents} != {document.text for document in before.documents}
    assert changed_files(before, today) == []


def test_no_digest_is_stored_with_which_to_guess_a_masked_secret(root):
    tiny.write_files(root, {"db.py": tiny.source(60) + 'password = "Gum!Leaf59"\n'})
    before = snapshot_of(root)
    assert "db.py" not in before.digests and "app/module_0.py" in before.digests
    assert changed_files(before, scan([root], CorpusSettings())) == []
    tiny.write_files(root, {"db.py": tiny.source(61) + 'password = "Gum!Leaf59"\n'})
    assert changed_files(before, scan([root], CorpusSettings())) == ["db.py"]
