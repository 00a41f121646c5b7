"""The two promises: programs written against a release keep working, and what it stored opens whole.

`record.py` made the stored things and the expected results, at each release's commit. They are never made again.
"""

import json
import re
import shutil

import numpy as np
import pytest
import released
from safetensors.torch import load_file

import repotune
from repotune.app.serving.loading import open_model
from repotune.core.config.sections import CorpusSettings
from repotune.core.engine import blend
from repotune.core.prompt.context.stored import load_index
from repotune.core.prompt.reading import EACH_LINE_ANEW
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.run import Run
from repotune.features.pretrain.params import Params
from repotune.serve.tree_index import TreeIndex

FIRST = "2cd0242"
"""This release retrieved by keywords. Its weights now get other snippets, so their results differ a little."""
SECOND = "d7a1ca4"
REMOVED_SETTINGS = ["prompt.cursor_context"]
"""CHANGELOG.md has the upgrade step for each."""
TEXT_KEYS = ("content", "response", "choices[].text", "choices[].message.content", "edit")
TUNED = "finished/generations/1"


@pytest.fixture(params=[FIRST, SECOND])
def release(request):
    return request.param


@pytest.fixture
def observed(release):
    return read(released.RELEASES / release / "observed.json")


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    monkeypatch.chdir(released.unpack(release, tmp_path))
    return tmp_path


@pytest.fixture
def snippets_as_released(monkeypatch):
    """The releases searched at every line and had full attention. Given such prompts, the weights must do the same."""
    monkeypatch.setattr("repotune.core.engine.engine.WHOLE", EACH_LINE_ANEW)
    monkeypatch.setattr("repotune.core.runs.attention.IN_BLOCKS", EACH_LINE_ANEW)


@pytest.fixture
def decoding_as_released(monkeypatch):
    """The release was greedy, and its blend knew nothing of names or recent edits. So it has no weights for those."""
    network = dict(np.load(released.RELEASES / SECOND / "blend.npz"))
    of_model, *by_row = np.split(network["hidden_weight"], [8, 40, 72])
    weights = np.vstack([of_model, *(np.pad(rows, [(0, 8), (0, 0)]) for rows in by_row)])
    monkeypatch.setattr(blend, "_network", lambda: network | {"hidden_weight": weights})
    monkeypatch.setattr(blend, "line_features", lambda *_: {})
    monkeypatch.setattr(blend, "tokens_to_names", lambda *_: [])
    for name, value in {"SURE": 0.95, "_MODEL_CANDIDATES": 6, "_CANDIDATE_LOG_RANGE": 8}.items():
        monkeypatch.setattr(blend, name, value)
    monkeypatch.setattr("repotune.core.engine.completer._MIN_CHANCE_TO_SEARCH", np.inf)
    vote = blend.Blend._vote

    def vote_as_released(self, logs, candidates):
        """A line end that was no candidate had no chance at all."""
        blended = vote(self, logs, candidates)
        if candidates.line_end is not None and candidates.line_end not in candidates.tokens:
            blended[self._endings.line_array] = -np.inf
        return blended

    monkeypatch.setattr(blend.Blend, "_vote", vote_as_released)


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


def assert_same_suggestions(model, known):
    expected = [[text, tokens, pytest.approx(confidence, rel=1e-3)] for text, tokens, confidence in known]
    assert released.suggestions(repotune.load(model, dtype="float32")) == expected


def test_every_command_flag_and_setting_is_still_there(observed):
    assert missing(observed["command line"], released.command_line()) == []
    settings = [*released.flatten(repotune.Settings().model_dump()), *REMOVED_SETTINGS]
    assert missing(observed["settings"], settings) == []
    assert missing(observed["params"], released.flatten(Params().model_dump())) == []


def test_a_finished_run_opens_from_python_and_keeps_its_reports_numbers(stored, observed):
    before = read(stored / "finished/report.json")
    stored_settings = read(stored / "finished/run.json")["settings"]
    stored_settings["prompt"].pop("cursor_context", None)
    fitted = repotune.fit("app", repotune.Settings(**stored_settings))
    assert missing(observed["python"], released.python_interface(fitted, repotune.load("finished"))) == []
    assert fitted.report == read(stored / "finished/report.json")
    assert fitted.report["holes"] == [hole | {"commit": None} for hole in before["holes"]]
    assert fitted.report["training"] == before["training"] | {"tokens": 0, "ended_by": "budget", "is_validated": True}
    for key in ("verdict", "edits", "unrelated_code"):
        assert fitted.report[key] == before[key]
    assert released.flatten(before["systems"]).items() <= released.flatten(fitted.report["systems"]).items()
    assert fitted.summary.startswith(before["summary"])


@pytest.mark.parametrize("release", [SECOND])
def test_every_generation_suggests_the_same(stored, observed, snippets_as_released, decoding_as_released):
    assert_same_suggestions(TUNED, observed["suggestions"])
    assert_same_suggestions("refreshed/generations/2", observed["refreshed"])
    assert_same_suggestions("refreshed/final/generations/1", observed["final"])


@pytest.mark.parametrize("release", [SECOND])
@pytest.mark.parametrize("attention", ["blocks", "full"])
def test_todays_prompts_get_the_same_lines_from_the_same_weights(stored, observed, attention):
    model = open_model(TUNED, repotune.Settings(dtype="float32", attention=attention))
    [(text, _, _), *_] = released.suggestions(model)
    assert text == observed["suggestions"][0][0]


@pytest.mark.parametrize("release", [FIRST])
def test_the_first_releases_weights_keep_their_order_of_tokens(stored, observed):
    as_a_folder = repotune.load("finished/model").completer.builder.layout  # before the run is upgraded
    model = repotune.load("finished", dtype="float32")
    assert model.completer.builder.layout == as_a_folder
    assert as_a_folder.format.name == "llama_spm_whole_lead"
    assert (
        model.index.text_of("module_0.py", model.completer.builder.tokenizer)
        == (stored / "app/module_0.py").read_text()
    )
    [first_text, *_] = observed["suggestions"][0]
    assert model.complete(*released.CURSORS[0], single_line=True).text == first_text.partition("\n")[0]


def as_it_ends_today(hole, system):
    """Where `, limit=` follows a hole, the answers ran on into it. Only the export has no stop rules to end them."""
    answer = hole["answers"][system]["text"]
    is_first_parameter = hole["kind"] == "node" and re.search(r"def \w+\($", hole["before"])
    return answer.partition(", limit=")[0] if is_first_parameter and system != "exported" else answer


def test_a_finished_run_is_scored_the_same_and_json_keeps_its_keys(
    release, stored, observed, run, snippets_as_released, decoding_as_released
):
    before = read(stored / "finished/report.json")
    assert "The next edit" in run(*released.FINISHED_FIT)  # this also tells the run where its base has moved to
    printed = released.json_commands(run)
    for name, keys in observed["json"].items():
        assert missing(keys, released.flatten(printed[name])) == []
    after = read(stored / "finished/report.json")
    assert missing(released.flatten(before), released.flatten(after)) == []
    # In the first release only `base` had no snippets, and `exported` wrongly had our own stop rules.
    unchanged = ["base"] if release == FIRST else ["base", "base_retrieval", "tuned", "exported"]
    for old, new in zip(before["holes"], after["holes"], strict=True):
        assert new["middle"] == old["middle"]
        assert new["answers"].keys() >= old["answers"].keys()
        for system in unchanged:
            assert new["answers"][system]["text"] == as_it_ends_today(old, system)
    assert after["unrelated_code"].keys() == before["unrelated_code"].keys()
    assert after["edits"]["real"] == before["edits"]["real"]


def test_a_finished_run_is_served_the_same_on_every_route_with_its_draft_head(release, stored, observed):
    replies = released.replies(stored, TUNED)
    for route, known in observed["replies"].items():
        assert missing((key for key in known if "draft_by_depth" not in key), replies[route]) == []
        for key in known.keys() & TEXT_KEYS:
            if release == FIRST and key != "edit":  # what follows the first line depends on the snippets
                assert replies[route][key].partition("\n")[0] == known[key].partition("\n")[0]
            else:
                assert replies[route][key] == known[key]


def test_a_finished_run_merges_again_to_the_same_weights(stored, run):
    before = load_file(stored / "finished/model/model.safetensors")
    run(*released.FINISHED_FIT)
    shutil.rmtree(stored / TUNED / "model")
    run("export", "finished")
    after = load_file(stored / TUNED / "model/model.safetensors")
    assert all(after[name].allclose(weight, atol=1e-5) for name, weight in before.items())


@pytest.mark.parametrize("release", [SECOND])
@pytest.mark.parametrize("from_step", [20, 0])
def test_a_stopped_run_of_holes_edits_and_rows_resumes_to_the_same_losses(stored, observed, cli, from_step):
    if from_step == 0:
        shutil.rmtree(stored / "stopped/checkpoints/step-00000020")
    assert f"Resuming from the checkpoint at step {from_step} of 40" in cli(*released.STOPPED_FIT)[2]
    assert_same_curves(read(stored / "stopped/run.json")["training"], observed["fit"])
    assert repotune.load("stopped").complete(*released.CURSORS[0], single_line=True).text == " None:"


@pytest.mark.parametrize("release", [FIRST])
def test_a_stopped_run_of_the_first_release_keeps_its_steps_and_goes_on_learning(stored, observed, cli):
    assert "Resuming from the checkpoint at step 20 of 40" in cli(*released.STOPPED_FIT)[2]
    training = read(stored / "stopped/run.json")["training"]
    assert len(training["losses"]) == 40
    assert training["losses"][:20] == pytest.approx(observed["fit"]["losses"][:20], rel=1e-3)
    assert np.mean(training["losses"][20:]) == pytest.approx(np.mean(observed["fit"]["losses"][20:]), rel=0.1)
    assert repotune.load("stopped/generations/1").complete(*released.CURSORS[0], single_line=True).text == " None:"


@pytest.mark.parametrize("release", [SECOND])
def test_a_refreshed_run_keeps_its_counts_rolls_back_and_refreshes_again(stored, observed, run):
    assert json.loads(run("stats", "refreshed", "--json")) == observed["stats"]
    assert Run.open(stored / "refreshed").choice.generation == 2
    assert json.loads(run("refresh", "refreshed", "--rollback", "--json"))["generation"] == 1
    assert json.loads(run("stats", "refreshed", "--json")) == observed["stats"]

    for generation in Run.open(stored / "refreshed").lineage:  # as `fit` does, if the files have not changed
        generation.update(sources=[str(stored / "grown")], base=str(stored / "base"))
    with (stored / "grown/module_0.py").open("a") as file:
        file.write("\n\ndef ship_crate(crate):\n    return launch(crate)\n")
    done = json.loads(run("refresh", "refreshed", "--steps", 2, "--holes", 2, "--json"))
    assert done["outcome"] in ("promoted", "declined") and done["new_loss"] != done["old_loss"]


@pytest.mark.parametrize("release", [SECOND])
def test_a_kept_index_opens_and_holds_what_a_new_one_does(stored):
    tokenizer = Tokenizer.load(stored / "finished/model")
    kept, notes = load_index(stored / "kept-index.npz", tokenizer)
    tree = TreeIndex([stored / "app"], CorpusSettings(), tokenizer)
    tree.open()
    assert notes.keys() == kept.paths == tree.index.paths
    assert all(kept.text_of(path, tokenizer) == tree.index.text_of(path, tokenizer) for path in kept.paths)


def test_a_stopped_pretraining_resumes_on_its_shards_to_the_same_losses(stored, observed, cli, run):
    assert "finished already" in cli("tokenize", "-c", "params.yaml")[2]
    assert "Resuming from the checkpoint at step 20" in cli(*released.STOPPED_PRETRAINING)[2]
    assert_same_curves(read(stored / "pretraining/pretraining.json")["result"], observed["pretraining"])
    assert run("sample", "pretraining", "--mode", "base", "--prompt", "def", "--max-new-tokens", "8", "--seed", "0")


def test_triples_are_what_a_new_dump_gives_and_train_a_head(stored, cli, run):
    dump = ("draft", "dump", TUNED, "-c", "fit.yaml")
    train = ("draft", "train", TUNED, "-c", "fit.yaml")
    assert "finished already" in cli(*dump, "--resume")[2]
    assert "finished already" in cli(*train)[2]
    run(*dump, "--out", "again")
    old = np.load(stored / "finished/triples/triples-0000.npz")
    new = np.load(stored / "again/triples-0000.npz")
    assert np.array_equal(old["tokens"], new["tokens"])
    assert np.allclose(old["topk_lp"], new["topk_lp"], atol=0.02)
    run(*train, "--out", "head")
    known = read(stored / "finished/draft/head.json")["acceptance"]
    ours = read(stored / "head/head.json")["acceptance"]
    assert ours[0] == pytest.approx(known[0], abs=0.1)  # Muon computes in the processor's fastest type
