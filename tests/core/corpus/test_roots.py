import shutil

import pytest
from tiny import repository, source, write_files

from repotune import CorpusError
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.roots import path_in_corpus, with_held_out
from repotune.core.corpus.scan import scan


@pytest.mark.parametrize("other", ["other", "a/repo", "z/repo"])
def test_an_editors_file_has_its_corpus_name_when_a_held_out_folder_lies_outside(tmp_path, other):
    root = repository(tmp_path / "repo", 3)
    settings = CorpusSettings(test=[f"../{other}"])
    write_files(tmp_path / other, {"app/module_0.py": source(50)})
    texts = {document.path: document.text for document in scan([root], settings).documents}
    sources = with_held_out([str(root)], settings)
    for file in (root / "app/module_0.py", tmp_path / other / "app/module_0.py"):
        assert texts[path_in_corpus(file, sources, texts)] == file.read_text()
    assert texts[path_in_corpus("app/module_1.py", sources, texts)] == source(1)


def test_an_editors_file_keeps_its_corpus_name_when_the_held_out_folder_has_gone(tmp_path):
    root = repository(tmp_path / "repo", 3)
    settings = CorpusSettings(test=["../other"])
    write_files(tmp_path, {"other/b.py": source(50)})
    known = {document.path for document in scan([root], settings).documents}
    shutil.rmtree(tmp_path / "other")
    sources = with_held_out([str(root)], settings)
    assert path_in_corpus(root / "app/module_0.py", sources, known) == "repo/app/module_0.py"


def test_a_held_out_folder_may_lie_around_the_repository(tmp_path):
    write_files(tmp_path, {"b.py": source(50)})
    corpus = scan([repository(tmp_path / "repo", 10)], CorpusSettings(test=[".."]))
    assert [document.path for document in corpus.part("test")] == ["b.py"]


def test_a_name_that_is_too_long_gets_one_message(tmp_path):
    with pytest.raises(CorpusError, match="cannot be opened: File name too long"):
        scan([tmp_path / ("x" * 300)], CorpusSettings())
    with pytest.raises(CorpusError, match=r"The test folder x+… does not exist"):
        scan([tmp_path], CorpusSettings(test=["x" * 300]))
