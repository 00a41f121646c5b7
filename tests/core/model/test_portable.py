"""The kernel under sanitizers, and for the processors, systems and compilers that this machine is not."""

import os
import runpy
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from repotune.core.model.native import library
from repotune.core.model.native.library import usable_builds, why_no_kernel

HERE = Path(__file__).parent
SETUP = runpy.run_path(str(HERE.parents[2] / "setup.py"))
NATIVE = SETUP["NATIVE"]
ZIG = tuple(SETUP["ZIG"])
TOLERANCES = {"exact": 1e-5, "rough": 0.03, "sampled": 0.2}
SANITIZED = ("gcc", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Og")
EMULATED = ("gcc", "-Og", "-mf16c", "-Wno-psabi", f"-I{HERE / 'emulated'}", "-D__AVX512BW__", "-D__AVX512VNNI__")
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
needs_avx2 = pytest.mark.skipif("avx2" not in usable_builds(), reason="the reference is the AVX2 build")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @cache
    def compile_once(source, compiler, build="probe"):
        under_test = [f"-I{NATIVE}", f'-DSOURCE="{source}.c"', f"-D{source.upper()}", "-fopenmp-simd", "-pthread"]
        sources = [HERE / "portable.c", NATIVE / "threads.c"]
        program = tmp_path_factory.mktemp(source) / "portable.exe"
        flags = SETUP["instruction_flags"](build, compiler)
        subprocess.run([*compiler, *flags, *under_test, *sources, "-lm", "-o", program], check=True)
        return program

    return compile_once


def results(program, sizes, emulator=()):
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # the harness frees nothing
    done = subprocess.run([*emulator, program, *map(str, sizes)], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, f"{sizes}: {done.stderr}"
    lines = (line.split(":") for line in done.stdout.splitlines())
    return {name: np.array(numbers.split(), float) for name, numbers in lines}


def assert_alike(found, expected):
    assert found.keys() == expected.keys() != set()
    for name, theirs in expected.items():
        assert np.linalg.norm(found[name] - theirs) < TOLERANCES[name.split()[0]] * np.linalg.norm(theirs), name


@pytest.mark.skipif(not usable_builds(), reason="this processor runs no build")
@each_source
def test_no_shape_takes_the_kernel_out_of_bounds_or_into_undefined_behaviour(compiled, program, source):
    program("gcc")
    fastest, *others = usable_builds()
    for build in {fastest, *others[-1:]}:  # these have the widest vectors and the narrowest
        for sizes in (USUAL, *ODD):
            found = results(compiled(source, SANITIZED, build), sizes)
            assert found and all(np.isfinite(values).all() for values in found.values())


def test_the_threads_take_each_step_once_and_have_no_races(program, tmp_path):
    sources = [HERE / "threads.c", NATIVE / "threads.c"]
    command = [program("gcc"), "-fsanitize=thread", "-O1", f"-I{NATIVE}", *sources, "-o", tmp_path / "threads"]
    subprocess.run(command, check=True)
    subprocess.run([program("setarch"), "--addr-no-randomize", tmp_path / "threads"], check=True, timeout=60)


@needs_avx2
@each_source
def test_arm_gives_the_same_numbers_from_either_compiler(compiled, program, source):
    expected = results(compiled(source, SANITIZED, "avx2"), USUAL)
    arm = program("aarch64-linux-gnu-gcc")
    emulator = [program("qemu-aarch64"), "-cpu", "neoverse-n1"]
    as_apple = (program("clang"), "-O1", "--target=aarch64-linux-gnu")
    # gcc for ARM takes a quarter of a minute to optimise attention.c any further.
    for compiler in ((arm, "-Og"), as_apple):
        assert_alike(results(compiled(source, (*compiler, "-static"), "neon"), USUAL, emulator), expected)


@pytest.mark.parametrize("source", ["decode", "train"])
def test_i8mm_gives_the_very_numbers_of_neon(compiled, program, source):
    compiler = (program("aarch64-linux-gnu-gcc"), "-Og", "-static")
    emulator = [program("qemu-aarch64"), "-cpu", "max"]
    for sizes in (USUAL, ODD[1]):
        neon, i8mm = (results(compiled(source, compiler, build), sizes, emulator) for build in ("neon", "i8mm"))
        np.testing.assert_equal(i8mm, neon)


@needs_avx2
def test_emulated_amx_gives_the_very_numbers_of_avx512(compiled, program):
    program("gcc")
    plain = compiled("decode", EMULATED)
    tiled = compiled("decode", (*EMULATED, "-D__AMX_INT8__", "-fsanitize=address"))
    assert_alike(results(plain, USUAL), results(compiled("decode", SANITIZED, "avx2"), USUAL))
    for sizes in (USUAL, *ODD):
        np.testing.assert_equal(results(tiled, sizes), results(plain, sizes))


@pytest.mark.parametrize(("cpu", "expected"), [("cortex-a53", "0 0"), ("neoverse-n1", "1 0"), ("max", "1 1")])
def test_the_probe_knows_arm_processors(program, tmp_path, cpu, expected):
    main = '#include "probe.c"\n#include <stdio.h>\n'
    main += 'int main() { printf("%d %d", probe_has("dotprod"), probe_has("i8mm")); }'
    command = [program("aarch64-linux-gnu-gcc"), "-static", f"-I{NATIVE}", "-xc", "-", "-o", tmp_path / "probe"]
    subprocess.run(command, input=main, text=True, check=True)
    assert subprocess.check_output([program("qemu-aarch64"), "-cpu", cpu, tmp_path / "probe"], text=True) == expected


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists() or "avx2" not in usable_builds(), reason="needs x86 Linux")
def test_the_probe_agrees_with_linux():
    flags = set(Path("/proc/cpuinfo").read_text().replace("_", "").split())
    for feature in {feature for build in library.BUILDS.values() for feature in build["needs"]}:
        assert library._open("probe").probe_has(feature.encode()) == (feature.replace("-", "") in flags), feature


@pytest.fixture
def zig(pytestconfig, monkeypatch):
    """zig takes minutes to build Windows' own libraries, so those are kept in pytest's cache."""
    pytest.importorskip("ziglang")
    if hasattr(pytestconfig, "cache"):
        monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(pytestconfig.cache.mkdir("zig")))


def test_the_kernel_compiles_for_windows_on_arm(zig, tmp_path):
    compiler = [*ZIG, "-target", "aarch64-windows-gnu"]
    for source in NATIVE.glob("*.c"):
        command = SETUP["compile_command"]("i8mm", [source], tmp_path / f"{source.stem}.obj", compiler)
        subprocess.run([*command, "-c", "-O0"], check=True)


@pytest.mark.parametrize(
    ("target", "build", "magic"),
    [
        ("aarch64-macos", "i8mm", b"\xcf\xfa\xed\xfe"),
        ("x86_64-macos", "avx2", b"\xcf\xfa\xed\xfe"),
        ("x86_64-windows-gnu", "amx", b"MZ"),
    ],
)
def test_the_kernel_compiles_for_other_systems_as_setup_would_have_it(zig, tmp_path, target, build, magic):
    for name, function in ((build, b"kernel_forward"), ("probe", b"probe_has")):
        file = tmp_path / f"{name}.pyd"
        command = SETUP["compile_command"](name, SETUP["sources_of"](name), file, [*ZIG, "-target", target])
        subprocess.run([*command, "-O1"], check=True)
        assert file.read_bytes().startswith(magic) and function in file.read_bytes()


@needs_avx2
def test_windows_gives_the_same_numbers_on_its_own_threads(zig, compiled, program, tmp_path, monkeypatch):
    wine = program("wine64", "/usr/lib/wine/wine64", "wine")
    for name, value in {"WINEPREFIX": tmp_path / "wine", "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree="}.items():
        monkeypatch.setenv(name, str(value))
    for_windows = compiled("decode", (*ZIG, "-target", "x86_64-windows-gnu", "-O1"), "avx2")
    assert_alike(results(for_windows, USUAL, [wine]), results(compiled("decode", SANITIZED, "avx2"), USUAL))


@pytest.fixture
def reopened():
    library._opened_builds.cache_clear()
    yield
    library._opened_builds.cache_clear()


@pytest.mark.parametrize(
    ("target", "value", "reason"),
    [
        ("repotune.core.model.native.library._has_features", lambda *_: False, "neither AVX2 nor"),
        ("repotune.core.model.native.library.find_spec", lambda name: None, "Install repotune again"),
    ],
)
def test_a_missing_kernel_has_a_reason_that_doctor_gives(reopened, monkeypatch, cli, target, value, reason):
    monkeypatch.setattr(target, value)
    assert not usable_builds()
    assert reason in why_no_kernel()
    assert reason in cli("doctor")[1]
