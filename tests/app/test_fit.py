import json
import shutil
import time

import forks
import pytest
import tiny
import torch
import transformers
import yaml
from safetensors.torch import load_file
from scores import set_scores
from serving import running

import repotune
from repotune.app.serving.front_ends import open_service
from repotune.core.runs.assessment import ServingOptions
from repotune.core.runs.run import Run, claimed
from repotune.evaluate.page import render_page
from repotune.evaluate.report import RunReport
from repotune.evaluate.systems import LocalSystems

CURSOR = ("def load_user(order, limit=3):\n    total = database.fetch(order, user_1)\n    if total is", "\n")


def test_a_run_holds_what_it_promises(fitted):
    names = {"run.json", "adapter", "model", "model.gguf", "Modelfile", "report.html", "report.json", "lookup.npz"}
    assert names <= {path.name for path in fitted.folder.iterdir()}
    report = json.loads((fitted.folder / "report.json").read_text())
    assert report["verdict"] == fitted.verdict in ("better", "inconclusive")
    assert list(report["systems"])[:4] == ["base", "base_retrieval", "tuned", "exported"]
    assert {system["n"] for system in report["systems"].values()} == {40}
    assert all(0 < scores["exact_match"] < scores["edit_similarity"] < 1 for scores in report["systems"].values())
    assert report["typing"]["threshold_is_default"] and "at the default threshold" in fitted.summary
    assert report["export"]["agreement"] > 0.9
    assert report["typing"]["characters_saved"] > 0
    validations = report["training"]["validations"]
    assert validations[-1][1] < 0.8 * validations[0][1]


def test_the_baseline_is_given_retrieval(repo, base, quick, tmp_path):
    roomy = quick(prompt={"retrieved_tokens": 256}, train={"steps": 1}, eval={"holes": 4})  # a whole snippet fits
    systems = repotune.fit(repo, roomy, base=base, out=tmp_path).report["systems"]
    assert systems["base_retrieval"]["middle_perplexity"] != pytest.approx(systems["base"]["middle_perplexity"], 1e-3)


def test_the_reports_threshold_silences_the_run_unless_the_user_sets_another(fitted, tmp_path):
    run = Run.open(shutil.copytree(fitted.folder, tmp_path / "run"))
    set_scores(run.folder, tuned=ServingOptions(threshold=1.0))
    model = repotune.load(run.folder)
    assert model.complete(*CURSOR, single_line=True).text == " None:"
    assert model.complete(*CURSOR, single_line=True, silent_when_unsure=True).text == ""

    def served(**chosen):
        with running(open_service(str(run.folder), [], repotune.Settings(serve=chosen))) as client:
            return client.post("/infill", json={"input_prefix": CURSOR[0], "input_suffix": CURSOR[1]}).json()["content"]

    assert served() == ""
    assert served(threshold=0).startswith(" None:")


def test_the_merged_model_loads_in_stock_transformers_with_our_ids(fitted):
    theirs = transformers.AutoTokenizer.from_pretrained(fitted.folder / "model")
    model = transformers.AutoModelForCausalLM.from_pretrained(fitted.folder / "model")
    engine = repotune.load(fitted.folder, device="cpu", dtype="float32").completer.engine
    ids = theirs("<|fim_middle|>x = 12345").input_ids
    assert ids == [engine.tokenizer.id_of("<|fim_middle|>"), *engine.tokenizer.encode("x = 12345")]
    assert engine.logits(ids, 1)[0] == pytest.approx(model(torch.tensor([ids])).logits[0, -1].tolist(), abs=1e-4)


def test_the_python_interface(fitted, base):
    for model in (fitted.folder, base):
        completion = repotune.load(model).complete(*CURSOR, single_line=True)
        assert isinstance(completion, repotune.Completion)
        assert completion.text == " None:"
    assert all(getattr(repotune, name) for name in repotune.__all__)


def test_the_report_shows_in_a_browser_offline_and_code_stays_text(fitted, page, tmp_path):
    report = json.loads((fitted.folder / "report.json").read_text())
    attack = '</pre><img src="http://127.0.0.1:1/x"><b id="injected">'
    hole = next(hole for hole in report["holes"] if hole["kind"] == "rest_of_line")
    hole |= {"before": attack, "path": attack, "middle": "the longest" * 50}
    hole["answers"]["tuned"]["exact_match"] = True
    hole["answers"]["base_retrieval"]["exact_match"] = False
    (tmp_path / "report.html").write_text(render_page(RunReport.from_json(report)), encoding="utf-8")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.inner_text(".verdict").startswith("This run serves the ")
    assert fitted.summary not in page.inner_text("body")
    page.click("summary")
    assert fitted.summary in page.inner_text("body")
    assert attack in page.inner_text(".sides")
    assert (page.locator("#injected").count(), page.locator("polyline").count(), len(requests)) == (0, 1, 1)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_killed_fit_resumes_to_the_same_weights(repo, base, quick, tmp_path, dtype):
    train = {"steps": 48, "dropout": 0.1}
    settings = quick(base=str(base), dtype=dtype, train=train, eval={"holes": 1})
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(settings.model_dump(mode="json")))
    arguments = ["fit", repo, "-c", tmp_path / "c.yaml", "--out", tmp_path / "killed"]
    with forks.Forked("repotune", *arguments) as fit:
        while not (tmp_path / "killed/checkpoints/step-00000012").exists():
            assert fit.process.is_alive(), fit.wait().stderr
            time.sleep(0.01)
        fit.process.kill()
    with pytest.raises(repotune.StorageError, match="again"):
        repotune.load(tmp_path / "killed")
    resumed = forks.run("repotune", *arguments)
    assert "Resuming from the checkpoint" in resumed.stderr
    assert resumed.stdout.startswith("Verdict: ")
    repotune.fit(repo, settings, out=tmp_path / "whole")
    ours = load_file(tmp_path / "killed/generations/1/adapter/adapter_model.safetensors")
    theirs = load_file(tmp_path / "whole/generations/1/adapter/adapter_model.safetensors")
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)


def test_a_new_fit_takes_adamw_and_one_that_began_with_muon_resumes_with_it(repo, base, quick, tmp_path, monkeypatch):
    settings = quick(base=str(base), train={"steps": 8, "optimizer": "muon"}, eval={"holes": 1})
    new = Run.open(repotune.fit(repo, settings, out=tmp_path / "new").folder).fit
    assert new.record.settings.train.optimizer == "adamw"
    with monkeypatch.context() as earlier:
        earlier.setattr("repotune.app.training.start.with_adamw", lambda asked: asked)
        begun = Run.open(repotune.fit(repo, settings, out=tmp_path / "begun").folder).fit
    shutil.rmtree(begun.adapter)
    shutil.rmtree(begun.checkpoints / "step-00000008")
    resumed = Run.open(repotune.fit(repo, settings, out=tmp_path / "begun").folder).fit
    assert resumed.training.losses == begun.training.losses != new.training.losses


def test_a_run_is_reused_refused_or_replaced(base, quick, tmp_path):
    repo = tiny.repository(tmp_path / "repo")
    out = repo / "runs/mine"  # inside the repository, where the next scan must not see it
    first = repotune.fit(repo, quick(), base=base, out=out)
    written = (out / "report.json").stat().st_mtime_ns
    assert repotune.fit(repo, quick(), base=base, out=out) == first
    assert repotune.fit(repo, quick(edits={"share": 0.5}), base=base, out=out) == first  # it had no part in this run
    with pytest.raises(repotune.StorageError, match=r"`train.rank` was 16 and is now 4.*--fresh"):
        repotune.fit(repo, quick(train={"rank": 4}), base=base, out=out)
    tiny.write_files(repo, {"new.py": tiny.source(77)})
    with pytest.raises(repotune.StorageError, match="source code has changed"):
        repotune.fit(repo, quick(), base=base, out=out)
    with claimed(out), pytest.raises(repotune.StorageError, match="Another repotune"):
        repotune.fit(repo, quick(), base=base, out=out, fresh=True)
    with pytest.raises(repotune.StorageError, match="not a run folder"):
        repotune.fit(repo, quick(), base=base, out=repo / "app", fresh=True)
    with pytest.raises(repotune.StorageError, match="The base lies in"):
        repotune.fit(repo, quick(), base=out / "generations/1", out=out, fresh=True)
    foreign = tiny.write_files(tmp_path / "foreign", {"run.json": "{}", "model/mine": "x"})
    with pytest.raises(repotune.StorageError, match="not a repotune-run"):
        repotune.fit(repo, quick(), base=base, out=foreign, fresh=True)
    assert sorted(path.name for path in foreign.rglob("*")) == ["mine", "model", "run.json"]
    assert (out / "report.json").stat().st_mtime_ns == written
    replaced = repotune.fit(repo, quick(train={"steps": 2}, eval={"holes": 1}), base=base, out=out, fresh=True)
    assert len(replaced.report["training"]["losses"]) == 2


def test_near_identical_files_over_many_passes_keep_the_best_checkpoint(base, quick, tmp_path):
    by_heart = "".join(f"ZONE_{number} = [{number * 7919 % 1000}]\n" for number in range(40))
    copies = {f"{number}.py": f"# copy {number}\n{by_heart}" for number in range(5)}
    repo = tiny.write_files(tmp_path / "repo", copies | {"other/a.py": tiny.source(0)})
    settings = quick(train={"steps": 160, "validations": 16}, corpus={"validation": ["other"]}, eval={"holes": 1})
    report = repotune.fit(repo, settings, base=base, out=tmp_path / "run").report
    training = report["training"]
    assert training["passes"] > 10
    assert training["best_step"] == min(training["validations"], key=lambda validation: validation[1])[0] < 160
    kept = torch.load(tmp_path / f"run/checkpoints/step-{training['best_step']:08d}/state.pt")["weights"]
    saved = load_file(tmp_path / "run/generations/1/adapter/adapter_model.safetensors")
    assert all(
        torch.equal(tensor, saved[name.replace(".default", "")]) for name, tensor in kept.items() if "lora" in name
    )
    assert report["unrelated_code"]["change"] != 0
    assert "The verdict is weak" in report["caveats"][0]


def test_when_tuning_loses_the_base_is_served(repo, base, quick, tmp_path):
    fitted = repotune.fit(repo, quick(train={"learning_rate": 3.0}), base=base, out=tmp_path / "run")
    model = repotune.load(fitted.folder)
    assert fitted.report["serves"] == "base_retrieval"
    assert model.completer.builder.markers is None
    assert model.complete(*CURSOR, single_line=True).text == " None:"


def test_a_base_with_fim_keeps_its_order_and_gets_a_cautious_rate(repo, quick, tmp_path):
    base = tiny.model_folder(tmp_path / "base", "qwen2", tiny.new_tokenizer(tiny.MARKERS, pattern="qwen2"))
    settings = quick(train={"learning_rate": None, "steps": None, "minutes": 0.01}, eval={"holes": 1})
    plan = Run.open(repotune.fit(repo, settings, base=base, out=tmp_path / "run").folder).fit.plan
    assert (plan.native, plan.taught, plan.layout.format.order, plan.learning_rate) == (True, (), "prefix_first", 2e-4)
    assert plan.layout.lead_lines == 1


def test_minutes_are_not_lost_to_slow_timed_steps(repo, base, quick, tmp_path, monkeypatch):
    monkeypatch.setattr("repotune.finetune.backends.local.time_steps", lambda *_: [600.0] * 4)
    settings = quick(train={"steps": 14, "minutes": 100}, eval={"holes": 1})
    run = Run.open(repotune.fit(repo, settings, base=base, out=tmp_path / "run").folder).fit
    assert run.plan.steps < len(run.training.losses) == 14


def test_a_model_that_gguf_cannot_hold_still_finishes(repo, quick, tmp_path):
    base = tiny.model_folder(tmp_path / "base", "gpt2")
    report = repotune.fit(repo, quick(eval={"holes": 1}), base=base, out=tmp_path / "run").report
    assert "gpt2" in report["export"]["missing"]
    assert "exported" not in report["systems"]
    assert "There is no GGUF file" in (tmp_path / "run/report.html").read_text()


def test_export_and_eval_alone_measure_the_new_file(fitted, repo, cli, tmp_path):
    run = shutil.copytree(fitted.folder, tmp_path / "moved run")
    set_scores(run, lines=4)  # so that a short `eval` replaces the report
    code, out, _ = cli("export", run, "--quantization", "q4_0")
    assert (code, "llama-server -m '" in out, "--spm-infill" in out) == (0, True, True)
    report = json.loads(cli("eval", run, repo, "--json", "--holes", "8")[1])
    assert (report["export"]["quantization"], report["systems"]["exported"]["n"]) == ("Q4_0", 8)
    assert cli("eval", run, "--holes", "2")[0] == 0  # too few to replace the report
    assert json.loads((run / "report.json").read_text())["systems"] == report["systems"]
    assert [cli("export", run, "--out", tmp_path / "copy")[0] for _ in range(2)] == [0, 2]


def test_eval_never_scores_what_the_run_trained_on(fitted, repo, cli, tmp_path):
    edited = {f"renamed/{file.name}": file.read_text() + tiny.source(file.name, 2) for file in repo.glob("app/*")}
    tiny.write_files(tmp_path, edited)
    before = (fitted.folder / "report.json").read_bytes()
    report = json.loads(cli("eval", fitted.folder, tmp_path, "--test", "renamed", "--json")[1])
    trained = {file["path"] for file in json.loads(cli("scan", repo, "--json")[1])["files"] if file["split"] == "train"}
    asked = {hole["path"].replace("renamed", "app") for hole in report["holes"]}
    assert asked and trained and not asked & trained
    assert (fitted.folder / "report.json").read_bytes() == before


def test_evaluation_keeps_to_its_budget_with_the_same_holes_for_all(base, repo, cli):
    report = json.loads(cli("eval", base, repo, "--json", "--minutes", "0.00001")[1])
    assert [(name, scores["n"]) for name, scores in report["systems"].items()] == [("base", 4), ("base_retrieval", 4)]


def test_a_float_model_that_does_not_fit_costs_only_the_agreement(fitted, repo, cli, monkeypatch, tmp_path):
    monkeypatch.setattr("repotune.evaluate.drift.free_memory", lambda device: 0)
    report = json.loads(cli("eval", shutil.copytree(fitted.folder, tmp_path / "run"), "--holes", 2, "--json")[1])
    assert report["export"]["agreement"] is None and "does not fit" in " ".join(report["caveats"])


def test_all_systems_of_a_verdict_have_the_first_ones_precision(fitted, monkeypatch):
    systems = LocalSystems.of(Run.open(fitted.folder).served, repotune.Settings().runtime)
    monkeypatch.setattr("repotune.core.model.loading.can_run", lambda _: False)
    first = systems.precision
    monkeypatch.undo()  # `auto` now means another, as it does on a GPU whose free memory has changed
    assert {systems.load(model).decoder.precision for model in systems.models} == {first}
