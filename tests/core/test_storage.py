import errno
import gzip
import tracemalloc
from pathlib import Path

import pytest

from repotune import StorageError
from repotune.core import storage


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    storage.write_text(tmp_path / "a", "old")
    with pytest.raises(StorageError, match="No space left"), storage.atomic(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("old", "new"):
        with storage.atomic(tmp_path / "folder") as scratch:
            scratch.mkdir()
            (scratch / name).touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", "new"]


@pytest.mark.parametrize("name", ["a.json", "a.json.gz"])
def test_a_record_knows_its_kind_and_takes_only_the_upgrades_that_it_lacks(tmp_path, name):
    steps = (lambda record: record | {"y": record["x"] * 2}, lambda record: record | {"z": record["y"] + "!"})
    storage.Format("thing", steps[:1]).write(tmp_path / name, {"x": "雪", "y": "own"})
    upgraded = storage.Format("thing", steps).read(tmp_path / name)
    assert upgraded == {"format": "thing", "format_version": 3, "x": "雪", "y": "own", "z": "own!"}
    with pytest.raises(StorageError, match="Upgrade"):
        storage.Format("thing").read(tmp_path / name)
    with pytest.raises(StorageError, match="not a other"):
        storage.Format("other", steps).read(tmp_path / name)


def test_a_rename_waits_for_a_reader_that_holds_the_file_as_on_windows(tmp_path, monkeypatch):
    refusals = [PermissionError, PermissionError]
    replace = Path.replace

    def held(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(storage, "_RENAME_WAIT_SECONDS", (0, 0))
    monkeypatch.setattr(Path, "replace", held)
    storage.write_text(tmp_path / "a", "new")
    assert (tmp_path / "a").read_text() == "new"


def test_a_record_that_is_too_large_or_too_deep_is_refused_in_little_memory(tmp_path):
    (tmp_path / "bomb.json.gz").write_bytes(gzip.compress(bytes(1 << 24)) * 8)
    (tmp_path / "deep.json").write_text("[" * 100_000)
    with (tmp_path / "sparse.json").open("wb") as file:
        file.truncate(storage.MAX_JSON_BYTES + 1)
    tracemalloc.start()
    try:
        for name, cause in {"bomb.json.gz": "64 MiB", "deep.json": "nested", "sparse.json": "256 MiB"}.items():
            with pytest.raises(storage.DamagedFile, match=cause):
                storage.Format("thing").read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


def test_no_record_is_written_that_could_not_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_BYTES_AT_ANY_RATIO", 1000)
    monkeypatch.setattr(storage, "MAX_JSON_BYTES", 1000)
    storage.Format("thing").write(tmp_path / "a.json.gz", {"x": " " * 1_000_000})
    assert len(storage.Format("thing").read(tmp_path / "a.json.gz")["x"]) == 1_000_000
    with pytest.raises(StorageError, match="its limit"):
        storage.Format("thing").write(tmp_path / "a.json", {"x": " " * 1000})
