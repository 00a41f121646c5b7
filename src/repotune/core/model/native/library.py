"""Loading the compiled kernel, and packing matrices for it. The kernel is optional: torch can do all its work."""

import ctypes
import os
import platform
import tomllib
from ctypes import c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from repotune.core.model.config import ModelConfig

BLOCK = 32
"""The number of weights that are quantised together, with one scale."""
BUILDS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("builds.toml").read_text("utf-8"))

_BLOCK_BYTES = BLOCK + 2  # a byte for each weight, and a float16 scale
_ROWS_PER_SLICE = 4096
_BUILD_VARIABLE = "REPOTUNE_KERNEL"  # names the only build to try
_TORCH_OPENMP = Path(torch.__file__).with_name("lib") / "libomp.dylib"
_COMPILE_HINT = "Install gcc or clang, and then repotune again, or install one of its wheels"


@cache
def _opened_builds() -> dict[str, ctypes.CDLL | str]:
    """Return the builds that this processor can run, fastest first, each as a library or as the reason it has none."""
    capabilities = torch.cpu.get_capabilities()
    only_build = os.environ.get(_BUILD_VARIABLE)
    opened = {}
    for name, build in BUILDS.items():
        if only_build and name != only_build:
            continue
        if all(capabilities.get(feature) for feature in build["needs"]):
            opened[name] = _open(name)
    return opened


def _open(name: str) -> ctypes.CDLL | str:
    spec = find_spec(f"{__package__}._kernel_{name}")
    if spec is None:
        return f"it was not compiled when repotune was installed. {_COMPILE_HINT}"
    try:
        if platform.system() == "Darwin" and _TORCH_OPENMP.exists():  # setup.py has left its symbols open
            ctypes.CDLL(str(_TORCH_OPENMP), ctypes.RTLD_GLOBAL)
        library = ctypes.CDLL(spec.origin)
    except OSError as error:
        return f"it cannot be loaded ({error}). {_COMPILE_HINT}"
    if not hasattr(library, "kernel_join"):
        return f"it was compiled from older source. {_COMPILE_HINT}"
    return library


def usable_builds() -> dict[str, ctypes.CDLL]:
    return {name: library for name, library in _opened_builds().items() if not isinstance(library, str)}


def why_no_kernel() -> str | None:
    if usable_builds():
        return None
    if platform.system() == "Windows":
        return "it is not built for Windows. It runs under WSL"
    reasons = list(_opened_builds().values())
    if reasons:
        return str(reasons[-1])
    only_build = os.environ.get(_BUILD_VARIABLE)
    if only_build:
        return f"{_BUILD_VARIABLE} is {only_build}, and this processor runs no such build"
    return "this processor has neither AVX2 nor ARM's dot-product instructions"


def is_threaded() -> bool:
    """Return whether there is a kernel that was compiled with OpenMP."""
    return any(library.kernel_threaded() for library in usable_builds().values())


def can_run(config: ModelConfig) -> bool:
    return bool(usable_builds()) and config.hidden % BLOCK == 0 and config.head_size % BLOCK == 0


def packed(library: ctypes.CDLL, matrix: torch.Tensor) -> torch.Tensor:
    """Return the matrix in 8 bits, laid out for this build, and padded with zeros to whole blocks both ways."""
    rows = whole_blocks(matrix.shape[0])
    columns = whole_blocks(matrix.shape[1])
    blocks = torch.empty(rows, columns // BLOCK * _BLOCK_BYTES, dtype=torch.uint8)
    # The matrix goes a slice at a time, so that the head never has a whole float32 copy.
    for start in range(0, rows, _ROWS_PER_SLICE):
        float_rows = padded(matrix[start : start + _ROWS_PER_SLICE]).float().contiguous()
        source = c_void_p(float_rows.data_ptr())
        target = c_void_p(blocks[start].data_ptr())
        library.kernel_pack(source, len(float_rows), columns, target, torch.get_num_threads())
    return blocks


def whole_blocks(size: int) -> int:
    """Round `size` up to a multiple of `BLOCK`."""
    return (size + BLOCK - 1) // BLOCK * BLOCK


def padded(matrix: torch.Tensor) -> torch.Tensor:
    """Return the matrix with zeros up to whole blocks of rows and columns."""
    rows, columns = matrix.shape
    padding = (0, whole_blocks(columns) - columns, 0, whole_blocks(rows) - rows)
    return functional.pad(matrix, padding) if any(padding) else matrix
