"""By default a base without FIM training suggests from the prefix, and knows the markers only for its export."""

import json
import shutil

import habits
import pytest
import tiny

import repotune
from repotune.core.config.sections import Runtime
from repotune.core.prompt.formats import PREFIX_ONLY, SPM_CONTINUOUS
from repotune.core.runs.run import Run
from repotune.evaluate.systems import LocalSystems


@pytest.fixture(scope="module")
def taught(base, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    files = habits.files("app", range(28)) | habits.files("check", range(28, 32)) | habits.files("exam", range(32, 40))
    settings = quick(
        prompt={"retrieved_tokens": 0},
        corpus={"validation": ["check"], "test": ["exam"]},
        train={"steps": 320, "learning_rate": 5e-3, "boost": 1},
        examples={"no_lead_share": 1},
        eval={"holes": 96},
    )
    return repotune.fit(tiny.write_files(folder / "code", files), settings, base=base, out=folder / "run")


def test_it_learns_the_habits_and_so_does_its_export(taught):
    assert (taught.verdict, taught.report["serves"]) == ("better", "tuned")
    for name in ("tuned", "exported"):
        assert taught.report["systems"][name]["versus_baseline"]["exact_match"]["low"] > 0.2
    assert "--spm-infill" in taught.report["export"]["command"]
    assert "<|fim_middle|>" in (taught.folder / "Modelfile").read_text()
    assert repotune.load(taught.folder).complete(*habits.CURSOR, single_line=True).text == habits.HABIT


def test_a_copy_of_its_model_is_asked_as_the_base_is(taught, tmp_path):
    builder = repotune.load(shutil.copytree(taught.folder / "model", tmp_path / "copy")).completer.builder
    assert (builder.layout.format, builder.markers) == (PREFIX_ONLY, None)
    assert builder.filling().layout.format == SPM_CONTINUOUS


def test_a_run_on_it_as_the_base_is_judged_against_it_in_the_same_layout(taught, quick, tmp_path):
    repo = tiny.write_files(tmp_path / "code", {f"other/plain_{seed}.py": tiny.source(seed) for seed in range(12)})
    repotune.fit(repo, quick(prompt={"retrieved_tokens": 0}), base=taught.folder, out=tmp_path / "run")
    second = Run.open(tmp_path / "run").fit
    as_scored = LocalSystems.of(second, Runtime("cpu")).completer("base", None).builder.layout
    assert second.plan.layout == Run.open(taught.folder).fit.plan.layout
    assert (as_scored.format, as_scored.taught) == (PREFIX_ONLY, second.plan.layout.taught)
    assert second.plan.taught == ()


def test_a_refresh_learns_a_new_habit(taught, cli, tmp_path):
    shutil.copytree(taught.folder.parent, tmp_path, dirs_exist_ok=True)
    Run.open(tmp_path / "run").served.update(sources=[str(tmp_path / "code")])
    for side, seeds in {"app": range(28), "check": range(28, 32), "exam": range(32, 40)}.items():
        tiny.write_files(tmp_path / "code", habits.files(side, seeds, last_line="return total.count(vendor)"))
    done = json.loads(cli("refresh", tmp_path / "run", "--passes", 1, "--holes", 6, "--json")[1])
    assert done["outcome"] == "promoted" and done["new_loss"] < done["old_loss"]
