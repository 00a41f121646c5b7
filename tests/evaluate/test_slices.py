import pytest

from repotune.core.corpus.document import Document, Hole
from repotune.evaluate.slices import Names

OWN = "def total(items):\n    return Category.FOOD + items + only_here\n"
NAMES = Names([Document("own.py", "python", OWN), Document("other.py", "python", "class Category:\n    FOOD = 1\n")])


def hole(middle):
    return Hole(OWN, OWN.rindex(middle), OWN.rindex(middle) + len(middle), "own.py")


@pytest.mark.parametrize(("middle", "needs"), [("Category.FOOD", True), ("OD", True), (" + items + only_here", False)])
def test_a_line_needs_another_file_for_a_name_that_only_that_one_has(middle, needs):
    assert NAMES.needs_another_file(hole(middle)) == needs


@pytest.mark.parametrize(
    ("written", "invents"),
    [("OD + items", False), ("RK", True), ('OD + "unheard of"  # nor this', False), ("OD + nope", True)],
)
def test_a_name_is_made_up_if_it_stands_nowhere(written, invents):
    assert NAMES.invents(hole("OD + items + only_here"), written) == invents
