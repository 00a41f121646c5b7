import shutil

import gguf
import habits
import pytest
import tiny
from scores import LOST, set_scores

import repotune
from repotune import ConfigError, StorageError
from repotune.core import storage
from repotune.core.engine.engine import Engine
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import load_model
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import load_corpus
from repotune.evaluate.drift import plain_text_loss

HELD_OUT = "".join(f"ZEBRA_{number} = quartz(JUMBO, vex={number})\n" for number in range(120))


def digests(folder):
    return [storage.file_digest(folder / name) for name in ("model.gguf", "model/model.safetensors")]


@pytest.fixture(scope="module")
def fit(base, quick, tmp_path_factory):
    """One of the test files is like nothing in training. On the others, tuning wins."""
    files = habits.files("app", range(16)) | habits.files("odd", range(16, 19)) | {"odd/zoo.py": HELD_OUT}
    repo = tiny.write_files(tmp_path_factory.mktemp("repo"), files)

    def run(out, final=True, steps=40, **more):
        settings = quick(
            corpus={"test": ["odd"]},
            prompt={"retrieved_tokens": 0},
            train={"steps": steps, "learning_rate": 5e-3},
            eval={"holes": 12},
            final=final,
        )
        return repotune.fit(repo, settings, base=base, out=out, **more)

    return run


@pytest.fixture(scope="module")
def measured(fit, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("runs") / "app", final=False)


@pytest.fixture
def folder(measured, tmp_path):
    return shutil.copytree(measured.folder, tmp_path / "app")


def loss_on_the_odd_file(run):
    return plain_text_loss(Engine(load_model(run / "model", tiny.CPU, "float32")), [HELD_OUT])


def test_it_learns_the_held_out_files_and_leaves_the_measured_model_alone(fit, measured, folder, cli, base):
    fitted = fit(folder)
    assert measured.final is None and fitted.final == folder / "final"
    assert digests(folder) == digests(measured.folder) and fitted.report["systems"] == measured.report["systems"]
    assert loss_on_the_odd_file(fitted.final) < 0.95 * loss_on_the_odd_file(folder)
    final = Run.open(fitted.final).served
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

    set_scores(folder, exact_match=LOST)  # the final run falls with the fit that it goes on from
    assert model_fingerprint(fitted.final / "model") == model_fingerprint(base)
    assert repotune.load(fitted.final).name == "app"

    fit(folder, final=False, steps=1, fresh=True)
    assert not fitted.final.exists()


def test_it_starts_from_the_measured_weights(fit, folder, monkeypatch):
    monkeypatch.setattr("repotune.app.training.lessons._FINAL_RATE_SHARE", 0)
    adapters = (run / "adapter/adapter_model.safetensors" for run in (folder, fit(folder).final))
    assert len(set(map(storage.file_digest, adapters))) == 1


def test_it_resumes_from_its_own_checkpoints(fit, folder):
    final = Run.open(fit(folder).final).served
    shutil.rmtree(final.adapter)
    shutil.rmtree(final.checkpoints / f"step-{final.plan.steps:08d}")
    shutil.rmtree(folder / "checkpoints")
    assert Run.open(fit(folder).final).served.training.losses == final.training.losses
    assert final.training.best_step == final.plan.steps


def test_another_run_in_its_place_is_left_alone(fit, measured, folder):
    shutil.copytree(measured.folder, folder / "final")
    with pytest.raises(StorageError, match="another run"):
        fit(folder)
    assert Run.open(folder / "final").served.record == Run.open(measured.folder).served.record


def test_it_needs_checkpoints_a_repository_and_a_model_that_helped(fit, folder, base, quick, tmp_path):
    shutil.rmtree(folder / "checkpoints")
    with pytest.raises(StorageError, match="--fresh"):
        fit(folder)
    set_scores(folder, exact_match=LOST)
    assert fit(folder).final is None
    rows = "".join(f'{{"prefix": "a{number} = ", "middle": "{number}", "suffix": "\\n"}}\n' for number in range(60))
    with pytest.raises(ConfigError, match="only datasets"):
        repotune.fit(tiny.write_files(tmp_path, {"rows.jsonl": rows}) / "rows.jsonl", quick(final=True), base=base)
