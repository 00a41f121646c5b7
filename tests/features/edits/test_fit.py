import json
import subprocess

import tiny
import yaml
from scores import LOST, let_tuning_win, set_scores
from scripted import rewriting

import repotune
from repotune.app.serving import loading
from repotune.core.prompt.families import edit_markers
from repotune.core.runs.open_model import OpenModel
from repotune.core.runs.run import Run
from repotune.features.pretrain.params import read_params
from repotune.features.pretrain.pretraining import open_rows, pretrain


def test_fit_learns_holes_and_edits_into_one_adapter_and_tests_on_later_commits(base, quick, tmp_path, cli):
    root = tmp_path / "app"
    files = {f"module_{number}.py": tiny.source(number) for number in range(12)}
    tiny.commit(root, files)
    for name, text in files.items():
        tiny.commit(root, {name: text.replace("logging.info", "logging.debug")})
    settings = quick(corpus={"until": "HEAD~3"}, edits={"learn": True}, train={"steps": 12}, eval={"edits": 6})
    fitted = repotune.fit(root, settings, base=base, out=tmp_path / "run")
    edits = fitted.report["edits"]
    generation = Run.open(fitted.folder).fit
    assert (edits["real"]["due"], edits["real"]["commits"], edits["held_out"]) == (6, 3, "the commits after HEAD~3")
    assert [edits["real"]["systems"][name]["exact_match"] for name in ("repeat_last", "no_change")] == [1, 0]
    assert edits["made_up"]["due"] == 2 and "The next edit" in (generation.folder / "report.html").read_text()
    opened = repotune.load(generation.model)
    assert set(edit_markers(opened.completer.engine.tokenizer)) < set(generation.plan.taught)
    assert generation.gguf.is_file()
    assert generation.assessment.edit_threshold == edits["threshold"]

    def next_steps():
        config = tmp_path / "settings.yaml"
        config.write_text(yaml.safe_dump(settings.model_dump(mode="json")))
        code, out, _ = cli("fit", root, "--base", base, "--out", fitted.folder, "-c", config)
        assert code == 0
        return out

    set_scores(let_tuning_win(fitted.folder), edit_threshold=0.123)
    assert repotune.load(fitted.folder).edit_threshold == 0.123

    set_scores(fitted.folder, exact_match=LOST)
    out = next_steps()
    assert f"repotune edit {generation.folder} FILE" in out and "llama.cpp" not in out
    tiny.commit(root, {"calls.py": "def ship(crate):\n    pass\n\nship(1)\n"})
    (root / "calls.py").write_text("def ship(crate, dock):\n    pass\n\nship(1)\n")
    code, out, _ = cli("edit", fitted.folder, f"{root}/calls.py:1:1", "--threshold", 0)
    assert code == 0 and "+ship(1, dock)" in out
    subprocess.run(["git", "reset", "--hard", "HEAD~"], cwd=root, check=True, capture_output=True)

    let_tuning_win(fitted.folder)
    out = next_steps()
    assert f"repotune edit {fitted.folder} FILE" in out and str(fitted.folder / "model.gguf") in out
    code, out, _ = cli("eval", fitted.folder)
    assert code == 0 and "repeat_last" in out


def test_a_run_that_has_not_learned_edits_offers_them_too(tmp_path, cli, fitted):
    tiny.commit(tmp_path, {"a.py": "n = 1\nprint(n)\n"})
    tiny.write_files(tmp_path, {"a.py": "count = 1\nprint(n)\n"})
    code, out, _ = cli("edit", fitted.folder, f"{tmp_path}/a.py:1:6", "--threshold", 0)
    assert code == 0 and "+print(count)" in out


def test_edit_prints_a_diff_that_git_applies(tmp_path, cli, monkeypatch):
    tiny.commit(tmp_path, {"a.py": b"n = 1  # \xe9\r\nprint(n)"})
    tiny.write_files(tmp_path, {"a.py": b"count = 1\r\nprint(n)"})
    monkeypatch.chdir(tmp_path)
    completer = rewriting(lambda text, past: text.replace("(n)", "(count)") if "count" in past else text)
    model = OpenModel("scripted", completer)
    monkeypatch.setattr(loading, "open_model", lambda *_: model)
    subprocess.run(["git", "apply"], input=cli("edit", "any", f"{tmp_path}/a.py:1:6")[1].encode(), check=True)
    assert (tmp_path / "a.py").read_bytes() == b"count = 1\r\nprint(count)"
    assert cli("edit", "any", "a.py:1:6") == (0, "", "No edit to suggest here.\n")


def test_pretraining_mixes_edits_in(scratch, tmp_path):
    params = read_params(None, scratch(tmp_path, data={"seq_length": 384, "edit_rate": 0.9}), {})
    rows = [open_rows(params).row(number) for number in range(10)]
    pretrain(params)
    opened = repotune.load(params.training.save_dir)
    cursor = edit_markers(opened.completer.engine.tokenizer)[0]
    assert cursor == params.tokenize.vocab_size - 4 and sum(cursor in row.ids for row in rows) >= 3
    assert all(len(row.ids) == 384 and not row.weights[row.targets == cursor].any() for row in rows)
    assert json.loads((params.training.save_dir / "tokenizer_config.json").read_text())["learned_edits"]
