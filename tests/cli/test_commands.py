import json
import subprocess
import sys

import pytest
import tiny


def test_help_imports_nothing_heavy():
    probe = "import sys, repotune.cli; print({'torch', 'numpy', 'pydantic', 'transformers'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "set()\n"
    assert all(name in tiny.run_command("--help").stdout for name in ("fit", "scan", "eval", "serve", "doctor"))


def test_scan(cli, repo):
    assert "24 files to learn from" in cli("scan", repo)[1]
    listing = json.loads(cli("scan", repo, "--json", "--exclude", "*_1*")[1])
    assert (len(listing["files"]), len(listing["skipped"]), listing["redactions"]) == (13, 11, [])
    assert listing["files"][0].keys() == {"path", "language", "split", "sha256", "encoding"}


def test_examples(cli, repo, base):
    lines = [json.loads(line) for line in cli("examples", repo, "--base", base, "-n", "30")[1].splitlines()]
    assert len(lines) == 30
    assert all(hole["prefix"] + hole["middle"] + hole["suffix"] == (repo / hole["path"]).read_text() for hole in lines)


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_complete(cli, fitted, tmp_path, codec):
    text = tiny.source(3, 2).replace("if total is None:", "if total is No").replace("\n", "\r\n")
    (tmp_path / "a:b.py").write_bytes(text.encode(codec))
    assert cli("complete", fitted.folder, f"{tmp_path}/a:b.py:6:19")[:2] == (0, "ne:\n")


def test_doctor(cli):
    found = json.loads(cli("doctor", "--json")[1])
    assert "cpu" in found["devices"]
    assert found["bases"]["HuggingFaceTB/SmolLM2-135M"]["bytes"] < found["bases"]["Qwen/Qwen2.5-Coder-7B"]["bytes"]
    assert found["dtype"] in cli("doctor")[1]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("scan nowhere", "does not exist"),
        ("fit {repo} --minutes -1", "`train.minutes` is -1.0"),
        ("fit {repo} --backend cloud", "'local'"),
        ("fit {repo} --device tpu", "no device `tpu`"),
        ("fit {repo} --base ./nothing", "--base"),
        ("fit {repo} --test nowhere", "test folder nowhere"),
        ("fit {repo} -c nowhere.yaml", "Could not read the config"),
        ("eval {base}", "name the repository"),
        ("export {base}", "--out"),
        ("export {base} --quantization Q3", "Q8_0"),
        ("complete {base} a.py", "FILE:LINE:COL"),
        ("complete {base} {repo}/app/module_0.py:999:1", "no line 999"),
        ("complete {base} {repo}/app/module_0.py:1:99", "from 1 to 15"),
        ("complete {repo} {repo}/app/module_0.py:1:1", "holds no model"),
        ("sample {base} --top-p 0", "`sample.top_p` is 0.0"),
        ("sample {base} --temperature -1", "`sample.temperature`"),
        ("sample {base} --max-new-tokens 0", "`sample.max_new_tokens`"),
        ("sample {base} --device cuda:99", "no device"),
        ("sample", "Name either a MODEL"),
        ("serve {base} --host 0.0.0.0", "--api-key"),
    ],
)
def test_a_mistake_exits_2_with_one_message_and_leaves_nothing(cli, repo, base, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    code, out, err = cli(*(word.format(repo=repo, base=base) for word in arguments.split()))
    assert (code, out, list(tmp_path.iterdir())) == (2, "", [])
    assert err.splitlines()[-1].startswith("Error: ")
    assert said in err.splitlines()[-1]


def test_the_default_base_is_never_swapped_silently(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    done = tiny.run_command("fit", repo, "--device", "cpu", cwd=tmp_path)
    assert done.returncode == 2
    assert "Qwen/Qwen2.5-Coder-0.5B" in done.stderr
    assert "--base" in done.stderr
    assert "Traceback" not in done.stderr
