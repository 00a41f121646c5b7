import pytest
import tiny

from repotune.core.corpus.document import Corpus, Document
from repotune.core.corpus.languages import Languages
from repotune.core.runs.succession import changed_parts, split_as_before

HABIT = "".join(f"def ship_{number}(crate):\n    return zq_launch(crate)\n\n\n" for number in range(12))


def test_files_keep_their_sides_and_only_new_lines_get_holes():
    texts = [tiny.source(number) for number in range(3)]
    before = Corpus((Document("a", "python", texts[0]), Document("b", "python", texts[1], split="test")))
    today = Corpus(
        (
            Document("a", "python", texts[0] + HABIT, split="test"),
            Document("b", "python", texts[1] + "x = 1\n"),
            Document("c", "python", texts[2], split="validation"),
        )
    )
    placed = split_as_before(today, before, Languages())
    assert [document.split for document in placed.documents] == ["train", "test", "validation"]
    [changed] = changed_parts(placed, before)
    [(start, end)] = changed.boilerplate
    assert start == 0 and changed.text[end:].endswith(HABIT) and changed.text[end:].count("\n") == HABIT.count("\n") + 2


@pytest.mark.parametrize("added", ["", "x = 1\n"])
def test_a_moved_file_keeps_its_side(added):
    sides = ["train", "test", "validation"]
    before = Corpus(tuple(Document(f"src/{n}", "python", tiny.source(n), split=side) for n, side in enumerate(sides)))
    today = Corpus(tuple(Document(f"lib/{n}", "python", tiny.source(n) + added) for n in range(3)))
    assert [document.split for document in split_as_before(today, before, Languages()).documents] == sides


def test_in_a_file_that_is_split_within_itself_the_cuts_stay_at_their_lines():
    old = Document("a", "python", "one\ntwo\nthree\nfour\n", cuts=(8, 14))
    new = Document("a", "python", "zero\nnaught\none\ntwo\nthree\nfour\nfive\n", cuts=(5, 12))
    [placed] = split_as_before(Corpus((new,)), Corpus((old,)), Languages()).documents
    assert [placed.text[cut:].split()[0] for cut in placed.cuts] == ["three", "four"]
