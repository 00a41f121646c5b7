"""Compiles the CPU kernel once for each instruction set. Where that fails, the package installs without it."""

import tomllib
from pathlib import Path

from setuptools import Extension, setup

NATIVE = Path("src/repotune/core/model/native")


def kernel(name: str, processor_flags: list[str]) -> Extension:
    instruction_sets = [f"-m{flag.replace('_', '')}" for flag in processor_flags]
    return Extension(
        f"repotune.core.model.native._kernel_{name}",
        sources=sorted(file.as_posix() for file in NATIVE.glob("*.c")),
        depends=[file.as_posix() for file in NATIVE.glob("*.h")],
        extra_compile_args=["-O3", "-fopenmp", "-fno-math-errno", *instruction_sets],
        extra_link_args=["-fopenmp"],
        optional=True,
    )


builds = tomllib.loads((NATIVE / "builds.toml").read_text())
setup(ext_modules=[kernel(name, flags) for name, flags in builds.items()])
