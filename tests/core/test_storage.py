import errno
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
def test_records_know_their_kind_and_version(tmp_path, name):
    storage.write_record(tmp_path / name, "thing", 2, {"x": "雪"})
    assert storage.read_record(tmp_path / name, "thing", 3)["x"] == "雪"
    with pytest.raises(StorageError, match="Upgrade"):
        storage.read_record(tmp_path / name, "thing", 1)
    with pytest.raises(StorageError, match="not a other"):
        storage.read_record(tmp_path / name, "other", 2)


def test_a_rename_waits_for_a_reader_that_holds_the_file_as_on_windows(tmp_path, monkeypatch):
    refusals, replace = [PermissionError, PermissionError], Path.replace

    def held(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(storage, "_RENAME_WAITS", (0, 0))
    monkeypatch.setattr(Path, "replace", held)
    storage.write_text(tmp_path / "a", "new")
    assert (tmp_path / "a").read_text() == "new"
