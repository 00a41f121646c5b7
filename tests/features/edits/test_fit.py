import json
import subprocess

import tiny
from scripted import rewriting

import repotune
from repotune.app import loading
from repotune.core.engine.lookup import LookupDrafter
from repotune.core.prompt.families import edit_markers
from repotune.core.runs.run import Run
from repotune.features.pretrain.params import read_params
from repotune.features.pretrain.pretraining import open_rows, pretrain


def test_fit_learns_holes_and_edits_into_one_adapter_and_tests_on_later_commits(base, quick, tmp_path, cli):
    root, files = tmp_path / "app", {f"module_{number}.py": tiny.source(number) for number in range(12)}
    tiny.commit(root, files)
    for name, text in files.items():
        tiny.commit(root, {name: text.replace("logging.info", "logging.debug")})
    settings = quick(corpus={"until": "HEAD~3"}, edits={"learn": True}, train={"steps": 12}, eval={"edits": 6})
    fitted = repotune.fit(root, settings, base=base, out=tmp_path / "run")
    edits, run = fitted.report["edits"], Run.open(fitted.folder)
    assert (edits["real"]["due"], edits["real"]["commits"], edits["held_out"]) == (6, 3, "the commits after HEAD~3")
    assert [edits["real"]["systems"][name]["exact_match"] for name in ("repeat_last", "no_change")] == [1, 0]
    assert edits["made_up"]["due"] == 2 and "The next edit" in (run.folder / "report.html").read_text()
    opened = repotune.load(run.model)
    assert set(edit_markers(opened.completer.engine.tokenizer)) < set(run.plan.taught) and run.gguf.is_file()
    assert run.record.edit_threshold == edits["threshold"]
    run.update(edit_threshold=0.123)
    assert repotune.load(run.folder).edit_threshold == 0.123
    code, out, _ = cli("eval", run.folder)
    assert code == 0 and "repeat_last" in out


def test_edit_prints_a_diff_that_git_applies(tmp_path, cli, monkeypatch, fitted):
    tiny.commit(tmp_path, {"a.py": b"n = 1  # \xe9\r\nprint(n)"})
    tiny.write_files(tmp_path, {"a.py": b"count = 1\r\nprint(n)"})
    monkeypatch.chdir(tmp_path)
    code, _, error = cli("edit", fitted.folder, "a.py:1:6")
    assert code == 2 and "fit --edits" in error

    completer = rewriting(lambda text, past: text.replace("(n)", "(count)") if "count" in past else text)
    model = loading.LoadedModel("scripted", completer, LookupDrafter(), 0.0, None, [], set())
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
