import csv
import io
import json
from pathlib import Path
from random import Random

import pytest
import tiny

from repotune import CorpusError
from repotune.core.config.sections import CorpusSettings, DatasetSettings
from repotune.core.corpus import records
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import read_records, shuffled
from repotune.features.datasets.sides import sides_of
from repotune.features.datasets.source import DatasetSource, find_datasets
from repotune.features.datasets.tables import Tables

PARTS = ("prefix", "middle", "suffix")
ROWS = [('def f(a, b):\n\t# é; "so"\n\treturn ', " a, b ", "\n"), ("", "007", "NA")]
NOTICE = "You are given a piece of code from our shop. Read it with care, and say what is wrong with it. "


def hole(text, path=""):
    return {"prefix": text[:30], "middle": text[30:40], "suffix": text[40:], "path": path}


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def distinct(seeds):
    return jsonl(hole(tiny.source(seed, 3), f"{seed}.py") for seed in seeds)


def read(path, alone=True):
    return DatasetSource.read(find_datasets([path], CorpusSettings()), CorpusSettings(), DatasetSettings(), 0, alone)


def paths_by_side(tables):
    sides = tables.held_out | {"train": tables.training_rows(Languages(), Random(0))}
    return {side: {row.path for row in rows} for side, rows in sides.items()}


def as_csv(rows=ROWS, header=PARTS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def variants_of(seed):
    text = tiny.source(seed, 6)
    edits = [text.replace("limit=", f"limit={number}", 2) for number in range(6)]
    return [*edits, "# Copyright 2031 Someone Else\n" + text, text.replace("    ", "\t"), text[: len(text) // 2]]


@pytest.mark.parametrize("num_texts", [4, 60])
def test_near_copies_and_parts_of_one_text_stay_on_one_side(tmp_path, num_texts):
    rows = [hole(text, f"{seed}.py") for seed in range(num_texts) for text in variants_of(seed)]
    tables = read(tiny.write_files(tmp_path, {"rows.jsonl": jsonl(rows)})).tables
    sides = paths_by_side(tables)
    assert all(sides.values()) and sum(map(len, sides.values())) == num_texts
    assert len(sides["train"]) >= num_texts // 2 and tables.num_training_rows == 9 * len(sides["train"])


def test_an_instruction_that_all_rows_share_does_not_make_them_copies(tmp_path):
    turns = [
        [("user", NOTICE * 3 + f"{noun} {verb}"), ("assistant", f"{verb} {noun}")]
        for noun in tiny.NOUNS
        for verb in tiny.VERBS
    ]
    rows = [{"messages": [{"role": role, "content": text} for role, text in turn]} for turn in turns]
    tables = read(tiny.write_files(tmp_path, {"rows.jsonl": jsonl(rows)})).tables
    assert tables.template and len(tables.held_out["test"]) > 10
    assert len(list(tables.training_rows(Languages(), Random(0)))) == 99 - len(tables.held_out_keys)


def test_stored_tables_without_a_template_train_on_the_same_rows_as_ever(tmp_path):
    rows = [hole(text, f"{seed}.py") for seed in range(8) for text in variants_of(seed)]
    tables = read(tiny.write_files(tmp_path, {"rows.jsonl": jsonl(rows)})).tables
    stored = Tables.model_validate(tables.model_dump(exclude={"template", "untrained_rows", "set_aside"}))
    trained = list(stored.training_rows(Languages(), Random(0)))
    assert len(trained) == stored.num_training_rows == len(rows) - len(tables.held_out_keys)


@pytest.mark.parametrize("with_validation", [False, True])
def test_the_users_split_is_kept_and_a_training_copy_of_a_test_row_is_dropped(tmp_path, with_validation):
    leak = jsonl([hole(tiny.source(55, 3) + "x = 1\n", "leak.py")])
    files = {"train.jsonl": distinct(range(50)) + leak, "test.jsonl": distinct(range(50, 60))}
    if with_validation:
        files["dev.jsonl"] = distinct(range(60, 65))
    source = read(tiny.write_files(tmp_path, files))
    sides = {side: {int(Path(path).stem) for path in paths} for side, paths in paths_by_side(source.tables).items()}
    assert sides["test"] == set(range(50, 60)) and "test.jsonl (test)" in source.describe()
    if with_validation:
        assert (sides["train"], sides["validation"]) == (set(range(50)), set(range(60, 65)))
    else:
        assert sides["validation"] and sides["train"] == set(range(50)) - sides["validation"]
    assert len(paths_by_side(read(tmp_path, alone=False).tables)["train"]) == 51


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("data/train-00000-of-00001.parquet data/validation-00000-of-00001.parquet", "train validation"),
        ("Holes_Train.csv holes_TEST.csv holesVal.csv", "train test validation"),
        ("train/test_helpers.jsonl test/0.jsonl", "train test"),
        ("holes.jsonl test.jsonl.gz", "train test"),
        ("core.jsonl test_helpers.jsonl latest.jsonl", "train train train"),
        ("test/a.jsonl test/b.jsonl", "train train"),
        ("test.jsonl", "train"),
    ],
)
def test_a_files_name_tells_its_side(names, expected):
    assert sides_of([Path(name) for name in names.split()]) == expected.split()


@pytest.mark.parametrize(
    "content",
    [
        as_csv().encode(),
        as_csv(delimiter=";", quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
        as_csv(delimiter="\t").encode("utf-16"),
        as_csv(lineterminator="\n").encode("cp1252"),
        ("sep=;\nHoles, by hand\n\n" + as_csv(delimiter=";") + ";;\n\n").encode(),
        as_csv([(7, *row, "") for row in ROWS], ("", "Prefix", " MIDDLE", "suffix ", "")).encode(),
        as_csv(quoting=csv.QUOTE_ALL).replace('","', '", "').encode(),
        (as_csv(ROWS[:1]) + as_csv(ROWS[1:])).encode(),
    ],
)
def test_csv_as_people_save_it_gives_the_same_rows(tmp_path, content):
    tiny.write_files(tmp_path, {"holes.CSV": content, "prices.csv": "name,price\n"})
    [file] = find_datasets([tmp_path], CorpusSettings())[tmp_path]
    assert [tuple(map(record.text, PARTS)) for record in read_records(file)] == ROWS


def test_a_csv_file_gives_the_dataset_that_jsonl_does(tmp_path):
    rows = [hole(tiny.source(seed, 1)) for seed in range(5)]
    tiny.write_files(tmp_path, {"a.csv": as_csv([row.values() for row in rows], rows[0]), "a.jsonl": jsonl(rows)})
    assert read(tmp_path / "a.csv").fingerprints == read(tmp_path / "a.jsonl").fingerprints


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", as_csv() + "f(a, b),c,d\n", "line 7 has 4 cells, and the header has 3"),
        ("a.csv", as_csv() + 'a,"b\n', "line 7 is not CSV"),
        ("a.csv", as_csv() + '"' + "a\n" * 3000, "line 7 is not CSV .the row is over 5,000"),
        ("a.csv", "before;after\n1;2\n", "has the columns before, after"),
        ("a.csv", "prefix,Prefix\n1,2\n", "names a column twice"),
        ("a.csv", "messages\n[{'role': 'user'}]\n", "`messages` is not JSON"),
        ("a.csv", "", "holds no rows"),
        ("a.csv", b"PK\3\4\0\0", "Save it as CSV"),
        ("a.xlsx", "", "JSONL, Parquet, CSV or TSV"),
        ("a.jsonl", jsonl([dict.fromkeys(map(chr, range(40, 60)), 0)]), "over 10 columns"),
        ("a.jsonl", jsonl([{"messages": [0] * 2001}]).replace(" ", ""), "over 2,000 messages"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(records, "LONGEST_LINE", 5000)
    monkeypatch.setattr(records, "MAX_COLUMNS", 10)
    with pytest.raises(CorpusError, match=message):
        read(tiny.write_files(tmp_path, {name: content}) / name)


def test_a_shuffle_holds_fewer_rows_if_they_are_long():
    read_so_far = []

    def rows():
        for number in range(100):
            read_so_far.append(number)
            yield number

    shuffle = shuffled(rows(), Random(0), 100, lambda _: records.MAX_BUFFERED_CHARACTERS // 4)
    first = next(shuffle)
    assert len(read_so_far) == 5 and sorted([first, *shuffle]) == list(range(100))
