"""The kernel under sanitizers, on ARM under an emulator, and without OpenMP, as setup.py may fall back on."""

import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from repotune.core.model import native
from repotune.core.model.native import library
from repotune.core.model.native.library import BUILDS, usable_builds, why_no_kernel

TOLERANCES = {"exact": 1e-5, "rough": 0.03, "sampled": 0.2}
SANITIZED = ("gcc", "-fopenmp", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Og")
# hidden, intermediate, heads, key heads, head size, vocabulary, tokens, threads
USUAL = (64, 96, 4, 2, 32, 125, 70, 2)
ODD = [
    (32, 32, 1, 1, 32, 1, 1, 1),
    (96, 32, 7, 1, 32, 33, 23, 5),  # this fills its cache, and has more threads than panels
    (32, 160, 3, 3, 96, 31, 49, 3),
    (800, 64, 10, 2, 64, 64, 2, 2),  # deeper than a product takes at once
    (32, 32, 2, 1, 32, 257, 193, 3),  # more tokens than it does
]

each_source = pytest.mark.parametrize("source", ["decode", "train", "attention"])


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @cache
    def compile_once(source, compiler, build):
        under_test = [f'-DSOURCE="{Path(native.__file__).with_name(source + ".c")}"', f"-D{source.upper()}"]
        harness = Path(__file__).with_name("portable.c")
        program = tmp_path_factory.mktemp(source) / "portable"
        flags = BUILDS[build]["flags"].split()
        subprocess.run([*compiler, *flags, *under_test, harness, "-lm", "-o", program], check=True)
        return program

    return compile_once


def results(program, sizes, emulator=()):
    # The harness frees nothing, and threads that spin would take the cores from each other.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0", "OMP_WAIT_POLICY": "passive"}
    done = subprocess.run([*emulator, program, *map(str, sizes)], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, f"{sizes}: {done.stderr}"
    lines = (line.split(":") for line in done.stdout.splitlines())
    return {name: np.array(numbers.split(), float) for name, numbers in lines}


@pytest.mark.skipif(not usable_builds(), reason="this processor runs no build")
@each_source
def test_no_shape_takes_the_kernel_out_of_bounds_or_into_undefined_behaviour(compiled, program, source):
    program("gcc")
    fastest, *others = usable_builds()
    for build in {fastest, *others[-1:]}:  # these have the widest vectors and the narrowest
        for sizes in (USUAL, *ODD):
            found = results(compiled(source, SANITIZED, build), sizes)
            assert found and all(np.isfinite(values).all() for values in found.values())


@pytest.mark.skipif("avx2" not in usable_builds(), reason="the reference is the AVX2 build")
@each_source
def test_other_processors_and_compilers_give_the_same_numbers(compiled, program, source):
    expected = results(compiled(source, SANITIZED, "avx2"), USUAL)
    arm = program("aarch64-linux-gnu-gcc")
    emulator = [program("qemu-aarch64"), "-cpu", "neoverse-n1"]
    as_apple = (program("clang"), "-O2", "-fopenmp-simd", "-Wno-pass-failed", "--target=aarch64-linux-gnu")
    # gcc for ARM takes a quarter of a minute to optimise attention.c any further.
    for compiler in ((arm, "-Og", "-fopenmp", "-Wl,--no-warnings"), as_apple):
        found = results(compiled(source, (*compiler, "-static"), "neon"), USUAL, emulator)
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
    assert not usable_builds()
    assert reason in why_no_kernel()
    assert reason in cli("doctor")[1]
