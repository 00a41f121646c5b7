"""A run's weights are checked by digest, know what they have learned, and are its owner's alone."""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

import platformdirs
import pytest
import tiny
from scores import let_tuning_win

import repotune
from repotune import CorpusError, StorageError
from repotune.app.training.refreshing import refresh
from repotune.core import storage
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import scan
from repotune.core.runs.digests import DIGESTS_FILE
from repotune.core.runs.learned import without_learned_by, without_lines_learned_by
from repotune.core.runs.learned_marks import LEARNED_FILE, marks_of, save_marks
from repotune.core.runs.run import Run, claimed
from repotune.core.runs.snapshot import load_corpus
from repotune.core.runs.usage import UsageLog
from repotune.export.exporting import export
from repotune.features.pretrain.params import read_params

WEIGHTS = ["adapter/adapter_model.safetensors", "model/model.safetensors", "model.gguf"]


@pytest.fixture(scope="module", autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture(scope="module")
def original(repo, base, quick, tmp_path_factory):
    settings = quick(base=str(base), train={"steps": 1}, eval={"holes": 1})
    folder = repotune.fit(repo, settings, out=tmp_path_factory.mktemp("original") / "run").folder
    made_open = open_to_others(folder)
    let_tuning_win(folder)
    return folder, made_open


@pytest.fixture
def generation(original, tmp_path):
    return Run.open(shutil.copytree(original[0], tmp_path / "run")).fit


def open_to_others(folder):
    return [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]


def open_up(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def flip_a_bit(file):
    whole = file.read_bytes()
    before = file.stat()
    file.write_bytes(whole[:-200] + bytes([whole[-200] ^ 1]) + whole[-199:])
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    return whole


def paths(documents):
    return {document.path for document in documents}


def test_only_the_owner_can_open_a_run_and_the_state_folder(original):
    assert original[1] == []
    UsageLog.without_a_run().add([])
    assert open_to_others(platformdirs.user_state_path("repotune")) == []


def test_an_open_run_is_closed_once_it_is_written_to_and_an_export_elsewhere_is_not(generation, tmp_path):
    open_up(generation.run_folder)
    export(str(generation.run_folder), None, tmp_path / "out")
    assert open_to_others(generation.run_folder) == []
    assert {file.name for file in open_to_others(tmp_path / "out")} == {"out", "model.gguf", "Modelfile"}


def test_a_run_in_a_groups_folder_stays_open_to_the_group(tmp_path):
    tmp_path.chmod(0o2770)
    with claimed(tmp_path / "run") as run:
        storage.write_text(run.folder / "corpus", "code")
    assert run.folder.stat().st_mode & stat.S_IXGRP and (run.folder / "corpus").stat().st_mode & stat.S_IRGRP
    tmp_path.chmod(0o2775)
    with claimed(tmp_path / "other") as run:
        storage.write_text(run.folder / "corpus", "code")
    assert open_to_others(run.folder) == []


def test_what_root_adds_to_another_users_run_stays_readable_to_that_user(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with claimed(tmp_path / "run") as run:
        storage.write_text(run.folder / "corpus", "code")
    assert (run.folder / "corpus").stat().st_mode & stat.S_IROTH


def test_a_folder_with_other_things_in_it_stays_open_and_no_link_is_followed(tmp_path):
    folder = tiny.write_files(tmp_path / "data", {"theirs.txt": "", "chunk_0.bin": ""})
    (folder / "chunk_1.bin").symlink_to(folder / "theirs.txt")
    with storage.locked(folder, "dataset_dir", private=["chunk_*"]):
        assert {path.name for path in open_to_others(folder)} == {"data", "theirs.txt", "chunk_1.bin"}


def test_shards_are_private(scratch, tmp_path):
    assert open_to_others(read_params(None, scratch(tmp_path), {}).shards) == []


@pytest.mark.parametrize("command", ["fit", "eval", "export", "refresh"])
def test_a_flipped_bit_is_named_and_the_weights_are_made_again(generation, repo, cli, command, capsys):
    run = generation.run_folder
    shutil.rmtree(generation.checkpoints)
    config = generation.model / "generation_config.json"
    edited = config.read_text().replace("{", '{"temperature": 0.3,', 1)
    config.write_text(edited)
    whole = {name: flip_a_bit(generation.folder / name) for name in WEIGHTS}
    with pytest.raises(StorageError, match=r"model\.safetensors is damaged"):
        repotune.load(run)
    cli("--version")  # from here on, notes are printed
    if command == "fit":
        repotune.fit(repo, generation.record.settings, out=run)
        notes = capsys.readouterr().err
    elif command == "refresh":
        assert refresh(run, generation.record.settings).outcome == "unchanged"
        notes = capsys.readouterr().err
    else:
        notes = cli(command, run)[2]
    for name, content in whole.items():
        assert f"{name} is damaged, so it is made again" in notes
        assert (generation.folder / name).read_bytes() == content
    assert config.read_text() == edited


def test_a_flipped_bit_in_a_published_copy_is_mended(generation):
    whole = {name: flip_a_bit(generation.run_folder / name) for name in WEIGHTS}
    refresh(generation.run_folder, generation.record.settings)
    assert whole == {name: (generation.run_folder / name).read_bytes() for name in WEIGHTS}


def test_a_run_without_digests_and_marks_gets_them(generation):
    for name in (DIGESTS_FILE, LEARNED_FILE):
        for file in list(generation.run_folder.rglob(name)):
            file.unlink()
    refresh(generation.run_folder, generation.record.settings)
    assert (generation.run_folder / "model" / LEARNED_FILE).exists()
    whole = {name: flip_a_bit(generation.folder / name) for name in WEIGHTS}
    refresh(generation.run_folder, generation.record.settings)
    assert whole == {name: (generation.folder / name).read_bytes() for name in WEIGHTS}


def test_a_copied_model_folder_is_not_scored_on_what_it_learned_even_moved_and_edited(generation, repo, tmp_path):
    copy = str(shutil.copytree(generation.run_folder / "model", tmp_path / "copy"))
    learned = {Path(path).name for path in paths(load_corpus(generation.corpus).part("train"))}
    files = {f"moved/{file.name}": file.read_text() + "\nEDITED = True\n" for file in repo.rglob("*.py")}
    today = scan([tiny.write_files(tmp_path / "today", files)], CorpusSettings(test_share=0.49))
    assert {Path(path).name for path in paths(today.part("test"))} & learned
    placed = without_learned_by(copy, today, Languages())
    held_out = {Path(path).name for path in paths(placed.part("test")) | paths(placed.part("validation"))}
    assert placed.part("test") and not held_out & learned
    tiny.commit(tmp_path / "later", {"first.py": "x = 1\n"})
    tiny.commit(tmp_path / "later", files)
    later = without_lines_learned_by(copy, scan([tmp_path / "later"], CorpusSettings(), since="HEAD~1"))
    asked = {Path(change.path).name for change in later.history.commits[0].changes if change.new_lines}
    assert asked == {Path(path).name for path in files} - learned
    assert "module" not in Path(copy, LEARNED_FILE).read_text()


def test_a_side_that_was_all_learned_gets_unseen_files_and_without_any_there_is_no_score(repo, tmp_path):
    corpus = scan([repo], CorpusSettings())
    unseen = paths(corpus.part("train")[:3])
    everything = [replace(document, split="train") for document in corpus.documents]
    save_marks(marks_of(replace(corpus, documents=[one for one in everything if one.path not in unseen])), tmp_path)
    placed = without_learned_by(str(tmp_path), corpus, Languages())
    for side in ("test", "validation"):
        assert set() < paths(placed.part(side)) < unseen
    save_marks(marks_of(replace(corpus, documents=everything)), tmp_path)
    with pytest.raises(CorpusError, match="has learned all of these files"):
        without_learned_by(str(tmp_path), corpus, Languages())
