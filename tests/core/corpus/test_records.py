import gzip
import json
import tracemalloc
from random import Random

import pyarrow
import pytest
import tiny
from pyarrow import parquet

from repotune import CorpusError
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import LONGEST_LINE, read_records, shuffled
from repotune.features.pretrain.dataset import Dataset, clean

ROWS = [{"content": "a = 'é\u2028'\n", "path": "a.py"}, {"content": "b := 1\n", "lang": "Go"}]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def values(source):
    return [{key: value for key, value in record.values.items() if value} for record in read_records(source)]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n \r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace('"content"', '"Content"').rstrip().encode(),
        b"".join(line.encode("utf-8-sig") + b"\n" for line in CLEAN.split("\n")),
    ],
)
def test_jsonl_as_people_save_it(tmp_path, saved):
    assert values(tiny.write_files(tmp_path, {"a.jsonl": saved}) / "a.jsonl") == ROWS
    assert values(tiny.write_files(tmp_path, {"a.jsonl.gz": gzip.compress(saved)}) / "a.jsonl.gz") == ROWS


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (b'{"content": ', "line 3 is not JSON"),
        (b"[1]", "line 3 holds a list"),
        (b'[\n{"content": "x"}\n]', "line 3 opens a JSON array"),
        ('{"content": "é"}'.encode("cp1252"), "line 3 is not UTF-8"),
        (b'{"body": "x"}', "line 3 has no `content` column; it has body"),
        (b'{"content": null}', "line 3: `content` is null"),
        (b'{"content": "a", "CONTENT": "b"}', "line 3 names a column twice"),
    ],
)
def test_a_bad_record_is_named_by_file_and_line(tmp_path, second, message):
    (tmp_path / "a.jsonl").write_bytes(b'{"content": "x"}\n\n' + second)
    with pytest.raises(CorpusError, match=f"a.jsonl, {message}"):
        [record.text("content") for record in read_records(tmp_path / "a.jsonl")]


def test_parquet_and_the_datasets_library_give_the_same_rows(tmp_path):
    table = pyarrow.Table.from_pylist([{"path": None, "lang": None} | row for row in ROWS])
    parquet.write_table(table, tmp_path / "train.parquet")
    assert values(tmp_path / "train.parquet") == values(str(tmp_path)) == ROWS
    with pytest.raises(CorpusError, match="could not be read as a hub dataset"):
        values("nobody/nothing")
    with pytest.raises(CorpusError, match="cannot be read as Parquet"):
        values(tiny.write_files(tmp_path, {"bad.parquet": "x"}) / "bad.parquet")


def random_text(random):
    pieces = [*'ab \t\n"\\{}[],:é雪🙂\0\x0c\x1c\x85\u2028\ufeff', "null", "\\u12"]
    return "".join(random.choices(pieces, k=random.randrange(12)))


def test_random_rows_come_back_as_they_were_written(tmp_path):
    random = Random(0)
    file = tmp_path / "a.jsonl"
    for _ in range(200):
        rows = [{"content": random_text(random), "path": random_text(random)} for _ in range(random.randrange(4))]
        lines = (json.dumps(row, ensure_ascii=random.random() < 0.5) for row in rows)
        line_end = random.choice(["\n", "\r\n", "\r", "\n\n", " \n"])
        file.write_bytes(line_end.join(lines).encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"])))
        assert [{"content": row.text("content"), "path": row.hint("path")} for row in read_records(file)] == rows


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.parquet"])
def test_a_damaged_file_gives_valid_text_or_an_error_that_names_it(tmp_path, name):
    random = Random(0)
    file = tmp_path / name
    parquet.write_table(pyarrow.Table.from_pylist(ROWS), file, compression="none")
    whole = {
        "a.jsonl": CLEAN.encode(),
        "a.jsonl.gz": gzip.compress(CLEAN.encode(), mtime=0),
        "a.parquet": file.read_bytes(),
    }[name]
    splinters = [b"", b"\xff", b"\0", b'"', b"\n", b"\\ud800", b"[" * 3000, b"9" * 5000, b"\xff\xfe", b"null"]
    refused = 0
    for _ in range(400):
        start = random.randrange(len(whole))
        splinter = random.choice(splinters)
        end = start + random.choice([0, len(splinter), 9])
        file.write_bytes(whole[:start] + splinter + whole[end:])
        try:
            for record in read_records(file):
                (record.text("content") + record.hint("path")).encode()
        except CorpusError as error:
            assert name.encode() in str(error).encode()
            refused += 1
    assert 100 < refused < 400


def test_a_line_with_no_end_is_refused_before_it_is_all_read(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b"x" * (LONGEST_LINE // 10), 1) * 300)
    with pytest.raises(CorpusError, match="line 1 is over"):
        values(tmp_path / "a.jsonl.gz")


def test_a_shuffle_is_seeded_complete_and_bounded():
    first = list(shuffled(range(500), Random(1), 50))
    assert first == list(shuffled(range(500), Random(1), 50)) != list(shuffled(range(500), Random(2), 50))
    assert sorted(first) == list(range(500)) != first
    tracemalloc.start()
    assert sum(1 for _ in shuffled((bytes(1000) for _ in range(20_000)), Random(0), 100)) == 20_000
    assert tracemalloc.get_traced_memory()[1] < 500_000
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("files", "glob", "languages"),
    [
        (["x.py", "y.go", "d.jsonl"], "*.py", ["python"]),
        (["x.py", "y.go", "Makefile", "d.jsonl"], "*.*", ["make", "python", "go"]),
        (["x.py", "d.jsonl"], "*.jsonl", ["python", "go"]),
        (["README.md", "data/d.jsonl"], "*", ["python", "go"]),
        (["README.md", "data/d.jsonl"], "*.go", ["go"]),
    ],
)
def test_a_folder_is_its_source_or_else_its_data_files(tmp_path, files, glob, languages):
    tiny.write_files(tmp_path, {name: CLEAN if name.endswith("jsonl") else "x = 1\n" for name in files})
    assert [clean(item, Languages()).language for item in Dataset([str(tmp_path)], [glob]).items()] == languages
    with pytest.raises(CorpusError, match=r"matches \*.parquet"):
        Dataset([str(tmp_path)], ["*.parquet"])
