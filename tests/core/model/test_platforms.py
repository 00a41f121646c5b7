"""What differs on a Mac, on Windows and in a container, with stand-ins for what each reports."""

import ctypes
import runpy
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pathspec
import pytest
import tiny
import torch

from repotune import ConfigError
from repotune.core.engine.assembly import untuned_layout
from repotune.core.model import device, fastest, torch_private
from repotune.core.model.loading import load_model
from repotune.core.model.native import library
from repotune.evaluate import drift

ROOT = Path(__file__).parents[3]
MPS = torch.device("mps")


@pytest.mark.skipif(not library.usable_builds(), reason="needs the kernel")
@pytest.mark.parametrize(
    ("asked", "gpu_seconds", "chosen"), [("auto", 2, "cpu"), ("auto", 0.5, "mps"), ("mps", 2, "mps")]
)
def test_a_mac_serves_on_whichever_of_its_gpu_and_the_kernel_is_faster(
    undecided, monkeypatch, asked, gpu_seconds, chosen
):
    clock = SimpleNamespace(seconds=0)

    def load(folder, on, precision):
        model = load_model(folder, tiny.CPU, precision)

        def forward(feeds):
            clock.seconds += gpu_seconds if on == MPS else 1
            return model.decoder.forward(feeds)

        return replace(model, decoder=SimpleNamespace(new_cache=model.decoder.new_cache, forward=forward, on=on))

    monkeypatch.setattr(fastest, "choose_device", lambda _: MPS)
    monkeypatch.setattr(fastest, "load_model", load)
    monkeypatch.setattr(fastest, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    model, on = fastest.load_on_fastest(undecided, asked, "auto")
    assert model.decoder.on == on == torch.device(chosen)


def test_a_mac_keeps_the_prompt_lengths_of_a_cpu(undecided):
    model = replace(load_model(undecided, tiny.CPU), trained_length=32768)
    layouts = {name: untuned_layout(model, "", torch.device(name)) for name in ("cpu", "mps", "cuda")}
    assert layouts["cpu"] == layouts["mps"] != layouts["cuda"]


def test_a_mac_builds_for_its_own_kind_with_threads_and_links_no_second_openmp(monkeypatch, program, tmp_path):
    given = {}
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.setattr("setuptools.setup", lambda **arguments: given.update(arguments))
    attempts = runpy.run_path("setup.py")["flags_to_try"]()
    assert all(flags[:2] == ["-arch", "arm64"] for attempt in attempts for flags in attempt)
    [kernel] = given["ext_modules"]
    compiling, linking = attempts[0]
    assert "-fopenmp" not in linking
    # clang takes the same flags for ARM Linux, whose headers are here.
    command = [program("clang"), "--target=aarch64-linux-gnu", *kernel.extra_compile_args, *compiling[2:], "-O0"]
    program("aarch64-linux-gnu-gcc")
    assert "__kmpc_fork_call" in subprocess.check_output([*command, "-S", "-o", "-", kernel.sources[-1]], text=True)


def test_a_mac_gives_the_kernel_the_openmp_of_torch(monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr(library, "_TORCH_OPENMP", tiny.write_files(tmp_path, {"libomp.dylib": ""}) / "libomp.dylib")
    monkeypatch.setattr(library, "find_spec", lambda _: SimpleNamespace(origin="kernel"))
    monkeypatch.setattr(ctypes, "CDLL", lambda *arguments: opened.append(arguments))
    library._open("neon")
    assert opened == [(str(tmp_path / "libomp.dylib"), ctypes.RTLD_GLOBAL), ("kernel",)]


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
