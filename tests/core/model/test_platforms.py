"""What differs on a Mac, on Windows and in a container, with stand-ins for what each reports."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pathspec
import pytest
import tiny
import torch
from serving import logged

from repotune import ConfigError
from repotune.core.engine.assembly import untuned_layout
from repotune.core.model import device, placement, torch_private
from repotune.core.model.loading import load_model
from repotune.evaluate import drift

ROOT = Path(__file__).parents[3]


def test_a_mac_serves_on_the_kernel_unless_its_gpu_is_asked_for(monkeypatch):
    monkeypatch.setattr(placement, "_may_have_gpu", placement._may_have_gpu.__wrapped__)
    monkeypatch.setattr(placement, "has_gpu_driver", lambda: False)
    monkeypatch.setattr(device, "available_devices", lambda: ["mps", "cpu"])
    assert (placement.serving_device("auto"), placement.serving_device("mps")) == ("cpu", "mps")


@pytest.mark.parametrize(("cuda", "chosen"), [("13.0", "cuda:0"), (None, "cpu")])
def test_torch_is_asked_for_a_gpu_only_if_it_was_built_for_one(monkeypatch, tmp_path, cuda, chosen):
    tiny.write_files(tmp_path, {"version.py": f"cuda = {cuda!r}\nhip = None"})
    monkeypatch.setattr(placement, "_may_have_gpu", placement._may_have_gpu.__wrapped__)
    monkeypatch.setattr(placement, "find_spec", lambda _: SimpleNamespace(origin=tmp_path / "__init__.py"))
    monkeypatch.setattr("shutil.which", {"nvidia-smi": "/usr/bin/nvidia-smi"}.get)
    monkeypatch.setattr(device, "available_devices", lambda: ["cuda:0", "cpu"])
    with logged() as lines:
        assert placement.serving_device("auto") == chosen
    assert any("Install a CUDA build" in line for line in lines) == (cuda is None)


def test_a_mac_keeps_the_prompt_lengths_of_a_cpu(undecided):
    model = replace(load_model(undecided, tiny.CPU), trained_length=32768)
    layouts = {name: untuned_layout(model, "", torch.device(name)) for name in ("cpu", "mps", "cuda")}
    assert layouts["cpu"] == layouts["mps"] != layouts["cuda"]


def test_a_torch_without_mkldnn_packs_nothing(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace())
    assert not torch_private.can_prepack(torch.ones(2, 2, dtype=torch.bfloat16))


@pytest.mark.parametrize(
    ("fastest_dtype", "stored_gigabytes", "expected"),
    [
        (torch.float32, 3, "float32"),
        (torch.float32, 6, "bfloat16"),
        (torch.float32, 9, None),
        (torch.bfloat16, 3, "bfloat16"),
        (torch.float16, 3, "float16"),
        (torch.bfloat16, 1, "float32"),
    ],
)
def test_the_export_is_compared_in_a_type_that_the_device_has(monkeypatch, fastest_dtype, stored_gigabytes, expected):
    monkeypatch.setattr(drift, "choose_dtype", lambda _: fastest_dtype)
    monkeypatch.setattr(drift, "free_memory", lambda _: 10e9)
    assert drift.reference_precision(stored_gigabytes * 1e9, tiny.CPU) == expected


def test_a_gpu_beside_a_torch_for_cpus_is_not_passed_over_in_silence(monkeypatch):
    warnings = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr("shutil.which", {"nvidia-smi": r"C:\Windows\System32\nvidia-smi.exe"}.get)
    monkeypatch.setattr(device, "_warn_once", warnings.append)
    assert device.choose_device() == tiny.CPU and "Install a CUDA build" in warnings[0]
    with pytest.raises(ConfigError, match="Install a CUDA build"):
        device.choose_device("cuda")


def test_only_the_package_enters_a_containers_build():
    # These rules mean the same to git, once the folder above the package is let in.
    rules = (ROOT / ".dockerignore").read_text().replace("\n*\n", "\n/*\n").replace("!src/", "!/src\n/src/*\n!src/")
    ignored = pathspec.GitIgnoreSpec.from_lines(rules.splitlines()).match_file
    private = ["runs/app/corpus.json.gz", "src/runs/a/run.json", ".git/config", "keys", "src/repotune/core/a.so"]
    needed = ["setup.py", "pyproject.toml", "README.md", "LICENSE", "src/repotune/core/runs/run.py"]
    assert all(map(ignored, private)) and not any(map(ignored, needed))
