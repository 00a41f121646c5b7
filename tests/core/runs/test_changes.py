import os

import pytest
import tiny

from repotune import Settings
from repotune.core.corpus.document import Corpus, Document, Skip
from repotune.core.runs.changes import changed_files
from repotune.core.runs.run import Run, RunRecord
from repotune.core.runs.snapshot import save_corpus

RUSSIAN = "x = 1  # привет\n"


def corpus(texts, skipped=()):
    documents = tuple(Document(path, "python", text) for path, text in texts.items())
    return Corpus(documents, tuple(Skip(path, "vendored") for path in skipped))


@pytest.fixture
def changes(tmp_path):
    """Between a snapshot that release 0.1.0 read and today's reading of a folder."""

    def between(old, new):
        run = Run(tmp_path / "run", RunRecord(settings=Settings(), sources=[], base="", fingerprints={}))
        save_corpus(old, run.corpus)
        os.utime(run.corpus, (2000, 2000))
        return changed_files(run, old, new, [tmp_path])

    return between


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ('f(password="oak")\n', 'f(password="REDACTED")\n', True),
        ('FILE = "REDACTED"\n', 'FILE = "vault.json"\n', True),
        ("key=REDACTED#8r\n", "key=REDACTED\n", True),
        ('k = """REDACTED"""\n', 'k = """a\nb"""\n', True),
        (RUSSIAN.encode("cp1251").decode("cp1252"), RUSSIAN, True),
        ("# cafﾃｩ\n", "# café\n", True),
        ('f(password="oak")\n', 'g(password="REDACTED")\n', False),
        ("x = 1\n", 'x = 1\nkey = "REDACTED"\n', False),
        (RUSSIAN, RUSSIAN.replace("привет", "пока"), False),
        ("x = 1\n", "x = 2\n", False),
    ],
)
def test_masks_and_encodings_are_told_from_edits(changes, old, new, same):
    old, new = (corpus({"a.py": f"import os\n{text}print()\n"}) for text in (old, new))
    assert changes(old, new) == ([] if same else ["a.py"])


def test_files_that_other_rules_choose_are_told_from_new_and_removed_ones(changes, tmp_path):
    tiny.write_files(tmp_path, dict.fromkeys(["ignored_now.py", "ignored_then.py", "new.py", "vendor/own.py"], "x\n"))
    os.utime(tmp_path / "ignored_then.py", (1000, 1000))
    old = corpus(dict.fromkeys(["ignored_now.py", "skipped_now.py", "gone.py"], "x\n"), ["vendor/"])
    new = corpus(dict.fromkeys(["ignored_then.py", "new.py", "vendor/own.py"], "x\n"), ["skipped_now.py"])
    assert changes(old, new) == ["gone.py", "new.py"]
