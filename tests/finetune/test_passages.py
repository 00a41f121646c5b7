"""A base without FIM training learns plain passages, and holes only for its export."""

from dataclasses import replace
from itertools import compress

import pytest
import tiny

from repotune import CorpusError
from repotune.core.config.sections import CorpusSettings, ExampleSettings
from repotune.core.corpus.document import Corpus, Document
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.formats import SPM_CONTINUOUS
from repotune.core.prompt.layout import Layout
from repotune.core.runs.snapshot import load_corpus, save_corpus
from repotune.finetune.holes import HoleSource
from repotune.finetune.passages import PassageStream
from repotune.finetune.source import StreamSetup

TOKENIZER = tiny.new_tokenizer(tiny.MARKERS)
MIDDLE = TOKENIZER.id_of("<|fim_middle|>")
FILLING = Layout(SPM_CONTINUOUS, "qwen", 1, 100, 40, 120, 512)
LAYOUT = FILLING.served_from_the_prefix()


def setup_for(documents, layout=LAYOUT):
    return StreamSetup(None, PromptBuilder(TOKENIZER, layout, Codebase(documents)), Languages(), 1.0, 0, boost=3)


def one_pass(stream):
    return [example for position in range(stream.windows_per_pass) for example in stream.examples(position)]


def passages(document, layout=LAYOUT):
    return one_pass(PassageStream([document], setup_for([document], layout)))


def learned(examples):
    return "\n".join(TOKENIZER.decode(compress(example.ids, example.weights)) for example in examples)


def read(examples):
    return "\n".join(TOKENIZER.decode(example.ids) for example in examples)


def numbered(numbers, name="value"):
    return "".join(f"{name}_{number} = fetch({number})\n" for number in numbers)


def test_the_layout_reads_as_the_base_does_and_fills_as_it_was_taught():
    assert replace(LAYOUT, taught=None) == FILLING.prefix_only()
    assert LAYOUT.filling() == FILLING
    assert LAYOUT.as_in_llama_server() == FILLING.as_in_llama_server()


def test_a_pass_learns_every_line_of_code_and_no_comment():
    text = "".join(f"# remark\n{numbered(range(first, first + 3))}" for first in range(100, 160, 3))
    examples = passages(Document("a.py", "python", text))
    assert len(examples) > 5
    assert all(line in learned(examples) for line in numbered(range(100, 160)).splitlines())
    assert "remark" in read(examples) and "remark" not in learned(examples)


def test_neither_boilerplate_nor_a_mask_nor_an_earlier_side_is_learned():
    old, new = numbered(range(3), "old"), numbered(range(9)) + 'key = "REDACTED"\n' + numbered(range(3))
    for marks in ({"boilerplate": ((0, len(old)),)}, {"start": len(old)}):
        examples = passages(Document("a.py", "python", old + new, **marks))
        assert "value_1" in learned(examples) and "REDACTED" in read(examples)
        assert "old" not in learned(examples) and "REDACT" not in learned(examples)


def test_one_endless_line_gives_passages_within_the_limit():
    examples = passages(Document("a.py", "python", "data = [" + "7, é, " * 3000), replace(LAYOUT, limit=50))
    assert len(examples) > 50 and max(len(example.ids) for example in examples) == 50


def test_files_of_comments_are_an_error():
    documents = [Document("a.py", "python", "# only\n# comments\n")]
    with pytest.raises(CorpusError, match="nothing to learn"):
        HoleSource(Corpus(tuple(documents)), ExampleSettings()).stream(documents, setup_for(documents)).batch(0, 99)


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_only_the_exports_holes_have_markers_and_those_are_learned_as_served(share):
    documents = [Document(f"{seed}.py", "python", tiny.source(seed)) for seed in range(6)]
    source = HoleSource(Corpus(tuple(documents)), ExampleSettings(no_lead_share=share))
    examples = one_pass(source.stream(documents, setup_for(documents)))
    kinds = {(MIDDLE in example.ids, example.boost) for example in examples}
    assert kinds == ({(False, 3), (True, 1)} if share else {(False, 3)})


@pytest.fixture(scope="module")
def with_history(tmp_path_factory):
    """The lines named `fresh` are written just before the cut-off, in a file that is renamed after it."""
    root = tiny.write_files(tmp_path_factory.mktemp("dated"), {"app/long.py": numbered(range(3000))})
    tiny.commit(root, {"app/other.py": numbered(range(9), "other")})
    tiny.commit(
        root, {"app/long.py": numbered(range(1500)) + numbered(range(60), "fresh") + numbered(range(1500, 3000))}
    )
    tiny.commit(root, {"app/other.py": numbered(range(9), "other") + "last = 1\n"})
    tiny.git(root, "mv", "app/long.py", "app/moved.py")
    for number in range(50):
        tiny.commit(root, {"app/other.py": (root / "app/other.py").read_text() + numbered([number], "later")})
    save_corpus(scan([root], CorpusSettings()), root / "corpus.json.gz")
    return load_corpus(root / "corpus.json.gz")


def test_lines_have_their_ages_as_of_the_cut_off_through_a_rename(with_history):
    assert with_history.history.recent_lines == {
        "app/moved.py": tuple((number, 1) for number in range(1500, 1560)),
        "app/other.py": ((9, 0),),
    }


def test_recent_lines_come_early_in_a_pass(with_history):
    documents = with_history.part("train")
    examples = one_pass(PassageStream(documents, setup_for(documents)))
    places = [number for number, example in enumerate(examples) if "fresh" in read([example])]
    assert len(places) > 3 and sorted(places)[len(places) // 2] < len(examples) / 20


def test_validation_counts_only_the_new_lines_of_its_own_commits(with_history):
    streams = HoleSource(with_history, ExampleSettings()).add_to(None, setup_for(with_history.part("train")))
    examples = one_pass(streams.validation)
    assert {example.boost for example in examples} == {1}
    assert "later_" in learned(examples) and "other_" not in learned(examples)
    assert "later_10" not in read(examples)


def test_one_new_line_in_a_long_passage_is_learned():
    text = numbered(range(60))
    start = text.index("value_30 ")
    document = Document("a.py", "python", text).with_only([(start, text.index("value_31 "))])
    assert "fetch(30)" in learned(passages(document, replace(LAYOUT, prefix_tokens=1000, limit=2048)))


@pytest.mark.parametrize("padding", range(12))
def test_a_mask_that_a_passage_ends_in_is_not_learned(padding):
    document = Document("a.py", "python", "x" * padding + " = ['REDACTED', 'REDACTED', 'REDACTED', 'REDACTED']\n" * 20)
    assert "R" not in learned(passages(document))


def test_validation_holds_no_passage_twice_where_others_are_dropped():
    documents = [Document("a.py", "python", numbered(range(5)) + "# remark\n" * 300)]
    stream = PassageStream(documents, setup_for(documents))
    packs = stream.first_windows(100_000, passes=1)
    assert 0 < len(packs) == len(set(packs)) < stream.windows_per_pass
