"""What a run serves as it is fitted, scored, refreshed and replaced. All of it meets the real judge."""

import json
import os
import resource
import shutil
from types import SimpleNamespace

import gguf
import habits
import pytest
import tiny
import yaml
from safetensors.torch import load_file
from scores import LOST, WON, set_scores
from serving import running, wait_until

import repotune
from repotune.app.serving.choosing import for_workspace
from repotune.app.serving.front_ends import open_service
from repotune.app.serving.loading import load_for_upstream, open_serving
from repotune.core import storage
from repotune.core.config.sections import TrainSettings
from repotune.core.engine.upstream_link import Upstream
from repotune.core.model.digests import weights_cache
from repotune.core.model.folders import model_fingerprint
from repotune.core.progress import show_notes
from repotune.core.runs.assessment import Contest, ServingOptions
from repotune.core.runs.opening import model_folder
from repotune.core.runs.registry import register, run_for
from repotune.core.runs.run import Run
from repotune.core.runs.usage import UsageCount, UsageLog
from repotune.export.gguf_file import LAYOUT_KEY

NEW_HABIT = "return total.count(vendor)"
SIDES = {"app": range(28), "check": range(28, 32), "exam": range(32, 40)}


@pytest.fixture(scope="module")
def fit_habits(base, quick, tmp_path_factory):
    """Nothing is retrieved, so the habits can reach a model only through its weights."""

    def fit(test_files, steps, holes):
        folder = tmp_path_factory.mktemp("habits")
        files = habits.files("app", SIDES["app"]) | habits.files("check", SIDES["check"]) | test_files
        settings = quick(
            prompt={"retrieved_tokens": 0, "order": "suffix_first"},
            corpus={"validation": ["check"], "test": ["exam"]},
            train={"steps": steps, "learning_rate": 5e-3},
            examples={"no_lead_share": 0.7},  # so that the export learns its own layout in so few steps
            eval={"holes": holes},
        )
        return repotune.fit(tiny.write_files(folder / "code", files), settings, base=base, out=folder / "app")

    return fit


@pytest.fixture(scope="module")
def won(fit_habits):
    return fit_habits(habits.files("exam", SIDES["exam"]), steps=320, holes=96)


@pytest.fixture(scope="module")
def lost(fit_habits):
    """The test files lack the habits, so validation improves and the test gets worse."""
    return fit_habits({f"exam/plain_{seed}.py": tiny.source(seed) for seed in SIDES["exam"]}, steps=80, holes=24)


def copy_of(fitted, tmp_path):
    """Copy a run, and the code that it follows."""
    shutil.copytree(fitted.folder.parent, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("usage.sqlite"))
    run = Run.open(tmp_path / "app")
    run.served.update(sources=[str(tmp_path / "code")])
    return run


@pytest.fixture
def good(won, tmp_path):
    return copy_of(won, tmp_path)


@pytest.fixture
def bad(lost, tmp_path):
    return copy_of(lost, tmp_path)


@pytest.fixture
def refresh(cli):
    def outcome_of(run, *flags):
        code, out, error = cli("refresh", run.folder, "--json", "--holes", 6, *flags)
        assert code == 0, error
        return json.loads(out)

    return outcome_of


def change_habit(run, *sides, habit=NEW_HABIT):
    for side in sides:
        tiny.write_files(run.folder.with_name("code"), habits.files(side, SIDES[side], last_line=habit))


def suggestion(model):
    return repotune.load(model).complete(*habits.CURSOR, single_line=True).text


def exported_format(folder):
    return json.loads(gguf.GGUFReader(folder / "model.gguf").get_field(LAYOUT_KEY).contents())["format"]


def published(run):
    names = ("model.gguf", "model/model.safetensors", "adapter/adapter_model.safetensors", "lookup.npz", "report.json")
    return {name: storage.file_digest(run / name) for name in names}


def test_tuning_beats_the_base_by_a_wide_margin_and_so_does_the_exported_file(won, base):
    systems = won.report["systems"]
    assert (won.verdict, won.report["serves"]) == ("better", "tuned")
    assert "Tuning helped" in won.summary and won.summary.startswith("The tuned model saved")
    assert won.summary.endswith("The run serves the tuned model of generation 1.")
    for name in ("tuned", "exported"):
        gain = systems[name]["versus_baseline"]["exact_match"]
        difference = systems[name]["exact_match"] - systems["base_retrieval"]["exact_match"]
        assert gain["difference"] == pytest.approx(difference)
        assert gain["low"] > 0.2
    assert suggestion(won.folder) == habits.HABIT != suggestion(base)
    assert published(won.folder) == published(won.folder / "generations/1")
    assert str(won.folder / "model.gguf") in won.report["export"]["command"]


def test_a_model_that_scored_below_the_base_is_not_served_and_the_summary_says_how_to_have_it(lost, base):
    assert lost.report["training"]["best_step"] > 0
    assert (lost.verdict, lost.report["serves"]) == ("worse", "base_retrieval")
    assert "The run serves the base with retrieval" in lost.summary
    assert f"name {lost.folder / 'generations/1'} in place of the run" in lost.summary
    assert suggestion(lost.folder) == suggestion(base) != habits.HABIT
    assert suggestion(lost.folder / "generations/1") == habits.HABIT


def test_the_fixed_paths_hold_the_base_while_it_is_served(bad, base, cli, tmp_path):
    assert model_fingerprint(bad.folder / "model") == model_fingerprint(base)
    assert exported_format(bad.folder) == "prefix_only"
    assert "fim" not in (bad.folder / "Modelfile").read_text().partition("PARAMETER")[0]
    assert not (bad.folder / "adapter").exists()

    code, out, error = cli("export", bad.folder, "--out", tmp_path / "offered")
    assert (code, exported_format(tmp_path / "offered"), "--spm-infill" in out) == (0, "prefix_only", False)
    assert "generations/1" in error
    assert cli("export", bad.folder / "generations/1", "--out", tmp_path / "tuned")[0] == 0
    assert exported_format(tmp_path / "tuned") == "spm_continuous"


def test_an_export_that_lost_gives_way_to_the_bases_while_the_tuned_model_is_served(good, cli):
    set_scores(good.folder, export_exact_match=Contest(tuned=0, rival=0.34))
    assert exported_format(good.folder) == "prefix_only"
    assert suggestion(good.folder / "model") == habits.HABIT
    assert cli("export", good.folder, "--quantization", "F16")[0] == 0
    assert exported_format(good.folder) == "prefix_only"
    assert gguf.GGUFReader(good.folder / "model.gguf").get_field("general.file_type").contents() == 1


def test_an_export_that_falls_short_is_set_against_the_base_as_llama_server_runs_it(lost):
    systems = lost.report["systems"]
    assert systems["exported"]["exact_match"] < systems["base"]["exact_match"]
    assert systems["base_exported"]["ran_on"] == 0
    expected = Contest(tuned=systems["exported"]["exact_match"], rival=systems["base_exported"]["exact_match"])
    assert Run.open(lost.folder).served.assessment.export_exact_match == expected


def test_a_running_server_switches_to_the_base_when_eval_turns_the_verdict(bad, cli, capsys):
    set_scores(bad.folder, exact_match=WON, lines=4)  # as after a few lucky lines
    service = open_service(str(bad.folder), [bad.folder.with_name("code")], repotune.Settings(serve={"threshold": 0}))
    with running(service) as client:

        def answer():
            cursor = {"input_prefix": habits.CURSOR[0], "input_suffix": habits.CURSOR[1]}
            return client.post("/infill", json=cursor).json()["content"].partition("\n")[0]

        assert answer() == habits.HABIT
        _, out, notes = cli("eval", bad.folder, "--holes", 24)
        assert "Verdict: worse" in out
        wait_until(lambda: client.get("/props").json()["serves"] == "base_retrieval")
        assert answer() != habits.HABIT
        assert service.watcher.ready.wait(60) and len(service.model.index.paths) == 40
    assert "Switched the model of app. Generation 1 is not served" in notes + capsys.readouterr().err


def test_scores_on_other_code_change_nothing(won, cli, tmp_path):
    files = {f"plain/module_{number}.py": tiny.source(number) for number in range(12)}
    other = tiny.write_files(tmp_path, files | habits.files("check", [99]))
    report = json.loads(cli("eval", won.folder, other, "--test", "plain", "--holes", 20, "--json")[1])
    assert (report["verdict"], report["serves"]) == ("worse", "tuned")
    assert Run.open(won.folder).choice.system == "tuned"


def test_an_upstream_is_asked_for_the_base_and_prompted_for_it(lost, base, capsys, monkeypatch):
    monkeypatch.setattr("repotune.core.engine.upstream.UpstreamEngine", lambda *given: given)
    show_notes()
    model = load_for_upstream(open_serving(lost.folder), Upstream("http://127.0.0.1:1", None))
    assert f"The upstream must hold the base, {base}" in capsys.readouterr().err
    assert model.completer.builder.markers is None
    assert model.completer.builder.tokenizer.size == tiny.new_tokenizer().size


def test_a_refresh_is_promoted_served_at_once_published_and_rolled_back(good, refresh, cli):
    assert refresh(good)["outcome"] == "unchanged"
    change_habit(good, *SIDES)
    set_scores(good.folder, tuned=ServingOptions(threshold=0.5))
    UsageLog.of(good).add([UsageCount("2026-01-01", "python", 1, step=10, shown=99)])
    first = published(good.folder)
    with running(open_service(str(good.folder), [], repotune.Settings())) as client:

        def generation_served():
            assert client.post("/infill", json={"input_prefix": "total", "input_suffix": ""}).is_success
            return client.get("/props").json()["generation"]

        done = refresh(good, "--steps", 20)
        assert (done["outcome"], done["generation"]) == ("promoted", 2) and done["new_loss"] < done["old_loss"]
        assert refresh(good)["outcome"] == "unchanged"
        wait_until(lambda: generation_served() == 2)
        assert client.get("/v1/models").json()["data"][0]["id"] == "app"
        assert published(good.folder) == published(good.folder / "generations/2") != first
        assert repotune.load(good.folder).threshold == pytest.approx(0.55)

        # The pointer can be worked out again, and losing it loses no generation.
        (good.folder / "generations/served.json").unlink()
        assert refresh(good)["generation"] == 2 and good.numbers == [1, 2]

        assert refresh(good, "--rollback")["generation"] == 1
        wait_until(lambda: generation_served() == 1)
    assert published(good.folder) == first
    (good.folder / "generations/served.json").write_text("{")
    assert refresh(good)["outcome"] == "unchanged" and good.choice.generation == 1
    assert cli("refresh", good.folder, "--rollback")[0] == 2
    assert good.next_number == 3

    old = load_file(good.generation(1).adapter / "adapter_model.safetensors")
    new = load_file(good.generation(2).adapter / "adapter_model.safetensors")
    learned = [name for name in old if "lora_B" in name]  # those of a new adapter would start at zero
    assert all((new[name] - old[name]).norm() < old[name].norm() / 2 for name in learned)
    assert good.generation(2).plan.layout == good.generation(1).plan.layout


def test_validation_files_choose_a_refresh_and_test_files_do_not(good, refresh):
    change_habit(good, "app", "exam")
    done = refresh(good, "--steps", 20)
    assert (done["outcome"], done["generation"]) == ("declined", 1) and done["new_loss"] > done["old_loss"]
    assert {entry.name for entry in (good.folder / "generations").iterdir()} == {"1", "served.json"}
    assert "tried before" in refresh(good)["summary"]


def test_the_base_stays_until_a_refresh_does_as_well_on_the_test(bad, refresh):
    change_habit(bad, "app", "check")
    done = refresh(bad, "--steps", 8, "--holes", 16)
    assert done["new_loss"] < done["old_loss"]
    assert done["outcome"] == "declined" and "of the test lines" in done["summary"]
    assert bad.choice.system == "base_retrieval"

    change_habit(bad, *SIDES, habit="return total.sort(vendor)")
    done = refresh(bad, "--steps", 40, "--holes", 16)
    assert done["outcome"] == "promoted", done
    assert suggestion(bad.folder) == suggestion(bad.folder / "model") == habits.HABIT

    set_scores(bad.folder, exact_match=LOST)
    assert (bad.choice.generation, bad.choice.system) == (2, "base_retrieval")


def test_a_whole_model_is_served_at_every_moment_of_a_fresh_fit(good, cli, monkeypatch):
    change_habit(good, "app")
    settings = good.served.record.settings.model_copy(update={"out": good.folder})
    code = good.folder.with_name("code")
    with pytest.raises(repotune.RepotuneError, match="repotune refresh"):
        repotune.fit(code, settings)
    UsageLog.of(good).add([UsageCount("2026-01-01", "python", 1, 4, 20, 10, 140)])
    (good.folder / "model/README.md").write_text("Mine.")

    served = []

    def watched(operation):
        def operate(*paths):
            operation(*paths)
            if not paths[0].is_relative_to(weights_cache()):  # serving itself writes there
                served.append(model_fingerprint(model_folder(good.folder)))

        return operate

    monkeypatch.setattr(storage, "rename", watched(storage.rename))
    monkeypatch.setattr(storage, "remove", watched(storage.remove))
    service = open_service(str(good.folder), [], repotune.Settings())
    with running(service):
        shorter = {"train": TrainSettings(steps=1), "eval": settings.eval.model_copy(update={"holes": 1})}
        repotune.fit(code, settings.model_copy(update=shorter), fresh=True)
        wait_until(lambda: service.model.provenance.generation == 2)
    assert len(served) > 40 and len(set(served)) == 2
    assert good.numbers == [2] and good.served.plan.steps == 1
    assert (good.folder / "model/README.md").read_text() == "Mine."
    assert cli("stats", good.folder)[1].splitlines()[-1].split() == ["earlier", "fits", "20", "10", "50%", "140"]


def test_the_old_model_outlives_a_fresh_fit_whose_writes_fail(good, tmp_path):
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(good.served.record.settings.model_dump(mode="json")))
    before = published(good.folder)
    failed = tiny.run_command(
        *("fit", tmp_path / "code", "-c", tmp_path / "c.yaml", "--out", good.folder, "--fresh"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert failed.returncode == 2 and "What was saved before is intact" in failed.stderr
    assert suggestion(good.folder) == habits.HABIT
    assert published(good.folder) == before


def test_a_fresh_fit_that_is_refused_before_its_first_step_leaves_the_run_as_it_was(good, refresh, monkeypatch):
    settings = good.served.record.settings.model_copy(update={"out": good.folder})
    with monkeypatch.context() as full, pytest.raises(repotune.StorageError, match="another disk"):
        full.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
        repotune.fit(good.folder.with_name("code"), settings, fresh=True)
    assert refresh(good)["outcome"] == "unchanged" and any(good.served.checkpoints.iterdir())
    other = tiny.write_files(good.folder.with_name("other"), habits.files("check", [50]) | habits.files("exam", [51]))
    with pytest.raises(repotune.StorageError, match="the source code has changed"):
        repotune.fit(tiny.repository(other), settings)


def test_a_veto_that_a_kill_kept_from_the_pointer_takes_effect_on_opening(good, base):
    good.served.assess(good.served.assessment.model_copy(update={"exact_match": LOST}))
    assert repotune.load(good.folder).provenance.serves == "base_retrieval"
    assert model_fingerprint(good.folder / "model") == model_fingerprint(base)


def test_a_switch_keeps_what_the_user_added_or_edited(good):
    tiny.write_files(good.folder, {"model/notes.json": "{}", "Modelfile": "FROM ./model.gguf\n"})
    set_scores(good.folder, exact_match=LOST)
    assert (good.folder / "model/notes.json").exists() and not (good.folder / "model/repotune_layout.json").exists()
    assert (good.folder / "Modelfile.edited").read_text() == "FROM ./model.gguf\n"
    assert "PARAMETER" in (good.folder / "Modelfile").read_text()


def test_a_generation_serves_through_a_link_and_as_a_copy(won, tmp_path):
    (tmp_path / "link").symlink_to(won.folder / "generations/1")
    shutil.copytree(won.folder / "generations/1", tmp_path / "copy")
    for name in ("link", "copy"):
        model = repotune.load(tmp_path / name)
        assert (model.provenance.generation, len(model.index.paths)) == (1, 40)


def test_a_projects_run_is_found_from_around_it_and_from_other_checkouts(good, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    code = tmp_path / "code"
    register(good)
    assert run_for(code / "app").repositories == [code]
    assert run_for(tmp_path) is None

    tiny.commit(code, {})
    tiny.git(code, "worktree", "add", tmp_path / "worktree")
    tiny.git(tmp_path, "clone", code, tmp_path / "clone")
    tiny.git(code, "remote", "add", "origin", "git@localhost:shop/app.git")
    for name, origin in (("sibling", "git@localhost:shop/app"), ("fork", "git@localhost:public/app.git")):
        tiny.git(tmp_path, "clone", code, tmp_path / name)
        tiny.git(tmp_path / name, "remote", "set-url", "origin", origin)
    for name in ("worktree", "clone", "sibling"):
        served = for_workspace([tmp_path / name], repotune.Settings())
        assert (served.name, served.repositories) == (str(good.folder), [tmp_path / name])
    assert run_for(tmp_path / "fork") is None  # a private model must not write into another project

    (tmp_path / ".git").mkdir()
    assert run_for(tmp_path).folder == good.folder
