import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from repotune import ConfigError
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.export.gguf_tokenizer import pre_tokenizer_name
from repotune.features.pretrain.bpe import MARKERS, check_before_training, train_bpe
from repotune.features.pretrain.params import Params, TokenizeParams

TEXTS = [tiny.source(seed) for seed in range(8)]
SPECIALS = ["<|startoftext|>", "<|endoftext|>", "<|pad|>", "<|cursor|>", "<|edit_start|>", "<|edit_end|>", "<|unk|>"]


def trained(texts=TEXTS, **params):
    return Tokenizer(train_bpe(texts, TokenizeParams(**{"vocab_size": 363} | params)), {})


WITH_PATTERNS = [trained(pattern=pattern) for pattern in (None, "[a-z]+", r"x*", r"\s+$|\d")]


@pytest.mark.parametrize("size", [363, 5263])
def test_the_specials_end_the_vocabulary_and_the_markers_follow(size):
    tokenizer = trained(vocab_size=size)
    assert [tokenizer.spelling(token) for token in range(size - 7, tokenizer.size)] == [*SPECIALS, *MARKERS]
    assert tokenizer.to_bytes(range(256)) == bytes(range(256))
    merges = len(tokenizer.spec["model"]["merges"])
    if size == 363:
        assert merges == 100
    else:
        assert tokenizer.spelling(256 + merges) == "<|reserved_0|>"


@given(st.text() | st.lists(st.sampled_from([*SPECIALS, *MARKERS, "<|reserved_0|>", "\r\n", " ", "é"])).map("".join))
def test_any_text_round_trips_and_yields_no_control_id(text):
    for tokenizer in WITH_PATTERNS:
        ids = tokenizer.encode(text)
        assert tokenizer.decode(ids) == text
        assert tokenizer.control_ids.isdisjoint(ids)


def test_a_corpus_full_of_a_special_tokens_spelling_cannot_take_its_id():
    tokenizer = trained(["<|pad|> STOP\n" * 99], pattern=r"\S+", eos_token="STOP")
    assert (tokenizer.id_of("STOP"), tokenizer.id_of("<|pad|>")) == (357, 358)
    assert tokenizer.control_ids.isdisjoint(tokenizer.encode("STOP <|pad|>"))


def test_the_cap_keeps_the_commonest_words_with_their_counts():
    texts = ["common " * 50 + "often " * 20 + "zqjx " * 5]
    assert len(trained(texts).encode(" zqjx")) == 1
    capped = trained(texts, max_unique_words=2)
    assert [len(capped.encode(word)) for word in (" common", " often", " zqjx")] == [1, 1, 5]
    assert trained(max_unique_words=10**6).spec == trained().spec


def test_llama_cpp_has_the_default_pattern():
    assert pre_tokenizer_name(WITH_PATTERNS[0]) == "qwen2"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"tokenize": {"pattern": "("}}, "regular expression"),
        ({"tokenize": {"pad_token": "<|fim_prefix|>"}}, "marker"),
        ({"tokenize": {"vocab_size": 35263}, "data": {"eos_token_id": 35256}}, r"is 35256.*the id 35257"),
    ],
)
def test_mistakes_are_found_before_training(params, message):
    with pytest.raises(ConfigError, match=message):
        check_before_training(Params(**params))
