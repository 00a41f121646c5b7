import pytest
from scripted import believing
from tiny import source, write_files

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.scan import scan

CONFLICT = "<<<<<<< HEAD\nx = 1\n=======\nx = 2\n>>>>>>> other\n"


def test_a_file_with_a_conflict_marker_is_skipped_and_one_that_only_looks_so_is_not(tmp_path):
    conflicted = {
        "whole.py": source(0) + CONFLICT,
        "crlf.py": (source(1) + CONFLICT).replace("\n", "\r\n"),
        "half_mended.py": source(2) + ">>>>>>> 1a2b3c4 (A subject)\n",
        "long_markers.py": source(3) + "<" * 32 + " HEAD\n",
    }
    harmless = {"notes.rst": "Heading\n=======\n>>> 1 + 1\n", "a.py": f"{source(4)}MARK = '<<<<<<< HEAD'\n"}
    corpus = scan([write_files(tmp_path, conflicted | harmless)], CorpusSettings())
    assert {document.path for document in corpus.documents} == harmless.keys()
    assert all(skip.reason.startswith("merge conflict") for skip in corpus.skipped)


@pytest.mark.parametrize(
    ("above", "typed", "written", "suggested"),
    [
        ("", "", "<<<<<<< HEAD\n", ""),
        ("", "<<", "<<<<<<< HEAD\n", ""),
        ("", "", "x = 1\n>>>>>>> other\n", "x = 1"),
        ("<<<<<<< HEAD\n", "", "=======\n", ""),
        ("Heading\n", "", "=======\n", "======="),
    ],
)
def test_no_conflict_marker_is_suggested(above, typed, written, suggested):
    assert believing(written).complete(above + typed, "\n").text == suggested
