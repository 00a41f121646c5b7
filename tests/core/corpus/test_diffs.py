from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from repotune.core.corpus.diffs import Hunk, applied, earlier_paths, hunks_between, lines_of

TEXTS = st.lists(st.sampled_from(["\n", "\n", "a", "x = 1", "\r", " ", "\f", "\u2028", "\0"]), max_size=40).map("".join)


@given(TEXTS, TEXTS, st.sampled_from([0, 1000]))
def test_hunks_are_in_order_change_something_and_give_the_new_text(old_text, new_text, max_difflib_lines):
    old = lines_of(old_text)
    new = lines_of(new_text)
    hunks = list(hunks_between(old, new, max_difflib_lines))
    assert applied(old, hunks) == new
    assert all(upper.end <= lower.start for upper, lower in pairwise(hunks))
    assert all(tuple(old[hunk.start : hunk.end]) != hunk.new for hunk in hunks)


def test_the_lines_of_a_long_text_are_looked_at_a_bounded_number_of_times():
    looks = []

    class Line(str):
        def __hash__(self):
            looks.append(None)
            return super().__hash__()

    old = [Line(f"v{number} = 0\n") for number in range(3000)]
    new = [Line(f"v{number} = {number % 2}\n") for number in range(3000)]
    assert list(hunks_between(old, new)) == [Hunk(number, number + 1, (new[number],)) for number in range(1, 3000, 2)]
    assert len(looks) < 10 * len(old)


def test_a_moved_file_is_not_compared_with_every_vanished_one(monkeypatch):
    comparisons = []

    class Lines(set):
        def __and__(self, other):
            comparisons.append(None)
            return super().__and__(other)

    def files_in(folder):
        return {f"{folder}/{number}": f"licence\nfirst {number}\nsecond {number}\n{folder}" for number in range(200)}

    monkeypatch.setattr("repotune.core.corpus.diffs.telling_lines", lambda text: Lines(text.split("\n")))
    assert earlier_paths(files_in("a"), files_in("b")) == {f"b/{number}": f"a/{number}" for number in range(200)}
    assert len(comparisons) <= 200
