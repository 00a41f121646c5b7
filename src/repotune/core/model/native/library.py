"""Loading the compiled kernel, and packing matrices as it reads them. It is optional: torch can do all its work."""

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
"""Weights are quantised in runs of this many."""
BUILDS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("builds.toml").read_text("utf-8"))

_ONLY_BUILD = "REPOTUNE_KERNEL"  # an environment variable
_COMPILE = "Install gcc or clang, and then repotune again, or install one of its wheels"


@cache
def _opened_builds() -> dict[str, ctypes.CDLL | str]:
    """Those that this processor can run, the fastest first: each as a library, or as why there is none."""
    has, only = torch.cpu.get_capabilities(), os.environ.get(_ONLY_BUILD)
    fitting = (name for name, build in BUILDS.items() if all(map(has.get, build["needs"])))
    return {name: _open(name) for name in fitting if not only or name == only}


def _open(name: str) -> ctypes.CDLL | str:
    if not (spec := find_spec(f"{__package__}._kernel_{name}")):
        return f"it was not compiled when repotune was installed. {_COMPILE}"
    try:
        library = ctypes.CDLL(spec.origin)
    except OSError as error:
        return f"it cannot be loaded ({error}). {_COMPILE}"
    return library if hasattr(library, "kernel_pack") else f"it was compiled from older source. {_COMPILE}"


def usable_builds() -> dict[str, ctypes.CDLL]:
    return {name: library for name, library in _opened_builds().items() if not isinstance(library, str)}


def why_no_kernel() -> str | None:
    if usable_builds():
        return None
    if platform.system() == "Windows":
        return "it is not built for Windows. It runs under WSL"
    if problems := _opened_builds():
        return str([*problems.values()][-1])
    if only := os.environ.get(_ONLY_BUILD):
        return f"{_ONLY_BUILD} is {only}, and this processor runs no such build"
    return "this processor has neither AVX2 nor ARM's dot-product instructions"


def is_threaded() -> bool:
    """False for a kernel that was compiled without OpenMP."""
    return any(library.kernel_threaded() for library in usable_builds().values())


def can_run(config: ModelConfig) -> bool:
    return bool(usable_builds()) and config.hidden % BLOCK == 0 and config.head_size % BLOCK == 0


def packed(library: ctypes.CDLL, matrix: torch.Tensor) -> torch.Tensor:
    """In 8 bits, as this build reads them, with zeros up to whole blocks of rows and columns."""
    rows, columns = map(whole_blocks, matrix.shape)
    blocks = torch.empty(rows, columns // BLOCK * (BLOCK + 2), dtype=torch.uint8)
    for start in range(0, rows, 4096):  # a slice at a time, so that no float32 copy of the head is ever whole
        part = padded(matrix[start : start + 4096]).float().contiguous()
        source, target = c_void_p(part.data_ptr()), c_void_p(blocks[start].data_ptr())
        library.kernel_pack(source, len(part), columns, target, torch.get_num_threads())
    return blocks


def whole_blocks(size: int) -> int:
    return -(-size // BLOCK) * BLOCK


def padded(matrix: torch.Tensor) -> torch.Tensor:
    padding = (0, -matrix.shape[1] % BLOCK, 0, -len(matrix) % BLOCK)
    return functional.pad(matrix, padding) if any(padding) else matrix
