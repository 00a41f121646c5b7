"""The two promises: programs written against a release keep working, and what it stored opens whole.

`record.py` made the stored things and the expected results with release 0.1.0. They are never made again.
"""

import json
import shutil
import tarfile

import numpy as np
import pytest
import released
from safetensors.torch import load_file

import repotune
from repotune.features.pretrain.params import Params

OBSERVED = json.loads((released.RELEASE / "observed.json").read_text())
TEXT_KEYS = ("content", "response", "choices[].text", "choices[].message.content", "edit")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    with tarfile.open(released.RELEASE / "stored.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(cli):
    def output_of(*arguments):
        code, out, err = cli(*arguments)
        assert code == 0, err
        return out

    return output_of


def read(file):
    return json.loads(file.read_text())


def missing(section, present):
    return sorted(set(section) - set(present))


def assert_same_curves(ours, theirs):
    assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-3)
    assert dict(ours["validations"]) == pytest.approx(dict(theirs["validations"]), rel=1e-3)
    assert ours["best_step"] == theirs["best_step"]


def test_every_command_flag_and_setting_is_still_there():
    assert missing(OBSERVED["command line"], released.command_line()) == []
    assert missing(OBSERVED["settings"], released.flatten(repotune.Settings().model_dump())) == []
    assert missing(OBSERVED["params"], released.flatten(Params().model_dump())) == []


def test_a_finished_run_opens_from_python_and_suggests_the_same(stored):
    before = (stored / "finished/report.json").read_bytes()
    settings = repotune.Settings(**read(stored / "finished/run.json")["settings"])
    fitted, model = repotune.fit("app", settings), repotune.load("finished", dtype="float32")
    assert fitted.report == json.loads(before) and (stored / "finished/report.json").read_bytes() == before
    assert missing(OBSERVED["python"], released.python_interface(fitted, model)) == []
    known = [
        [text, tokens, pytest.approx(confidence, rel=1e-3)] for text, tokens, confidence in OBSERVED["suggestions"]
    ]
    assert released.suggestions(model) == known


def test_a_finished_run_is_scored_the_same_and_json_keeps_its_keys(stored, run):
    assert "The next edit" in run(*released.FINISHED_FIT)  # it also tells the run where its base has moved to
    before, printed = read(stored / "finished/report.json"), released.json_commands(run)
    for name, keys in OBSERVED["json"].items():
        assert missing(keys, released.flatten(printed[name])) == []
    after = read(stored / "finished/report.json")
    assert missing(released.flatten(before), released.flatten(after)) == []
    for old, new in zip(before["holes"], after["holes"], strict=True):
        assert new["middle"] == old["middle"]
        assert new["answers"].keys() == old["answers"].keys()
        for system in old["answers"].keys() - {"exported"}:  # the release wrongly gave that one our own stop rules
            assert new["answers"][system]["text"] == old["answers"][system]["text"]
    assert after["unrelated_code"].keys() == before["unrelated_code"].keys()
    assert after["edits"]["real"] == before["edits"]["real"]


def test_a_finished_run_is_served_the_same_on_every_route_with_its_draft_head(stored):
    replies = released.replies(stored)
    for route, known in OBSERVED["replies"].items():
        assert missing((key for key in known if "draft_by_depth" not in key), replies[route]) == []
        assert all(replies[route][key] == known[key] for key in TEXT_KEYS if key in known)


def test_a_finished_run_merges_again_to_the_same_weights(stored, run):
    run(*released.FINISHED_FIT)
    before = load_file(stored / "finished/model/model.safetensors")
    shutil.rmtree(stored / "finished/model")
    run("export", "finished")
    after = load_file(stored / "finished/model/model.safetensors")
    assert all(after[name].allclose(weight, atol=1e-5) for name, weight in before.items())


@pytest.mark.parametrize("from_step", [20, 0])
def test_a_stopped_run_of_holes_edits_and_rows_resumes_to_the_same_losses(stored, cli, from_step):
    if from_step == 0:
        shutil.rmtree(stored / "stopped/checkpoints/step-00000020")
    assert f"Resuming from the checkpoint at step {from_step} of 40" in cli(*released.STOPPED_FIT)[2]
    assert_same_curves(read(stored / "stopped/run.json")["training"], OBSERVED["fit"])
    assert repotune.load("stopped").complete(*released.CURSORS[0], single_line=True).text == " None:"


def test_a_stopped_pretraining_resumes_on_its_shards_to_the_same_losses(stored, cli, run):
    assert "finished already" in cli("tokenize", "-c", "params.yaml")[2]
    assert "Resuming from the checkpoint at step 20" in cli(*released.STOPPED_PRETRAINING)[2]
    assert_same_curves(read(stored / "pretraining/pretraining.json")["result"], OBSERVED["pretraining"])
    assert run("sample", "pretraining", "--mode", "base", "--prompt", "def", "--max-new-tokens", "8", "--seed", "0")


def test_triples_are_what_a_new_dump_gives_and_train_a_head(stored, cli, run):
    assert "finished already" in cli(*released.DUMP, "--resume")[2]
    assert "finished already" in cli("draft", "train", "finished", "-c", "fit.yaml")[2]
    run(*released.DUMP, "--out", "again")
    old, new = (np.load(stored / folder / "triples-0000.npz") for folder in ("finished/triples", "again"))
    assert np.array_equal(old["tokens"], new["tokens"])
    assert np.allclose(old["topk_lp"], new["topk_lp"], atol=0.02)
    run("draft", "train", "finished", "-c", "fit.yaml", "--out", "head")
    known, ours = (read(stored / folder / "head.json")["acceptance"] for folder in ("finished/draft", "head"))
    assert ours[0] == pytest.approx(known[0], abs=0.1)  # Muon computes in the processor's fastest type
