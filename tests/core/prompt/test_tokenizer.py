import json

import pytest
import tiny
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import models, normalizers

from repotune.core.prompt.families import FAMILIES, find_family, markers_of, stop_ids, with_markers
from repotune.core.prompt.tokenizer import Tokenizer

TOKENIZER = tiny.new_tokenizer(special=tiny.MARKERS[:2], plain=[*tiny.MARKERS[2:], "<think>"])


@given(st.lists(st.text() | st.sampled_from([tiny.END, *tiny.MARKERS, "<think>"])).map("".join))
def test_content_round_trips_and_never_yields_a_control_id(text):
    ids = TOKENIZER.encode(text)
    assert TOKENIZER.decode(ids) == text
    assert not {TOKENIZER.id_of(spelling) for spelling in (tiny.END, *tiny.MARKERS)} & set(ids)


def test_pieces_of_a_sentencepiece_tokenizer_join_without_extra_spaces():
    letters = ["<unk>", "▁", "a", "b", "▁a", *(f"<0x{byte:02X}>" for byte in range(256))]
    backend = tokenizers.Tokenizer(
        models.BPE({letter: token for token, letter in enumerate(letters)}, [("▁", "a")], byte_fallback=True)
    )
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer = Tokenizer(json.loads(backend.to_str()), {})
    assert tokenizer.decode(tokenizer.encode("b a") + tokenizer.encode("a\n雪")) == "b aa\n雪"


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_each_family_is_recognised(family):
    spellings = [family.prefix, family.suffix, family.middle, family.end, family.repository, family.file]
    tokenizer = tiny.new_tokenizer(filter(None, spellings))
    assert find_family(tokenizer, f"org/{family.name}-base") == family
    assert markers_of(tokenizer, family).end == tokenizer.id_of(family.end)


def test_markers_that_would_be_split_are_added_as_single_tokens():
    before = tiny.new_tokenizer()
    after, family = with_markers(before)
    assert find_family(before) is None
    assert markers_of(after, family).opening == list(range(before.size, before.size + 5))


def test_the_stop_set_has_ends_and_markers_but_not_what_a_chat_model_says():
    assert stop_ids(TOKENIZER) == {TOKENIZER.id_of(spelling) for spelling in (tiny.END, *tiny.MARKERS)}
