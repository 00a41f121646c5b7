import json
import shutil

import gguf
import pytest
import tiny

import repotune
from repotune import ConfigError, StorageError
from repotune.core import storage
from repotune.core.engine.engine import Engine
from repotune.core.model.loading import load_model
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.drift import plain_text_loss

HELD_OUT = "".join(f"ZEBRA_{number} = quartz(JUMBO, vex={number})\n" for number in range(120))


def digests(folder):
    return [storage.file_digest(folder / name) for name in ("model.gguf", "model/model.safetensors", "report.json")]


@pytest.fixture(scope="module")
def fit(base, quick, tmp_path_factory):
    """The test file is like nothing in training."""
    repo = tiny.write_files(tiny.repository(tmp_path_factory.mktemp("repo")), {"odd/zoo.py": HELD_OUT})
    corpus, train = {"test": ["odd"]}, {"steps": 40}
    return lambda out, final=True, **more: repotune.fit(
        repo, quick(corpus=corpus, train=train, final=final), base=base, out=out, **more
    )


@pytest.fixture(scope="module")
def measured(fit, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("runs") / "app", final=False)


@pytest.fixture
def folder(measured, tmp_path):
    return shutil.copytree(measured.folder, tmp_path / "app")


def test_it_learns_the_held_out_files_and_leaves_the_measured_model_alone(fit, measured, folder, cli):
    fitted = fit(folder)
    assert measured.final is None and fitted.final == folder / "final"
    assert digests(folder) == digests(measured.folder) and fitted.verdict == measured.verdict
    before, after = (
        plain_text_loss(Engine(load_model(run_folder / "model", tiny.CPU, "float32")), [HELD_OUT])
        for run_folder in (folder, fitted.final)
    )
    assert after < 0.95 * before
    final = Run.open(fitted.final)
    assert {document.split for document in load_corpus(final.corpus).documents} == {"train"}
    assert not (fitted.final / "report.json").exists()

    assert gguf.GGUFReader(final.gguf).fields["general.name"].contents() == "app-unmeasured"
    assert repotune.load(fitted.final).name == "app-unmeasured"
    code, _, said = cli("complete", fitted.final, f"{final.record.sources[0]}/odd/zoo.py:3:1")
    assert code == 0 and "unmeasured" in said
    code, _, said = cli("eval", fitted.final)
    assert code == 2 and "--since" in said

    made = final.gguf.stat().st_mtime_ns
    assert fit(folder).final == fitted.final and final.gguf.stat().st_mtime_ns == made
    fit(folder, final=False, fresh=True)
    assert not fitted.final.exists()


def test_it_starts_from_the_measured_weights(fit, folder, monkeypatch):
    monkeypatch.setattr("repotune.app.final._RATE_SHARE", 0)
    adapters = (run_folder / "adapter/adapter_model.safetensors" for run_folder in (folder, fit(folder).final))
    assert len(set(map(storage.file_digest, adapters))) == 1


def test_it_resumes_from_its_own_checkpoints(fit, folder):
    run = Run.open(fit(folder).final)
    training = run.training
    shutil.rmtree(run.adapter)
    shutil.rmtree(run.checkpoints / f"step-{run.plan.steps:08d}")
    shutil.rmtree(folder / "checkpoints")
    assert Run.open(fit(folder).final).training.losses == training.losses
    assert training.best_step == run.plan.steps


def test_another_run_in_its_place_is_left_alone(fit, measured, folder):
    shutil.copytree(measured.folder, folder / "final")
    with pytest.raises(StorageError, match="another run"):
        fit(folder)
    assert Run.open(folder / "final").record == Run.open(measured.folder).record


def test_it_needs_checkpoints_a_repository_and_a_model_that_helped(fit, folder, base, quick, tmp_path):
    shutil.rmtree(folder / "checkpoints")
    with pytest.raises(StorageError, match="--fresh"):
        fit(folder)
    report = folder / "report.json"
    report.write_text(json.dumps(json.loads(report.read_text()) | {"verdict": "worse"}))
    assert fit(folder).final is None
    rows = "".join(f'{{"prefix": "a{number} = ", "middle": "{number}", "suffix": "\\n"}}\n' for number in range(60))
    with pytest.raises(ConfigError, match="only datasets"):
        repotune.fit(tiny.write_files(tmp_path, {"rows.jsonl": rows}) / "rows.jsonl", quick(final=True), base=base)
