import tiny

from repotune.core.corpus.document import Hole
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.reach import ReachFinder

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
INDEX = RepoIndex.of([], TOKENIZER)


def test_nothing_is_searched_again_while_an_editor_sends_a_fixed_number_of_characters():
    finder = ReachFinder(TOKENIZER)
    above = "".join(f"total_{number:05} = 1000\n" for number in range(900))
    cursors = [Hole.at_cursor((above + typed)[-12_000:], "\n", "a.py") for typed in ("t", "to", "tot")]
    assert len({finder.find(cursor, INDEX) for cursor in cursors}) == 1


def test_the_first_line_of_a_short_file_is_within_reach():
    above = ReachFinder(TOKENIZER).find(Hole.at_cursor("import os\nt", "\n", "a.py"), INDEX).above
    assert "import os\n" in TOKENIZER.decode([token for token in above.tokens.tolist() if token >= 0])
