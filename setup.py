"""Compiles the CPU kernel once for each instruction set, and the editors' plugins. Each may fail without harm."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError

ROOT = Path(__file__).resolve().parent
NATIVE = ROOT / "src/repotune/core/model/native"
BUNDLING = runpy.run_path(str(ROOT / "editors/bundle.py"))
BUILDS = tomllib.loads((NATIVE / "builds.toml").read_text("utf-8"))
PROBE = "probe"
ZIG = [sys.executable, "-m", "ziglang", "cc"]

# The pragmas for vectors need no OpenMP library.
_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fopenmp-simd", "-fvisibility=hidden", "-fPIC", "-shared"]
_BY_PRODUCTS = ("*.lib", "*.pdb")  # zig leaves these beside a Windows library


def own_machine() -> str:
    """Return what this Python runs as, which on Windows and on a Mac may be an emulated processor."""
    name = sysconfig.get_platform() if sys.platform == "win32" else os.uname().machine
    if name.endswith(("arm64", "aarch64")):
        return "aarch64"
    return "x86_64" if name.endswith(("amd64", "x86_64")) else name


def needs_zig() -> bool:
    """Microsoft's compiler lacks the vector types that the kernel is written in, and a Mac's `cc` may be a stub."""
    if "CC" in os.environ:
        return False
    if sys.platform == "win32" or shutil.which("cc") is None:
        return True
    return subprocess.run(["cc", "--version"], capture_output=True).returncode != 0


def own_compiler() -> list[str]:
    if needs_zig():
        system = {"win32": "windows-gnu", "darwin": "macos"}.get(sys.platform)
        return [*ZIG, "-target", f"{own_machine()}-{system}"] if system else [*ZIG, "-mcpu=baseline"]
    compiler = shlex.split(os.environ.get("CC", "cc"))
    return [*compiler, "-arch", os.uname().machine] if sys.platform == "darwin" else compiler


def instruction_flags(build: str, compiler: Sequence[str]) -> list[str]:
    if build == PROBE:
        return []
    needs = BUILDS[build]["needs"]
    if BUILDS[build]["machine"] == "x86_64":
        return [f"-m{feature}" for feature in needs]
    return ["+".join(["-mcpu=generic+v8_2a" if "ziglang" in compiler else "-march=armv8.2-a", *needs])]


def sources_of(build: str) -> list[Path]:
    return sorted(file for file in NATIVE.glob("*.c") if (file.stem == PROBE) == (build == PROBE))


def compile_command(build: str, sources: Sequence[Path], target: Path, compiler: Sequence[str] = ()) -> list[str]:
    compiler = compiler or own_compiler()
    flags = [*_FLAGS, *instruction_flags(build, compiler), f"-I{NATIVE}"]
    return [*compiler, *flags, *map(str, sources), "-o", str(target), "-pthread", "-lm"]


class BuildKernels(build_ext):
    """ctypes loads the kernel, so it needs neither Python's headers nor Python's own compiler."""

    def run(self) -> None:
        self.parallel = os.cpu_count()
        super().run()
        for pattern in _BY_PRODUCTS:
            for file in Path(self.build_lib).rglob(pattern):
                file.unlink()

    def build_extension(self, extension: Extension) -> None:
        build = extension.name.rpartition("_kernel_")[2]
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            subprocess.run(compile_command(build, sources_of(build), target), check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise CompileError(f"The {build} kernel did not compile: {error}") from error


class BuildWithPlugins(build_py):
    def run(self) -> None:
        super().run()
        packages = ROOT / "src" if self.editable_mode else Path(self.build_lib)
        BUNDLING["bundle"](packages / "repotune/bundled")


def build_tools() -> list[str]:
    """Return what pip must fetch for the build, since this machine lacks it."""
    compiler = ["ziglang>=0.15"] if needs_zig() else []
    return compiler if BUNDLING["has_node"]() else [*compiler, BUNDLING["NODE_FROM_PYPI"]]


def build_options(is_optional: bool) -> dict[str, Any]:
    """An old compiler may lack the newest instructions, so only the plainest build is ever required."""
    builds = [name for name, build in BUILDS.items() if build["machine"] == own_machine()]
    extensions = [
        Extension(
            f"repotune.core.model.native._kernel_{name}",
            sources=[],
            py_limited_api=True,  # so that one wheel serves every Python
            optional=is_optional or name in builds[:-1],
        )
        for name in (*builds, PROBE)
    ]
    return {
        "ext_modules": extensions,
        "cmdclass": {"build_ext": BuildKernels, "build_py": BuildWithPlugins},
        "setup_requires": build_tools(),
        "options": {"bdist_wheel": {"py_limited_api": "cp311"}},
    }


if __name__ == "__main__":
    setup(**build_options(is_optional=True))
