import json

import numpy as np
import tiny

from repotune.core.corpus.shingles import signature_of
from repotune.features.pretrain.near_copies import common_draws
from repotune.features.pretrain.params import read_params
from repotune.features.pretrain.pretraining import open_rows
from repotune.features.pretrain.shards import SIGNATURES, draw_of
from repotune.features.pretrain.tokenizing import tokenize


def test_near_copies_in_shards_have_one_draw_and_other_documents_their_own(scratch, tmp_path):
    originals = [tiny.source(seed, 5) for seed in range(20)]
    edited = [text.replace("limit=", "most=", 2) for text in originals]
    with_header = [f"# Copyright {year} Someone\n# All rights reserved\n{text}" for year, text in enumerate(originals)]
    texts = [*originals, *edited, *with_header]
    tiny.write_files(tmp_path, {"rows.jsonl": "".join(json.dumps({"text": text}) + "\n" for text in texts)})
    paths = {"dataset_path": str(tmp_path / "rows.jsonl"), "dataset_dir": str(tmp_path / "chunks")}
    params = read_params(None, scratch(tmp_path, tokenize=paths), {})
    tokenize(params, keep_tokenizer=True)
    least = np.array([draw_of(text.encode()) for text in texts]).reshape(3, 20).min(0)
    assert open_rows(params).shards.documents["draw"].tolist() == least.tolist() * 3
    assert not (params.shards / SIGNATURES).exists()


def test_a_chain_of_versions_is_one_group_in_any_order():
    functions = tiny.source(0, 60).split("\n\n")
    versions = ["\n\n".join(functions[start : start + 12]) for start in np.random.default_rng(0).permutation(40)]
    signatures = np.array([signature_of(text) for text in (*versions, tiny.source(1))])
    draws = np.array([*range(90, 50, -1), 99], np.uint32)
    assert common_draws(draws, signatures).tolist() == [51] * 40 + [99]
