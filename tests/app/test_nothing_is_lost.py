"""A run outlives edits to its repository, newer rules for reading it, and damage to its own files."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import tiny
import yaml
from scores import let_tuning_win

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
    let_tuning_win(folder / "run")
    return folder


@pytest.fixture
def run(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Run.open(tmp_path / "run").fit


@pytest.fixture
def fit(run, cli):
    def notes_of(*more, code=0):
        exited, _, err = cli("fit", "repo", "-c", "c.yaml", "--out", "run", *more)
        assert exited == code, err
        return err

    return notes_of


def edit_a_line(run):
    path = load_corpus(run.corpus).part("test")[0].path
    file = run.run_folder.parent / "repo" / path
    file.write_text(file.read_text().replace("def ", "def edited_"))
    return path


def report_of(run):
    return json.loads((run.run_folder / "report.json").read_text())


def make_pending(run, **undone):
    """Leave the run as a kill before its verdict would."""
    run.update(**undone)
    for name in ("report.json", "report.html", "assessment.json"):
        (run.folder / name).unlink()
    (run.folder.parent / "served.json").unlink()
    run.folder.rename(run.folder.with_name("pending"))


def cut(file, share=0.5):
    whole = file.read_bytes()
    file.write_bytes(whole[: int(len(whole) * share)])
    return whole


@pytest.mark.parametrize("undone", [{}, {"training": None}], ids=["scoring", "training"])
def test_an_unfinished_run_goes_on_from_its_snapshot_and_names_the_changes(run, fit, undone):
    before = report_of(run)
    snapshot = run.corpus.read_bytes()
    edited = edit_a_line(run)
    make_pending(run, **undone)
    tiny.write_files(run.run_folder.parent / "repo", {"new.py": tiny.source(77)})
    assert f"Changed since the run began: {edited}, new.py." in fit()
    assert run.corpus.read_bytes() == snapshot
    assert [hole["middle"] for hole in report_of(run)["holes"]] == [hole["middle"] for hole in before["holes"]]
    assert edited in fit(code=2)  # it is finished now


def test_an_unfinished_run_is_not_taken_for_one_of_another_repository(run, cli):
    make_pending(run)
    tiny.write_files(run.run_folder.parent / "other", {f"{n}.py": tiny.source(100 + n) for n in range(12)})
    code, _, err = cli("fit", "other", "-c", "c.yaml", "--out", "run")
    assert (code, "the source code has changed" in err) == (2, True)


def test_a_run_that_older_rules_read_is_refused_only_for_real_changes(run, fit, cli):
    corpus = load_corpus(run.corpus)
    first, *others = corpus.documents
    older = replace(corpus, documents=(replace(first, text=first.text.replace("missing", "REDACTED")), *others))
    assert older != corpus
    save_corpus(older, run.corpus)
    run.update(fingerprints=run.record.fingerprints | {"corpus": corpus_fingerprint(older)})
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
    ],
)
def test_a_truncated_file_is_named_and_made_again(run, fit, name):
    (run.model / "README.md").write_text("Mine.")
    (run.run_folder / name).unlink()
    (run.run_folder / name).hardlink_to(run.folder / name)  # as they were before the run was copied
    whole = cut(run.run_folder / name, 0.999 if name == "model.gguf" else 0.5)
    assert f"{name} is damaged" in fit()
    assert (run.folder / name).read_bytes() == (run.run_folder / name).read_bytes() == whole
    assert (run.model / "README.md").read_text() == "Mine."


def test_a_truncated_page_is_named_and_made_again(run, fit):
    fit()  # the run has moved, so its page changes once
    whole = cut(run.run_folder / "report.html")
    assert "report.html is damaged" in fit()
    assert (run.run_folder / "report.html").read_bytes() == whole


def test_a_published_copy_is_mended_or_put_back_and_an_edited_one_stays(run, fit):
    whole = cut(run.run_folder / "model.gguf")
    shutil.rmtree(run.run_folder / "model")
    cut(run.run_folder / "run.json")
    (run.run_folder / "Modelfile").write_text("FROM ./model.gguf\n")
    fit()
    assert (run.run_folder / "model.gguf").read_bytes() == whole
    assert (run.run_folder / "model/model.safetensors").samefile(run.model / "model.safetensors")
    assert json.loads((run.run_folder / "run.json").read_text())["training"]["losses"] == run.training.losses
    assert (run.run_folder / "Modelfile").read_text() == "FROM ./model.gguf\n"


def test_a_damaged_assessment_is_named_and_made_again(run, fit, cli):
    cut(run.folder / "assessment.json")
    assert repotune.load("run").provenance.serves == "tuned"  # the pointer is enough to serve
    assert "repotune eval" in cli("export", "run")[2]
    fit()
    assert Run.open(run.run_folder).fit.assessment.lines == 4


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_record_comes_back_from_its_spare_or_gives_way_to_fresh(run, fit, share):
    cut(run.folder / "generation.json", share)
    assert "generation.json is damaged" in fit()
    assert json.loads((run.folder / "generation.json").read_text())["training"]["losses"] == run.training.losses
    cut(run.folder / "generation.json", share)
    (run.folder / ".generation.json.spare").unlink()
    assert "generation.json is damaged" in fit(code=2)
    assert "Training for" in fit("--fresh")


def test_without_checkpoints_a_whole_model_outlives_its_adapter(run, fit):
    shutil.rmtree(run.checkpoints)
    shutil.rmtree(run.spare_adapter)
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
    second = load_corpus(Run.open(repotune.fit("repo", settings, out="next").folder).fit.corpus)
    assert second.part("test") and not paths(second, "test") & learned
