"""The kernel on ARM, under an emulator, and without OpenMP, as Apple's clang builds it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from repotune.core.model import native
from repotune.core.model.native import library
from repotune.core.model.native.library import BUILDS, usable_builds, why_no_kernel

TOLERANCES = {"exact": 1e-5, "rough": 0.03, "sampled": 0.2}


def results(folder, source, compiler, flags, emulator=()):
    under_test = [f'-DSOURCE="{Path(native.__file__).with_name(source + ".c")}"', f"-D{source.upper()}"]
    harness, program = Path(__file__).with_name("portable.c"), folder / "portable"
    subprocess.run([*compiler, "-O2", *flags.split(), *under_test, harness, "-lm", "-o", program], check=True)
    lines = (line.split(":") for line in subprocess.check_output([*emulator, program], text=True).splitlines())
    return {name: np.array(numbers.split(), float) for name, numbers in lines}


@pytest.mark.skipif("avx2" not in usable_builds(), reason="the reference is the AVX2 build")
@pytest.mark.parametrize("source", ["decode", "train", "attention"])
def test_other_processors_and_compilers_give_the_same_numbers(tmp_path, program, source):
    expected = results(tmp_path, source, ["cc", "-fopenmp"], BUILDS["avx2"]["flags"])
    arm, emulator = program("aarch64-linux-gnu-gcc"), [program("qemu-aarch64"), "-cpu", "neoverse-n1"]
    as_apple = [program("clang"), "-fopenmp-simd", "-Wno-pass-failed", "--target=aarch64-linux-gnu", "-static"]
    for compiler in ([arm, "-fopenmp", "-static", "-Wl,--no-warnings"], as_apple):
        found = results(tmp_path, source, compiler, BUILDS["neon"]["flags"], emulator)
        assert found.keys() == expected.keys() != set()
        for name, theirs in expected.items():
            assert np.linalg.norm(found[name] - theirs) < TOLERANCES[name.split()[0]] * np.linalg.norm(theirs), name


@pytest.fixture
def reopened():
    library._opened_builds.cache_clear()
    yield
    library._opened_builds.cache_clear()


@pytest.mark.parametrize(
    ("target", "value", "reason"),
    [
        ("torch.cpu.get_capabilities", dict, "neither AVX2 nor"),
        ("repotune.core.model.native.library.find_spec", lambda name: None, "Install gcc or clang"),
    ],
)
def test_a_missing_kernel_has_a_reason_that_doctor_gives(reopened, monkeypatch, cli, target, value, reason):
    monkeypatch.setattr(target, value)
    assert not usable_builds() and reason in why_no_kernel() and reason in cli("doctor")[1]
