"""Compiles the CPU kernel once for each instruction set. Where that fails, the package installs without it."""

import platform
import tomllib
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

NATIVE = Path("src/repotune/core/model/native")
# macOS has its own name for ARM. Windows says AMD64, which matches no build, so it gets no kernel.
MACHINE = "aarch64" if platform.machine() == "arm64" else platform.machine()


def flags_to_try() -> list[tuple[list[str], list[str]]]:
    """Return the flags for compiling and for linking: with OpenMP, and failing that for one thread."""
    if platform.system() != "Darwin":
        return [(["-fopenmp"], ["-fopenmp"]), (["-fopenmp-simd"], [])]
    # python.org's Python would build for both kinds of Mac, and each kind rejects the other's instructions.
    one_machine = ["-arch", platform.machine()]
    # Apple's clang has no OpenMP library, and a second one beside torch's aborts the process. So none is linked, and
    # library.py supplies torch's.
    threaded = ([*one_machine, "-Xpreprocessor", "-fopenmp"], [*one_machine, "-undefined", "dynamic_lookup"])
    return [threaded, ([*one_machine, "-fopenmp-simd"], one_machine)]


class BuildWithOptionalOpenMP(build_ext):
    def build_extension(self, extension: Extension) -> None:
        flags = extension.extra_compile_args
        attempts = flags_to_try()
        for number, (compiling, linking) in enumerate(attempts, 1):
            extension.extra_compile_args = [*flags, *compiling]
            extension.extra_link_args = linking
            try:
                super().build_extension(extension)
                return
            except CCompilerError:
                if number == len(attempts):
                    raise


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
