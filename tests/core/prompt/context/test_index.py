import weakref

import numpy as np
import tiny
from hypothesis import given
from hypothesis import strategies as st

from repotune.core.corpus.document import Document
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.part import Part
from repotune.core.prompt.context.segment import GAP, Segment, encode_files
from repotune.core.prompt.context.stored import load_index, save_index

TOKENIZER = tiny.new_tokenizer()
TOKENS = st.lists(st.integers(1, 3), max_size=30)


def texts_of(index):
    return {path: index.text_of(path, TOKENIZER) for path in index.paths}


@given(st.lists(TOKENS, max_size=4), TOKENS, st.sets(st.sampled_from("abcd")))
def test_the_suffix_array_finds_what_a_plain_search_of_the_shown_files_finds(files, recent, hidden):
    segment = Segment.build(TOKENIZER, [*"abcd"][: len(files)], [np.array([GAP, *ids], np.int32) for ids in files])
    part = Part(segment).hiding(hidden)
    tokens = []
    for path, ids in zip("abcd", files, strict=False):
        tokens.append(GAP)
        tokens += [0] * len(ids) if path in hidden else ids
    by_length = (
        [end for end in range(length, len(tokens)) if tokens[end - length + 1 : end + 1] == recent[-length:]]
        for length in range(1, len(recent) + 1)
    )
    assert [sorted(part.places([ranks])) for ranks in part.matches(recent)] == list(filter(None, by_length))


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.none() | st.integers(0, 3).map(tiny.source)), max_size=5))
def test_updates_leave_what_a_new_build_would_hold(updates):
    texts = {"a": "x = 1\n", "d": "y = 2\n"}
    index = RepoIndex.of([Document(path, "", text) for path, text in texts.items()], TOKENIZER)
    for changed in updates:
        encoded = {path: text and next(encode_files(TOKENIZER, [text])) for path, text in changed.items()}
        index = index.updated(TOKENIZER, encoded)
        texts |= changed
    assert texts_of(index) == texts_of(index.merged(TOKENIZER)) == {path: text for path, text in texts.items() if text}
    assert index.paths == texts_of(index).keys()


def test_an_index_keeps_its_views_and_is_freed_with_its_last_reference():
    index = RepoIndex.of([Document("a.py", "", "x = 1\n"), Document("b.py", "", "y = 2\n")], TOKENIZER)
    [view] = index.apart_from("a.py")
    assert view.paths() == ["b.py"]
    assert index.apart_from("a.py")[0] is view
    reference = weakref.ref(index)
    del index
    assert reference() is None


def test_a_stored_index_comes_back_with_its_groups_and_notes(tmp_path):
    documents = [Document("a.py", "", 'key = "REDACTED"\n', group="a.py"), Document("b.py", "", "é = 1\n")]
    save_index(RepoIndex.of(documents, TOKENIZER), TOKENIZER, tmp_path / "index", {"b.py": "note"})
    index, notes = load_index(tmp_path / "index", TOKENIZER)
    assert texts_of(index) == {document.path: document.text for document in documents}
    assert (index.groups, notes) == ({"a.py": "a.py"}, {"a.py": "", "b.py": "note"})
