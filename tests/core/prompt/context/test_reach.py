import tiny

from repotune.core.corpus.document import Hole
from repotune.core.prompt.context.reach import ReachFinder


def test_nothing_is_searched_again_while_an_editor_sends_a_fixed_number_of_characters():
    finder, above = ReachFinder(tiny.new_tokenizer(tiny.MARKERS)), "".join(f"total_{n:05} = 1000\n" for n in range(900))
    cursors = [Hole.at_cursor((above + typed)[-12_000:], "\n", "a.py") for typed in ("t", "to", "tot")]
    assert len({finder.find(cursor, None) for cursor in cursors}) == 1
    assert finder.find(Hole.at_cursor("import os\nt", "\n", "a.py"), None).text_above == "import os\n"
