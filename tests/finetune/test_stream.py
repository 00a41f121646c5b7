import re
from collections import Counter
from itertools import compress

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from repotune import CorpusError
from repotune.core.config.sections import ExampleSettings
from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.formats import PSM, SPM, SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout
from repotune.finetune.holes import HoleStream
from repotune.finetune.packing import Example, pack

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS, pad_token=tiny.END)
MIDDLE = TOKENIZER.id_of("<|fim_middle|>")


def stream(texts, prompt_format=SPM, context_weight=0.0):
    documents = [Document(f"{number}.py", "python", text) for number, text in enumerate(texts)]
    builder = PromptBuilder(TOKENIZER, Layout(prompt_format, "qwen", 6, 128, 32, 0, 256))
    return HoleStream(documents, Languages(), builder, ExampleSettings(), context_weight, 0)


def one_pass(source, number=0):
    count = source.windows_per_pass
    return [
        example for position in range(number * count, (number + 1) * count) for example in source.examples(position)
    ]


@given(st.lists(st.lists(st.integers(0, 2), min_size=2, max_size=7), min_size=1, max_size=6))
def test_a_pack_asks_exactly_what_its_examples_ask(sequences):
    packed = pack([Example(tuple(ids), (1.0,) * len(ids)) for ids in sequences])
    seen = {}
    for branch in packed.branches:
        for place in range(branch.start, branch.stop):
            seen[place] = tuple(packed.ids[token] for token in (*branch.ancestors, *range(branch.start, place + 1)))
            assert packed.positions[place] == len(seen[place]) - 1
    asked = {
        (*seen[source], target): weight
        for source, target, weight in zip(packed.sources, packed.targets, packed.weights, strict=True)
    }
    assert asked == Counter(tuple(ids[:end]) for ids in sequences for end in range(2, len(ids) + 1))
    assert len(set(seen.values())) == len(packed.ids)  # nothing is computed twice


def test_the_end_token_is_supervised_though_it_is_the_pad_token_too():
    for example in one_pass(stream([tiny.source(0)])):
        assert (example.ids[-1], example.weights[-1]) == (TOKENIZER.id_of(tiny.END), 1)
        assert not any(example.weights[: example.ids.index(MIDDLE) + 1])


def test_context_is_weighted_once_and_markers_never():
    packed = pack(stream([tiny.source(0)], PSM, 0.25).examples(1))
    assert sum(len(example.ids) for example in packed.examples) > 1.5 * len(packed.ids)
    assert Counter(packed.weights).most_common(1)[0][0] in (0.25, 1.0)
    assert 0.25 in packed.weights
    assert not set(packed.targets) & {TOKENIZER.id_of(marker) for marker in tiny.MARKERS}


def test_a_function_longer_than_the_context_is_windowed():
    text = "def long():\n" + "".join(f"    value_{number} = step({number})\n" for number in range(400))
    examples = one_pass(stream([text]))
    assert max(len(example.ids) for example in examples) <= 256
    assert all(
        any(f"value_{tens}" in TOKENIZER.decode(example.ids) for example in examples) for tens in range(10, 40, 5)
    )


def test_the_data_comes_round_again_in_a_new_order():
    texts = [tiny.source(seed) for seed in range(4)]
    assert one_pass(stream(texts)) == one_pass(stream(texts))
    assert one_pass(stream(texts), 1)[:5] != one_pass(stream(texts))[:5]
    source = stream(texts)
    assert source.batch(0, 50_000)[1] > 2 * source.windows_per_pass


@pytest.mark.parametrize("texts", [[], ["# only\n# comments\n"]])
def test_an_empty_source_is_an_error(texts):
    with pytest.raises(CorpusError, match="nothing to learn"):
        stream(texts).batch(0, 100)


def cursor_stream(documents, prompt_format=SPM_CONTINUOUS, **settings):
    layout = Layout(prompt_format, "qwen", 1, 100, 40, 120, 1024)
    builder = PromptBuilder(TOKENIZER, layout, Codebase(documents))
    return HoleStream(documents, Languages(), builder, ExampleSettings(**settings), 1.0, 0)


@pytest.mark.parametrize("prompt_format", [PSM, SPM_CONTINUOUS])
def test_most_windows_have_snippets_and_none_shows_its_middles(prompt_format):
    """Every line of these files is the only one with its number."""
    texts = ["".join(f"value_{number} = fetch({number})\n" for number in range(low, low + 80)) for low in (100, 200)]
    documents = [Document(f"{number}.py", "python", text) for number, text in enumerate(texts, 1)]
    source = cursor_stream(documents, prompt_format, no_lead_share=0)
    examples = [example for position in range(150) for example in source.examples(position)]
    shown = [TOKENIZER.decode(example.ids) for example in examples]
    assert sum(text.count("<|file_sep|>") > 1 for text in shown) > 0.8 * len(shown)
    for text in shown:
        last = re.findall(r"(value_\d{3} = fetch\(\d{3}\))<\|endoftext", text)
        assert all(text.count(line) == 1 for line in last)


def test_a_mask_is_never_a_target():
    documents = [Document("a.py", "python", tiny.source(0).replace("missing", "REDACTED"))]
    source = cursor_stream(documents)
    examples = [example for position in range(10) for example in source.examples(position)]
    learned = [TOKENIZER.decode(compress(example.ids, example.weights)) for example in examples]
    assert any("REDACTED" in TOKENIZER.decode(example.ids) for example in examples)
    assert any("ValueError" in text for text in learned) and not any(re.search("REDACT|TED", text) for text in learned)


def test_llama_servers_layout_forks_off_ours_at_the_cursor():
    source = cursor_stream([Document(f"{seed}.py", "python", tiny.source(seed)) for seed in range(3)])
    windows = [examples for examples in map(source.examples, range(30)) if len(examples) > 3]
    assert all({MIDDLE in example.ids for example in examples} == {True, False} for examples in windows)
    apart = sum(len(example.ids) for examples in windows for example in examples)
    assert apart > 3 * sum(len(pack(examples).ids) for examples in windows) > 0
