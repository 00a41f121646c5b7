import ast
from collections import Counter
from random import Random

import numpy as np
import pytest
import tiny

from repotune import CorpusError
from repotune.core.corpus.document import Document
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.features.pretrain.bpe import open_tokenizer
from repotune.features.pretrain.params import read_params
from repotune.features.pretrain.pretraining import open_rows

SOURCES = [tiny.source(number) for number in range(24)]


@pytest.fixture
def opened(scratch, tmp_path):
    def make(**data):
        params = read_params(None, scratch(tmp_path, data=data), {})
        return open_rows(params), open_tokenizer(params)

    return make


def pieces(rows):
    """Yield each document's stretch of each row: its ids, the last target included, and its weights."""
    for row in rows:
        for places in np.split(np.arange(len(row.ids)), np.flatnonzero(row.positions == 0)[1:]):
            assert row.targets[places[:-1]].tolist() == row.ids[places[1:]].tolist()
            if row.weights[places].any():
                yield [row.ids[places[0]], *row.targets[places]], row.weights[places]


def owners(ids, tokenizer):
    text = tokenizer.decode(token for token in ids if token not in tokenizer.control_ids)
    return {number for number, source in enumerate(SOURCES) if text in source}


def documents_in(rows, tokenizer):
    """Return the numbers of the sources that some piece of the rows can only have come from."""
    found = [owners(ids, tokenizer) for ids, _ in pieces(rows)]
    return {min(numbers) for numbers in found if len(numbers) == 1}


def test_an_epoch_reads_the_training_documents_once_and_never_the_others(opened):
    rows, tokenizer = opened(fim_rate=0)
    epochs = [[rows.row(epoch * rows.per_epoch + number) for number in range(rows.per_epoch)] for epoch in (0, 1)]
    trained = documents_in(epochs[0], tokenizer)
    held_out = documents_in(rows.validation(), tokenizer)
    assert held_out and trained == set(range(24)) - held_out
    whole = Counter(token for number in trained for token in [*tokenizer.encode(SOURCES[number]), tokenizer.end_ids[0]])
    read = Counter(np.concatenate([row.targets for row in epochs[0]]).tolist())
    assert not read - whole and (whole - read).total() < 96
    assert epochs[0][0].ids.tolist() not in [row.ids.tolist() for row in epochs[1]]


@pytest.mark.parametrize("rate", [0.3, 1.0])
def test_holes_come_at_their_rate_and_put_together_give_the_source(opened, rate):
    rows, tokenizer = opened(fim_rate=rate)
    prefix = tokenizer.id_of("<|fim_prefix|>")
    suffix = tokenizer.id_of("<|fim_suffix|>")
    middle = tokenizer.id_of("<|fim_middle|>")
    long = [piece for piece in pieces(map(rows.row, range(150))) if len(piece[0]) > 80]
    filled = [(ids, weights) for ids, weights in long if middle in ids]
    assert len(filled) / len(long) == pytest.approx(rate, abs=0.1)
    for ids, weights in filled:
        first = ids.index(prefix)
        second = ids.index(suffix)
        third = ids.index(middle)
        assert ids[-1] == tokenizer.end_ids[0] and weights[-1] == 1
        assert not weights[[first - 1, second - 1, third - 1]].any()
        assert owners(ids[first:second] + ids[third:] + ids[second:third], tokenizer)


def test_a_fragment_of_a_file_still_offers_whole_nodes():
    text = tiny.source(0)[60:520]
    finder = HoleFinder(Document("", "python", text), Languages(), 200, fragment=True)
    holes = [finder.draw({"node": 1}, 30, 380, Random(seed)) for seed in range(30)]
    assert {hole.kind for hole in holes} == {"node"}
    assert all(ast.parse(hole.middle).body for hole in holes)


def test_max_tokens_bounds_the_data(opened):
    assert opened(max_tokens=2000)[0].per_epoch <= 2000 // 96 < opened()[0].per_epoch
    with pytest.raises(CorpusError, match=r"Raise `data\.max_tokens`"):
        opened(max_tokens=20)
