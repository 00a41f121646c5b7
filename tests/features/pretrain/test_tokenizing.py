import json
import shutil

import numpy as np
import pytest
import tiny

from repotune import CorpusError, StorageError
from repotune.features.pretrain import sharding
from repotune.features.pretrain.bpe import open_tokenizer
from repotune.features.pretrain.params import read_params
from repotune.features.pretrain.pretraining import open_rows
from repotune.features.pretrain.shards import INDEX, MANIFEST, Manifest, Shards, chunk_files, narrowest_dtype
from repotune.features.pretrain.tokenizing import OWN, tokenize

KEY = "sk-" + "a8F3kZ9qLm2Xc7Vb1Nw5Rt6Y"


@pytest.fixture
def own(scratch, tmp_path):
    """Return a function that makes params with a tokenizer and shards of their own."""

    def make(name="a", data=None, **changes):
        paths = {"dataset_dir": str(tmp_path / name / "chunks"), "tok_file": str(tmp_path / name / "tok.bin")}
        return read_params(None, scratch(tmp_path / name, tokenize=paths | changes, data=data or {}), {})

    return make


def documents(params):
    tokenizer = open_tokenizer(params)
    shards = Shards.open(params.shards, tokenizer)
    ends = shards.documents["end"].tolist()
    for start, end, language in zip([0, *ends], ends, shards.documents["language"], strict=False):
        first, *ids, last = shards.read(start, end).tolist()
        assert (first, last) == (tokenizer.bos_id, tokenizer.end_ids[0])
        yield tokenizer.decode(ids), shards.languages[language]


def files(folder):
    return {file.name: file.read_bytes() for file in [*chunk_files(folder), folder / INDEX, folder / MANIFEST]}


def test_shards_hold_every_document_with_its_language_and_no_secret(own, tmp_path):
    texts = {"a.py": tiny.source(0), "b.go": "package b // 雪 <|endoftext|>\n", "c.py": f'key = "{KEY}"\n', "d.py": ""}
    params = own(dataset_path=str(tiny.write_files(tmp_path / "code", texts)), chunk_size=64)
    made = tokenize(params)
    expected = [(texts["a.py"], "python"), (texts["b.go"], "go"), ('key = "REDACTED"\n', "python")]
    assert list(documents(params)) == expected
    assert {file.stat().st_size for file in chunk_files(params.shards)[:-1]} == {64 * 2}
    assert (made.dtype, made.skipped) == ("uint16", {"empty": 1})
    assert made.report[OWN] > 1
    assert narrowest_dtype(tiny.new_tokenizer([f"<{number}>" for number in range(66_000)])) == "uint32"


def test_an_interrupted_run_resumes_to_the_same_bytes(own, tmp_path, monkeypatch):
    rows = "".join(json.dumps({"text": tiny.source(seed, 2)}) + "\n" for seed in range(100))
    corpus = str(tiny.write_files(tmp_path, {"rows.jsonl": rows}) / "rows.jsonl")
    whole = own("whole", dataset_path=corpus)
    broken = own("broken", dataset_path=corpus)
    tokenize(whole)
    commit = sharding.ShardWriter.commit

    def fail_the_second(writer):  # by then a second batch is in the files, but not in the manifest
        if writer.manifest.items > 32:
            raise KeyboardInterrupt
        commit(writer)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sharding, "_SECONDS_BETWEEN_COMMITS", -1)
        patch.setattr(sharding.ShardWriter, "commit", fail_the_second)
        tokenize(broken)
    assert Manifest.read(broken.shards).items == 32
    with pytest.raises(StorageError, match="unfinished"):
        open_rows(broken)
    tokenize(broken)
    assert files(broken.shards) == files(whole.shards)


def test_the_seed_and_the_size_choose_what_the_tokenizer_learns_from(own):
    def merges(name, **changes):
        params = own(name, **changes)
        tokenize(params)
        return open_tokenizer(params).spec["model"]["merges"]

    assert merges("a", max_train_size="3KB") != merges("b", max_train_size="3KB", seed=1)
    assert merges("c", max_train_size="0") == merges("d", max_train_size="5GB", seed=1)


def test_nothing_is_replaced_unless_asked(own, tmp_path, repo):
    code = shutil.copytree(repo, tmp_path / "code")
    params = own(dataset_path=str(code))
    tokenize(params)
    before = files(params.shards)
    smaller = own(dataset_path=str(code), vocab_size=400)
    with pytest.raises(StorageError, match="`vocab_size` was 420 and is now 400"):
        tokenize(smaller)
    (code / "new.py").write_text("x = 1\n")
    with pytest.raises(StorageError, match="the corpus has changed"):
        tokenize(params)
    elsewhere = own(dataset_dir=str(tmp_path / "more"))
    with pytest.raises(StorageError, match="--keep-tokenizer"):
        tokenize(elsewhere)
    assert files(params.shards) == before
    tokenize(elsewhere, keep_tokenizer=True)
    assert tokenize(smaller, fresh=True).documents == 25
    with pytest.raises(StorageError, match="another tokenizer"):
        open_rows(elsewhere)


def test_headerless_uint32_chunks_from_elsewhere_load(scratch, tmp_path):
    ours = read_params(None, scratch(tmp_path), {})
    stream = np.concatenate(open_rows(ours).shards.chunks).astype("<u4")
    parts = {f"chunk_{number}.bin": part.tobytes() for number, part in enumerate(np.array_split(stream, 12))}
    theirs = read_params(None, scratch(tmp_path), {"data.dataset_dir": tiny.write_files(tmp_path / "theirs", parts)})
    assert list(documents(theirs)) == [(text, "text") for text, _ in documents(ours)]
    assert open_rows(theirs).row(0).weights.any()
    (tmp_path / "theirs/chunk_3.bin").write_bytes(stream[:100].astype("<u2").tobytes())
    with pytest.raises(CorpusError, match=r"chunk_3\.bin does not hold uint32 ids"):
        open_rows(theirs)


def test_outputs_inside_the_corpus_are_no_part_of_it(own, tmp_path):
    params = own(dataset_path=str(tiny.repository(tmp_path, 3)), glob_pattern="*")
    assert tokenize(params).documents == tokenize(params).documents == 4  # with params.yaml


def test_rows_are_held_to_the_rules_for_files(own, tmp_path):
    paths = ["a.py", "app/.env.local", "web/a.min.js"]
    rows = [{"path": path, "content": tiny.source(0)} for path in paths] + [{"path": "b.py", "content": None}]
    corpus = tiny.write_files(tmp_path, {"rows.jsonl": "\n".join(map(json.dumps, rows))}) / "rows.jsonl"
    made = tokenize(own(dataset_path=str(corpus)))
    assert (made.documents, made.skipped) == (1, {"credential file": 1, "generated": 1, "empty": 1})
