"""A run outlives edits to its repository, newer rules for reading it, and damage to its own files."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import tiny
import yaml

import repotune
from repotune.core.corpus.scan import scan
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import corpus_fingerprint, load_corpus, save_corpus


@pytest.fixture(scope="module")
def original(base, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    settings = quick(base=str(base))
    (folder / "c.yaml").write_text(yaml.safe_dump(settings.model_dump(mode="json", exclude_unset=True)))
    repotune.fit(tiny.repository(folder / "repo"), settings, out=folder / "run")
    return folder


@pytest.fixture
def run(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Run.open(tmp_path / "run")


@pytest.fixture
def fit(run, cli):
    def notes_of(*more, code=0):
        exited, _, err = cli("fit", "repo", "-c", "c.yaml", "--out", "run", *more)
        assert exited == code, err
        return err

    return notes_of


def edit_a_line(run):
    path = load_corpus(run.corpus).part("test")[0].path
    file = run.folder.parent / "repo" / path
    file.write_text(file.read_text().replace("def ", "def edited_"))
    return path


def report_of(run):
    return json.loads((run.folder / "report.json").read_text())


def cut(file, share=0.5):
    whole = file.read_bytes()
    file.write_bytes(whole[: int(len(whole) * share)])
    return whole


@pytest.mark.parametrize("undone", [{}, {"training": None}], ids=["scoring", "training"])
def test_an_unfinished_run_goes_on_from_its_snapshot_and_names_the_changes(run, fit, undone):
    before, snapshot = report_of(run), run.corpus.read_bytes()
    (run.folder / "report.json").unlink()
    run.update(evaluated=None, holes=0, under_way=True, **undone)
    edited = edit_a_line(run)
    tiny.write_files(run.folder.parent / "repo", {"new.py": tiny.source(77)})
    assert f"Changed since the run began: {edited}, new.py." in fit()
    assert run.corpus.read_bytes() == snapshot
    assert [hole["middle"] for hole in report_of(run)["holes"]] == [hole["middle"] for hole in before["holes"]]
    assert edited in fit(code=2)  # it is finished now


def test_an_unfinished_run_is_not_taken_for_one_of_another_repository(run, cli):
    run.update(under_way=True)
    tiny.write_files(run.folder.parent / "other", {f"{n}.py": tiny.source(100 + n) for n in range(12)})
    code, _, err = cli("fit", "other", "-c", "c.yaml", "--out", "run")
    assert (code, "the source code has changed" in err) == (2, True)


def test_a_run_that_older_rules_read_is_refused_only_for_real_changes(run, fit, cli):
    corpus = load_corpus(run.corpus)
    first, *others = corpus.documents
    older = replace(corpus, documents=(replace(first, text=first.text.replace("missing", "REDACTED")), *others))
    assert older != corpus
    save_corpus(older, run.corpus)
    run.update(reading_rules=1, fingerprints=run.record.fingerprints | {"corpus": corpus_fingerprint(older)})
    assert "finished already" in fit()
    assert load_corpus(run.corpus) == older
    assert "not the files" not in cli("eval", "run", "repo")[2]
    assert edit_a_line(run) in fit(code=2)


@pytest.mark.parametrize(
    "name",
    [
        "model/model.safetensors",
        "model/tokenizer.json",
        "model.gguf",
        "adapter/adapter_model.safetensors",
        "corpus.json.gz",
        "report.html",
    ],
)
def test_a_truncated_file_is_named_and_made_again(run, fit, name):
    (run.model / "README.md").write_text("Mine.")
    whole = cut(run.folder / name, 0.999 if name == "model.gguf" else 0.5)
    assert f"{name} is damaged" in fit()
    assert (run.folder / name).read_bytes() == whole
    assert (run.model / "README.md").read_text() == "Mine."


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_record_comes_back_from_its_spare_or_gives_way_to_fresh(run, fit, share):
    cut(run.folder / "run.json", share)
    assert "run.json is damaged" in fit()
    assert json.loads((run.folder / "run.json").read_text())["training"]["losses"] == run.training.losses
    cut(run.folder / "run.json", share)
    (run.folder / ".run.json.spare").unlink()
    assert "run.json is damaged" in fit(code=2)
    assert "Training for" in fit("--fresh")


def test_without_checkpoints_a_whole_model_outlives_its_adapter(run, fit):
    shutil.rmtree(run.checkpoints)
    cut(run.adapter / "adapter_model.safetensors")
    assert "The merged model is whole" in fit()
    cut(run.model / "model.safetensors")
    assert "no checkpoint is left" in fit(code=2)


def test_fit_keeps_a_larger_report_and_another_export(run, fit, cli):
    assert cli("export", "run", "--quantization", "Q4_0")[0] == cli("eval", "run", "--holes", "12")[0] == 0
    made = report_of(run), run.gguf.read_bytes()
    assert "finished already" in fit()
    assert (report_of(run), run.gguf.read_bytes()) == made
    fit("--quantization", "F16")
    assert (report_of(run)["export"]["quantization"], report_of(run)["systems"]["tuned"]["n"]) == ("F16", 12)


def test_a_run_exports_without_its_corpus_and_says_what_is_not_measured(run, cli):
    for file in (run.corpus, run.lookup, run.gguf):
        file.unlink()
    code, _, err = cli("export", "run")
    assert (code, "not measured" in err, run.gguf.is_file()) == (0, True, True)
    assert not run.corpus.exists() and not run.lookup.exists()
    assert "corpus.json.gz is missing" in cli("eval", "run")[2]


def test_what_a_base_run_learned_is_not_held_out_from_the_next(run, quick):
    def paths(corpus, side):
        return {document.path for document in corpus.part(side)}

    learned = paths(load_corpus(run.corpus), "train")
    settings = quick(base="run", train={"steps": 1}, corpus={"test_share": 0.49})
    assert paths(scan([Path("repo")], settings.corpus), "test") & learned
    second = load_corpus(Run.open(repotune.fit("repo", settings, out="next").folder).corpus)
    assert second.part("test") and not paths(second, "test") & learned
