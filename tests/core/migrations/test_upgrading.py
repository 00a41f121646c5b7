"""Runs that the releases stored, upgraded in memory, on disk, and on disk with a kill at each step."""

import itertools
import json
import shutil

import pytest
import released

import repotune
from repotune.core import storage
from repotune.core.migrations import formats, to_version_2
from repotune.core.migrations.upgrading import needs_upgrade
from repotune.core.model.folders import model_fingerprint
from repotune.core.prompt.formats import format_named
from repotune.core.runs.run import Run, claimed
from repotune.core.runs.snapshot import load_corpus


class Killed(BaseException):
    pass


@pytest.fixture
def stored(tmp_path):
    """The second release's runs, which know where their base is."""
    released.unpack("d7a1ca4", tmp_path)
    for record in tmp_path.rglob("*run.json*"):
        edit(record, base=str(tmp_path / "base"))
    return tmp_path


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes, indent=1))


def contents(folder):
    """Return all that a run holds, however it is laid out."""
    run = Run.open(folder)
    generations = [run.generation(number) for number in run.numbers]
    return [
        (generation.record, generation.assessment, generation.rolled_back, load_corpus(generation.corpus))
        for generation in filter(None, [*generations, run.pending])
    ] + [model_fingerprint(generation.model) for generation in generations]


def files_of(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != storage.LOCK)
    return {file.relative_to(folder): storage.file_digest(file) for file in files}


def upgrade(folder):
    with claimed(folder):
        assert not needs_upgrade(folder)


def replace_midway(stored):
    """Leave `refreshed` as the release did while `fit --fresh` was training its successor."""
    aside = shutil.move(stored / "refreshed", stored / "stopped/.replaced")
    (aside / ".gitignore").unlink()
    return stored / "stopped"


@pytest.mark.parametrize("name", ["refreshed", "stopped", "replaced"])
def test_a_kill_at_any_step_loses_nothing_and_the_next_upgrade_finishes(stored, monkeypatch, name):
    original = replace_midway(stored) if name == "replaced" else stored / name
    expected = contents(original)
    unbroken = shutil.copytree(original, stored / "unbroken")
    upgrade(unbroken)
    assert contents(unbroken) == expected

    monkeypatch.setattr(storage, "flush", lambda path: None)  # it only takes time here
    rename = storage.rename
    for fatal_step in itertools.count():
        run = shutil.copytree(original, stored / "killed")
        steps = itertools.count()

        def dying(source, target, steps=steps, fatal_step=fatal_step):
            rename(source, target)
            if next(steps) == fatal_step:
                raise Killed

        monkeypatch.setattr(storage, "rename", dying)
        try:
            upgrade(run)
        except Killed:
            assert contents(run) == expected
            upgrade(run)
            assert files_of(run) == files_of(unbroken)
            shutil.rmtree(run)
        else:
            break
    assert fatal_step > 5


def test_a_run_that_was_being_replaced_serves_the_old_model_and_resumes_the_new(stored):
    folder = replace_midway(stored)
    upgrade(folder)
    run = Run.open(folder)
    assert (run.numbers, run.choice.generation, run.fit.record.number) == ([1, 2], 2, 3)
    assert run.fit.is_pending and Run.exists(run.final)


def test_a_run_that_cannot_be_written_is_upgraded_in_memory(stored):
    (stored / "finished/.lock").unlink()
    (stored / "finished/.lock").mkdir()  # permissions would not stop root, but no one can lock this
    before = files_of(stored / "finished")
    for name in ("finished", "finished/generations/1"):
        assert repotune.load(stored / name).complete(*released.CURSORS[0], single_line=True).text == " None:"
    assert files_of(stored / "finished") == before


def test_opening_a_run_that_scored_below_its_base_puts_the_base_in_the_fixed_paths(stored):
    tuned = model_fingerprint(stored / "finished/model")
    exported = storage.file_digest(stored / "finished/model.gguf")
    assert repotune.load(stored / "finished").provenance.serves == "base_retrieval"
    assert model_fingerprint(stored / "finished/model") == model_fingerprint(stored / "base")
    assert storage.file_digest(stored / "finished/model.gguf") != exported
    assert model_fingerprint(stored / "finished/generations/1/model") == tuned
    assert storage.file_digest(stored / "finished/generations/1/model.gguf") == exported
    assert json.loads((stored / "finished/report.json").read_text())["serves"] == "base_retrieval"
    upgraded = files_of(stored / "finished")
    repotune.load(stored / "finished")
    assert files_of(stored / "finished") == upgraded


@pytest.mark.parametrize(("served", "expected"), [(2, 2), (1, 1), (None, 2)], ids=["served", "rolled back", "lost"])
def test_the_later_generation_of_a_run_that_won_keeps_its_standing(stored, served, expected):
    run = stored / "refreshed"
    report = json.loads((run / "report.json").read_text())
    report["systems"]["tuned"]["exact_match"] = 0.9
    edit(run / "report.json", systems=report["systems"])
    if served:
        edit(run / "generations/served.json", served=served)
    else:
        (run / "generations/served.json").unlink()
    model = repotune.load(run)
    assert (model.provenance.generation, model.provenance.serves) == (expected, "tuned")
    assert model_fingerprint(run / "model") == model_fingerprint(run / f"generations/{expected}/model")
    assert Run.open(run).numbers == [1, 2]
    assert repotune.load(run / "final").name == "refreshed-unmeasured"


def test_without_its_base_a_run_that_lost_keeps_its_files_and_names_its_tuned_model(stored):
    shutil.rmtree(stored / "base")
    before = storage.file_digest(stored / "finished/model.gguf")
    with pytest.raises(repotune.ModelError, match="finished/generations/1 for its tuned model"):
        repotune.load(stored / "finished")
    assert storage.file_digest(stored / "finished/model.gguf") == before
    assert repotune.load(stored / "finished/generations/1").provenance.serves == "tuned"


def test_a_run_of_relative_links_and_read_only_files_is_upgraded_whole(stored):
    run = stored / "finished"
    expected = contents(run)
    (stored / "blobs").mkdir()
    for name in ("model.gguf", "corpus.json.gz", "lookup.npz"):
        (run / name).rename(stored / "blobs" / name).chmod(0o444)
        (run / name).symlink_to(f"../blobs/{name}")
    assert repotune.load(run).index.paths
    assert contents(run) == expected and not needs_upgrade(run)


@pytest.mark.parametrize("damage", [lambda file: file.write_text("{"), lambda file: file.unlink()])
def test_a_verdict_of_worse_stands_without_its_report(stored, damage):
    edit(stored / "finished/run.json", serves="base_retrieval")
    damage(stored / "finished/report.json")
    assert repotune.load(stored / "finished").provenance.serves == "base_retrieval"


def test_a_newer_run_is_refused_and_left_alone(stored):
    edit(stored / "finished/run.json", format_version=formats.RUN.version + 1)
    with pytest.raises(repotune.StorageError, match="Upgrade repotune"):
        repotune.load(stored / "finished")


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ({"family": None, "order": "suffix_first", "whole_lead": True}, "prefix_only"),
        ({"order": "prefix_first"}, "llama_psm"),
        ({"order": "prefix_first", "cursor_context": True}, "psm"),
        ({"order": "suffix_first", "cursor_context": False}, "llama_spm"),
        ({"order": "suffix_first", "cursor_context": True}, "spm"),
        ({"order": "suffix_first", "whole_lead": True}, "llama_spm_whole_lead"),
        ({"order": "suffix_first", "whole_lead": True, "cursor_context": True}, "spm_continuous"),
    ],
)
def test_a_layouts_flags_become_a_named_format(flags, name):
    lengths = dict.fromkeys(("lead_lines", "prefix_tokens", "suffix_tokens", "retrieved_tokens", "limit"), 1)
    assert format_named(to_version_2.layout({"family": "qwen"} | lengths | flags)["format"]).name == name
