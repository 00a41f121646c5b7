"""Compiles the CPU kernel once for each instruction set. Where that fails, the package installs without it."""

import platform
import tomllib
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

NATIVE = Path("src/repotune/core/model/native")
MACHINE = {"arm64": "aarch64"}.get(platform.machine(), platform.machine())  # Windows says AMD64, and gets none


class BuildWithOptionalOpenMP(build_ext):
    """Apple's clang has none. The kernel then runs on one thread."""

    def build_extension(self, extension: Extension) -> None:
        flags = extension.extra_compile_args
        try:
            extension.extra_compile_args, extension.extra_link_args = [*flags, "-fopenmp"], ["-fopenmp"]
            super().build_extension(extension)
        except CCompilerError:
            extension.extra_compile_args, extension.extra_link_args = [*flags, "-fopenmp-simd"], []
            super().build_extension(extension)


def kernel(name: str, flags: str) -> Extension:
    return Extension(
        f"repotune.core.model.native._kernel_{name}",
        sources=sorted(file.as_posix() for file in NATIVE.glob("*.c")),
        depends=[file.as_posix() for file in NATIVE.glob("*.h")],
        extra_compile_args=["-O3", "-g0", "-fno-math-errno", *flags.split()],
        py_limited_api=True,  # ctypes loads it, so one wheel serves every Python
        optional=True,
    )


builds = tomllib.loads((NATIVE / "builds.toml").read_text())
setup(
    ext_modules=[kernel(name, build["flags"]) for name, build in builds.items() if build["machine"] == MACHINE],
    cmdclass={"build_ext": BuildWithOptionalOpenMP},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
